use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pattern::Substitution;
use crate::splice::then;
use crate::strings::Strings;

/// Replaces the matches of Python regular expressions, in which `.` takes line feeds too.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReplaceContent {
    /// A pattern, or several that are applied in turn.
    pattern: Option<Strings>,
    /// What each match becomes, or a list with that for each pattern. `\1` and `\g<name>` stand for
    /// groups.
    repl: Strings,
    #[serde(skip)]
    substitutions: Vec<Substitution>,
}

impl Default for ReplaceContent {
    fn default() -> Self {
        Self { pattern: None, repl: "".into(), substitutions: Vec::new() }
    }
}

impl Mapper for ReplaceContent {
    const NAME: &str = "replace_content_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let patterns = self.pattern.as_ref().map_or(&[][..], Strings::as_slice);
        for (index, pattern) in patterns.iter().enumerate() {
            let repl = match &self.repl {
                Strings::One(repl) => repl,
                Strings::Several(repls) => repls.get(index).ok_or_else(|| {
                    OperatorError::new(format!(
                        "argument `repl`: the list has {} items, and `pattern` has {}. \
                         Give one for each pattern, or one string for all.",
                        repls.len(),
                        patterns.len()
                    ))
                })?,
            };
            let substitution = Substitution::new(pattern, repl).map_err(|error| match patterns {
                [_] => error,
                _ => OperatorError::new(format!("{error} (item {} of the list)", index + 1)),
            });
            self.substitutions.push(substitution?);
        }
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = Cow::Borrowed(document.text());
        self.substitutions.iter().try_fold(text, |text, next| then(text, |text| next.apply(text)))
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{map, refusal};

    #[test]
    fn applies_the_patterns_in_turn() {
        let map = |arguments| map::<ReplaceContent>(arguments, "a\nb c");
        assert_eq!(map(json!({})), "a\nb c");
        assert_eq!(map(json!({"pattern": ["r'a.'", "c"], "repl": "-"})), "-b -");
        assert_eq!(map(json!({"pattern": ["(a)", "aa"], "repl": [r"\1\1", "x"]})), "x\nb c");
    }

    #[test]
    fn refuses_too_few_replacements_and_says_which_pattern_is_wrong() {
        let refusal = |arguments| refusal(Definition::mapper::<ReplaceContent>(), arguments);
        assert!(refusal(json!({"pattern": ["a", "b"], "repl": ["x"]})).contains("one for each"));
        assert_eq!(
            refusal(json!({"pattern": ["a", "(b"]})),
            "argument `pattern`: a `)` is missing (item 2 of the list)"
        );
    }
}
