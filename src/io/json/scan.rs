//! Checks JSON and finds its parts, without building any value.

use std::borrow::Cow;
use std::ops::Range;

use super::string::{find_special, skip_common, unescape_key, unicode_escape};
use crate::limits::JSON_DEPTH;

/// What is wrong with a piece of JSON.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid JSON at byte {at} of the line: {problem}")]
pub struct SyntaxError {
    at: usize,
    problem: &'static str,
}

/// One `"key": value` of an object.
#[derive(Debug, Clone)]
pub struct Member<'a> {
    pub key: Cow<'a, str>,
    /// The value as it is written.
    pub value: &'a str,
    /// From the key's opening quote to the end of the value.
    pub span: Range<usize>,
}

pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// Where the `\uXXXX` escapes start that are half of a surrogate pair.
    pub lone_surrogates: Vec<usize>,
}

type Scan<T> = Result<T, SyntaxError>;

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, lone_surrogates: Vec::new() }
    }

    /// Fills `members` from the object that is the whole text.
    pub fn members(&mut self, members: &mut Vec<Member<'a>>) -> Scan<()> {
        members.clear();
        self.expect(b'{', "expected an object")?;
        self.items(b'}', |scanner| {
            let (start, key) = scanner.key()?;
            let value = scanner.value(1)?;
            members.push(Member { key: unescape_key(key), value, span: start..scanner.at });
            Ok(())
        })?;
        self.end()
    }

    /// Appends the elements of the array that is the whole text.
    pub fn elements(&mut self, elements: &mut impl Extend<&'a str>) -> Scan<()> {
        self.expect(b'[', "expected an array")?;
        self.items(b']', |scanner| scanner.value(1).map(|value| elements.extend([value])))?;
        self.end()
    }

    /// Checks that the whole text is one value.
    pub fn check(&mut self) -> Scan<()> {
        self.value(0)?;
        self.end()
    }

    fn fail<T>(&self, problem: &'static str) -> Scan<T> {
        let problem = if self.at >= self.text.len() { "it ends too early" } else { problem };
        Err(SyntaxError { at: self.at, problem })
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\t' | b'\r' | b'\n') = self.rest().first() {
            self.at += 1;
        }
        self.rest().first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, byte: u8, problem: &'static str) -> Scan<()> {
        if self.eat(byte) { Ok(()) } else { self.fail(problem) }
    }

    fn end(&mut self) -> Scan<()> {
        if self.peek().is_none() { Ok(()) } else { self.fail("more follows the value") }
    }

    fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close, "expected a comma or a closing bracket");
            }
        }
    }

    fn key(&mut self) -> Scan<(usize, &'a str)> {
        self.expect(b'"', "expected a key in double quotes")?;
        let start = self.at - 1;
        self.string()?;
        let key = &self.text[start..self.at];
        self.expect(b':', "expected a colon")?;
        Ok((start, key))
    }

    fn value(&mut self, depth: usize) -> Scan<&'a str> {
        let first = self.peek();
        let start = self.at;
        if depth > 0 && depth > JSON_DEPTH.get() {
            return self.fail("it is nested too deeply. DJ_SQL_MAX_JSON_DEPTH sets the limit.");
        }
        self.at += usize::from(matches!(first, Some(b'"' | b'[' | b'{')));
        match first {
            Some(b'"') => self.string()?,
            Some(b'[') => self.items(b']', |scanner| scanner.value(depth + 1).map(drop))?,
            Some(b'{') => self.items(b'}', |scanner| {
                scanner.key()?;
                scanner.value(depth + 1).map(drop)
            })?,
            Some(b'0'..=b'9' | b'-') if !self.rest().starts_with(b"-I") => self.number()?,
            _ => self.word()?,
        }
        Ok(&self.text[start..self.at])
    }

    /// Moves past the closing quote.
    fn string(&mut self) -> Scan<()> {
        loop {
            self.at += find_special(self.rest()).unwrap_or(self.rest().len());
            match self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(());
                }
                [b'\\', b'n' | b'"' | b'\\' | b'/' | b't' | b'r' | b'b' | b'f', rest @ ..] => {
                    self.at += 2 + skip_common(rest);
                }
                escape @ [b'\\', ..] => {
                    let Some((character, length)) = unicode_escape(escape) else {
                        return self.fail("an unknown escape");
                    };
                    if character.is_none() {
                        self.lone_surrogates.push(self.at);
                    }
                    self.at += length;
                }
                _ => return self.fail("a control character in a string is not escaped"),
            }
        }
    }

    fn number(&mut self) -> Scan<()> {
        self.skip_one_of(b"-");
        if !self.skip_one_of(b"0") {
            self.digits()?;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|byte| bytes.contains(byte));
        self.at += usize::from(found);
        found
    }

    fn digits(&mut self) -> Scan<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { self.fail("expected a digit") }
    }

    fn word(&mut self) -> Scan<()> {
        // The last three are not JSON, but Python writes and reads them.
        let words = ["null", "true", "false", "NaN", "Infinity", "-Infinity"];
        let Some(word) = words.iter().find(|word| self.rest().starts_with(word.as_bytes())) else {
            return self.fail("expected a value");
        };
        self.at += word.len();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn members_come_as_they_are_written() {
        let mut members = Vec::new();
        let text = r#"{"a\u0062": 1.50, "c" : {"d": [NaN, "}"]}}"#;
        Scanner::new(text).members(&mut members).unwrap();
        let found: Vec<_> = members.iter().map(|member| (&*member.key, member.value)).collect();
        assert_eq!(found, [("ab", "1.50"), ("c", r#"{"d": [NaN, "}"]}"#)]);
        assert_eq!(&text[members[0].span.clone()], r#""a\u0062": 1.50"#);
    }

    #[test]
    fn deep_nesting_is_an_error() {
        let error = Scanner::new(&"[".repeat(100_000)).check().unwrap_err();
        assert!(error.problem.starts_with("it is nested too deeply"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]

        #[test]
        fn long_strings_are_judged_as_in_serde_json(
            text in r#""([an é]{0,66}(\\n|\\"|\\\\|\\u00e9){0,3}){0,4}["\\\t]?([an é]{0,66}\\n){0,3}""#
        ) {
            let expected = serde_json::from_str::<String>(&text).is_ok();
            prop_assert_eq!(Scanner::new(&text).check().is_ok(), expected);
        }

        #[test]
        fn accepts_what_serde_json_accepts(
            text in r#"(\{"k":|\[|\]|\}|,|"é"|"\\n"|"\\u00e9"|"|\\|-|0|12|\.|e|true|null| |\t){1,7}"#
        ) {
            let expected = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
            prop_assert_eq!(Scanner::new(&text).check().is_ok(), expected);
        }
    }
}
