use std::borrow::Cow;
use std::ops::Range;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pattern::{BuiltIn, Substitution};
use crate::scan;
use crate::tables::regex_module::{DIGIT, WORD};

/// Removes or replaces links: whatever starts like `https://`, `mailto:a`, `www.` or `example.org/`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CleanLinks {
    /// A Python regular expression to use in place of the built-in one.
    pattern: Option<String>,
    /// What each match becomes. `\1` and `\g<name>` stand for groups.
    repl: String,
    #[serde(skip)]
    substitution: Substitution,
}

impl Mapper for CleanLinks {
    const NAME: &str = "clean_links_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.substitution = Substitution::with_default(self.pattern.as_deref(), &LINK, &self.repl)?;
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        self.substitution.apply(document.text())
    }
}

/// John Gruber's pattern for URLs, as Data-Juicer has it. It is matched by hand because its `\b`
/// keeps the `regex` crate off its DFA on any text that is not ASCII.
///
/// A link is a prefix and then two or more units, each a plain character or a group in
/// parentheses. It runs to the last unit that is not punctuation.
const LINK: BuiltIn = BuiltIn {
    pattern: concat!(
        r"(?i)\b((?:[a-z][\w-]+:(?:\/{1,3}|[a-z0-9%])|www\d{0,3}[.]|[a-z0-9.\-]+[.][a-z]{2,4}\/)",
        r"(?:[^\s()<>]+|\(([^\s()<>]+|(\([^\s()<>]+\)))*\))+",
        r#"(?:\(([^\s()<>]+|(\([^\s()<>]+\)))*\)|[^\s`!()\[\]{};:\'\".,<>?«»“”‘’]))"#,
    ),
    whole_groups: 1,
    find_all: find_links,
};

fn find_links(text: &str, found: &mut dyn FnMut(Range<usize>)) {
    // Every prefix has one of these pairs of bytes, and prose has few.
    let hints = scan::pairs(text, |first, second| {
        const W: scan::Bytes = &[b'W'..=b'W', b'w'..=b'w'];
        (first.mask(&[b':'..=b':']) & second.mask(&[b'%'..=0xff]))
            | (first.mask(&[b'A'..=0xff]) & second.mask(&[b'/'..=b'/']))
            | (first.mask(W) & second.mask(W))
    });
    let mut done = 0;
    for hint in hints {
        if hint < done {
            continue;
        }
        let hint = text.floor_char_boundary(hint);
        let start = done + text[done..hint].trim_end_matches(is_plain).len();
        done = skip(text, hint, is_plain);
        if let Some(link) = link_from(text, start..done) {
            done = done.max(link.end);
            found(link);
        }
    }
}

/// The link that starts first in `run`, a stretch of plain characters. All such links end alike.
fn link_from(text: &str, run: Range<usize>) -> Option<Range<usize>> {
    let mut last_unit = None;
    // Many starts share one scheme or host, which is read once to keep the search linear.
    let (mut scheme_end, mut host_end) = (0, 0);
    let mut after_word = text[..run.start].ends_with(|c| WORD.contains(c));
    for (index, character) in text[run.clone()].char_indices() {
        let (start, is_word) = (run.start + index, WORD.contains(character));
        if std::mem::replace(&mut after_word, is_word) == is_word {
            continue;
        }
        if scheme_end <= start {
            scheme_end = skip(text, start, |c| c == '-' || WORD.contains(c));
        }
        if host_end <= start {
            host_end = skip(text, start, |c| is_letter(c) || matches!(c, '0'..='9' | '.' | '-'));
        }
        let rest = &text[start..];
        let prefixes = [
            scheme_prefix(rest, scheme_end - start),
            www_prefix(rest),
            host_prefix(rest, host_end - start),
        ];
        if let Some(prefix) = prefixes.into_iter().flatten().min() {
            let last = last_unit.get_or_insert_with(|| last_unit_from(text, run.start));
            if start + prefix < last.start {
                return Some(start..last.end);
            }
        }
    }
    None
}

/// The length of a prefix like `https:/`, where the first `len` bytes are word characters or `-`.
fn scheme_prefix(text: &str, len: usize) -> Option<usize> {
    let next = text[len..].strip_prefix(':')?.chars().next()?;
    let is_scheme = text[..len].strip_prefix(is_letter).is_some_and(|rest| !rest.is_empty());
    let continues = is_letter(next) || matches!(next, '0'..='9' | '/' | '%');
    (is_scheme && continues).then(|| len + 1 + next.len_utf8())
}

