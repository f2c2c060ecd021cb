use std::borrow::Cow;
use std::ops::Range;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pattern::{BuiltIn, Substitution};

/// Removes or replaces email addresses.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CleanEmail {
    /// A Python regular expression to use in place of the built-in one.
    pattern: Option<String>,
    /// What each match becomes. `\1` and `\g<name>` stand for groups.
    repl: String,
    #[serde(skip)]
    substitution: Substitution,
}

impl Mapper for CleanEmail {
    const NAME: &str = "clean_email_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.substitution =
            Substitution::with_default(self.pattern.as_deref(), &EMAIL, &self.repl)?;
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        self.substitution.apply(document.text())
    }
}

const EMAIL: BuiltIn = BuiltIn {
    pattern: r"[A-Za-z0-9.\-+_]+@[a-z0-9.\-+_]+\.[a-z]+",
    whole_groups: 0,
    find_all: find_addresses,
};

fn find_addresses(text: &str, found: &mut dyn FnMut(Range<usize>)) {
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b".-+_".contains(byte);
    let in_host = |byte: &&u8| in_name(byte) && !byte.is_ascii_uppercase();
    let bytes = text.as_bytes();
    let mut done = 0;
    for at in memchr::memchr_iter(b'@', bytes) {
        let name = bytes[done..at].iter().rev().take_while(in_name).count();
        let after = &bytes[at + 1..];
        let host = &after[..after.iter().take_while(in_host).count()];
        let dot = host.windows(2).rposition(|pair| pair[0] == b'.' && pair[1].is_ascii_lowercase());
        if let Some(dot @ 1..) = dot
            && name > 0
        {
            let suffix =
                host[dot + 1..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
            done = at + 1 + dot + 1 + suffix;
            found(at - name..done);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{for_texts, map};

    #[test]
    fn removes_or_replaces_addresses() {
        let text = "Ask Ann.Lee@example.org, not a@B.org.";
        assert_eq!(map::<CleanEmail>(json!({}), text), "Ask , not a@B.org.");
        let own = json!({"pattern": r"r'(\w+)@(?P<host>[A-Z])'", "repl": r"\g<host>:\1"});
        assert_eq!(map::<CleanEmail>(own, text), "Ask Ann.Lee@example.org, not B:a.org.");
    }

    #[test]
    fn finds_what_the_pattern_finds() {
        let fast = Substitution::with_default(None, &EMAIL, r"<\g<0>>").unwrap();
        let plain = Substitution::new(EMAIL.pattern, r"<\g<0>>").unwrap();
        for_texts(
            &["a", "B", "1", "@", "@", ".", ".org", "x.y", "-", "+_", " ", "é"],
            40,
            |text| {
                assert_eq!(fast.apply(text), plain.apply(text));
            },
        );
    }
}