/// The length of a prefix like `www2.`.
fn www_prefix(text: &str) -> Option<usize> {
    text.get(..3).filter(|start| start.eq_ignore_ascii_case("www"))?;
    let (digits, next) = text[3..].char_indices().take(4).find(|&(_, c)| !DIGIT.contains(c))?;
    (next == '.').then_some(3 + digits + 1)
}

/// The length of a prefix like `example.org/`, where the first `len` bytes could be a host.
fn host_prefix(text: &str, len: usize) -> Option<usize> {
    text[len..].strip_prefix('/')?;
    let mut from_end = text[..len].char_indices().rev().take(5).enumerate();
    let (letters, (at, before)) = from_end.find(|&(_, (_, c))| !is_letter(c))?;
    (before == '.' && letters >= 2 && at > 0).then_some(len + 1)
}

/// Of the units that follow one another from `at`, the last that can end a link. Empty if none can.
fn last_unit_from(text: &str, mut at: usize) -> Range<usize> {
    let mut last = at..at;
    loop {
        let end = skip(text, at, is_plain);
        let is_punctuation = |c| "`![]{};:'\".,?«»“”‘’".contains(c);
        if let Some((index, c)) = text[at..end].char_indices().rfind(|&(_, c)| !is_punctuation(c)) {
            last = at + index..at + index + c.len_utf8();
        }
        let Some(group_end) = group_end(text, end) else { return last };
        last = end..group_end;
        at = group_end;
    }
}

/// The end of the group that opens at `at`. It may hold groups that are flat and not empty.
fn group_end(text: &str, mut at: usize) -> Option<usize> {
    let byte = |at: usize| text.as_bytes().get(at).copied();
    byte(at).filter(|&byte| byte == b'(')?;
    loop {
        at = skip(text, at + 1, is_plain);
        match byte(at)? {
            b')' => return Some(at + 1),
            b'(' => {
                let end = skip(text, at + 1, is_plain);
                at = (end > at + 1 && byte(end)? == b')').then_some(end)?;
            }
            _ => return None,
        }
    }
}

/// The offset of the first character from `at` on that fails `test`.
fn skip(text: &str, at: usize, test: impl Fn(char) -> bool) -> usize {
    text.len() - text[at..].trim_start_matches(test).len()
}

fn is_plain(character: char) -> bool {
    !character.is_whitespace() && !matches!(character, '(' | ')' | '<' | '>')
}

/// `[a-z]` without regard to case, which takes in the dotted I, the long s and the kelvin sign.
fn is_letter(character: char) -> bool {
    character.is_ascii_alphabetic() || matches!(character, '\u{130}' | '\u{17f}' | '\u{212a}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{for_texts, map};

    #[test]
    fn leaves_the_punctuation_around_a_link() {
        let text = "See (https://example.org/a_(b)), www.example.org. Or: example.org";
        assert_eq!(map::<CleanLinks>(json!({}), text), "See (), . Or: example.org");
    }

    #[test]
    fn the_replacement_can_name_any_group() {
        assert_eq!(map::<CleanLinks>(json!({"repl": r"[\1]"}), "a ftp://b/c"), "a [ftp://b/c]");
        assert_eq!(map::<CleanLinks>(json!({"repl": r"[\4]"}), "a ftp://b/(c)"), "a [c]");
    }

    #[test]
    fn finds_what_the_pattern_finds() {
        const PIECES: &[&str] = &[
            "http:", "://", "/", "/", ":", "www", "WWW1.", ".", ".org/", ".de", "a", "bc", "7",
            "-", "_", "%", "(", ")", "(x)", "((y))", "<", " ", "\u{a0}", ",", "”", "é", "中", "İ",
            "ſ", "٣",
        ];
        let fast = Substitution::with_default(None, &LINK, r"<\g<0>>").unwrap();
        let plain = Substitution::new(LINK.pattern, r"<\g<0>>").unwrap();
        for_texts(PIECES, 60, |text| assert_eq!(fast.apply(text), plain.apply(text)));
    }
}
