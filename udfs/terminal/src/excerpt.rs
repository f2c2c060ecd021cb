//! Finds the place in a script that an error is about, and points at it.

use std::ops::Range;

use crate::escape::printable;
use crate::lexer::{Kind, Token, significant, tokens};
use crate::style::{Palette, Style};
use crate::text::{shortened, width};

/// The tokens of a script, or of one of its statements.
pub struct Script<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
}

impl<'a> Script<'a> {
    /// All of `sql`.
    pub fn new(sql: &'a str) -> Self {
        Self { sql, tokens: significant(sql) }
    }

    /// Only the statement with this index. Empty ones do not count.
    pub fn statement(self, index: usize) -> Self {
        let mut statements = self.tokens.split(|it| it.is(";")).filter(|it| !it.is_empty());
        Self { sql: self.sql, tokens: statements.nth(index).unwrap_or_default().to_vec() }
    }

    /// The byte at a line and a character of it, both from 1.
    pub fn offset(&self, line: u64, column: u64) -> Option<usize> {
        let before = self.sql.split_inclusive('\n').take(line.checked_sub(1)? as usize);
        let start: usize = before.map(str::len).sum();
        let characters = self.sql[start..].char_indices().map(|(at, _)| start + at);
        characters.chain([self.sql.len()]).nth(column.checked_sub(1)? as usize)
    }

    /// The token at this byte, or else the place after the last one.
    pub fn at(&self, offset: usize) -> Range<usize> {
        let token = self.tokens.iter().find(|token| token.range().end > offset);
        let end = self.tokens.last().map_or(0, |token| token.range().end);
        token.map_or(end..end, Token::range)
    }

    /// Whether `range` is some of its tokens, each whole.
    pub fn has(&self, range: &Range<usize>) -> bool {
        self.tokens.iter().any(|token| token.start == range.start)
            && self.tokens.iter().any(|token| token.range().end == range.end)
    }

    fn only(mut places: impl Iterator<Item = Range<usize>>) -> Option<Range<usize>> {
        places.next().filter(|_| places.next().is_none())
    }

    /// The name, if it occurs once. With more, the wrong one might be blamed.
    pub fn name(&self, name: &str) -> Option<Range<usize>> {
        let names = self.tokens.iter().filter(|token| token.is_name() && token.value() == name);
        Self::only(names.map(Token::range))
    }

    /// The only path in a `FROM` or a `COPY` that `message` has among its words.
    pub fn path_in(&self, message: &str) -> Option<Range<usize>> {
        let is_named = |path: String| {
            let mut rests = message.match_indices(&path).map(|(at, _)| &message[at + path.len()..]);
            !path.is_empty() && rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        let pairs = self.tokens.windows(2).filter(|pair| {
            let may_be_path = pair[0].is_any(&["FROM", "JOIN", "DESCRIBE", "COPY", "TO"])
                || pair[1].text.contains(['.', '/']);
            may_be_path && pair[1].kind == Kind::String && is_named(pair[1].value())
        });
        Self::only(pairs.map(|pair| pair[1].range()))
    }

    /// Each call of `function`: its name, and the names of its own named arguments.
    fn calls(&self, function: &str) -> impl Iterator<Item = (Token<'a>, Vec<Token<'a>>)> {
        let starts = self.tokens.windows(2).enumerate();
        starts.filter(move |(_, pair)| pair[0].is(function) && pair[1].is("(")).map(|(at, call)| {
            let (mut depth, mut names) = (0, Vec::new());
            for pair in self.tokens[at + 1..].windows(2) {
                depth += i32::from(pair[0].is("(")) - i32::from(pair[0].is(")"));
                match depth {
                    0 => break,
                    1 if pair[1].is("=>") => names.push(pair[0]),
                    _ => {}
                }
            }
            (call[0], names)
        })
    }

    /// The argument in the only call of `function` that has it, or else the only call.
    pub fn call(&self, function: &str, argument: Option<&str>) -> Option<Range<usize>> {
        let given = self.calls(function).filter_map(|(_, names)| {
            names.iter().rfind(|name| Some(&*name.value()) == argument).map(Token::range)
        });
        Self::only(given).or_else(|| Self::only(self.calls(function).map(|(name, _)| name.range())))
    }

    /// The line in which `place` starts, with `redact` applied to its strings.
    pub fn excerpt(&self, place: Range<usize>, redact: impl Fn(&str) -> String) -> Excerpt {
        let mut parts = [String::new(), String::new(), String::new()];
        for token in tokens(self.sql) {
            let part =
                usize::from(token.start >= place.start) + usize::from(token.start >= place.end);
            let redacted = (token.kind == Kind::String).then(|| redact(&token.value()));
            match redacted.filter(|it| *it != token.value()) {
                Some(redacted) => parts[part] += &format!("'{redacted}'"),
                None => parts[part] += token.text,
            }
        }
        let [before, marked, after] = &parts;
        let after = if marked.contains('\n') { None } else { after.lines().next() };
        let parts = [before.rsplit('\n').next(), marked.lines().next(), after];
        Excerpt {
            line: 1 + self.sql[..place.start].matches('\n').count(),
            parts: parts.map(|part| printable(&part.unwrap_or_default().replace('\t', " "))),
        }
    }
}

/// A line of SQL with a part of it marked.
#[derive(Debug)]
pub struct Excerpt {
    line: usize,
    parts: [String; 3],
}

impl Excerpt {
    /// The line, cut to `room` columns around the marked part, and a line of carets below it.
    pub fn render(&self, room: usize, palette: Palette) -> String {
        let ([before, marked, after], number) = (&self.parts, self.line.to_string());
        let room = room.saturating_sub(number.len() + 5).max(12);
        let marked = shortened(marked, room / 2);
        let spare = room - width(&marked);
        let reversed = |text: &str| text.chars().rev().collect::<String>();
        let before = reversed(&shortened(&reversed(before), spare - width(after).min(spare / 3)));
        let after = shortened(after, spare.saturating_sub(width(&before)));
        let gutter = |text| palette.paint(Style::Faint, &format!(" {text:>0$} |", number.len()));
        let carets = palette.paint(Style::Error, &"^".repeat(width(&marked).max(1)));
        let indent = " ".repeat(width(&before));
        format!("{} {before}{marked}{after}\n{} {indent}{carets}\n", gutter(&*number), gutter(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::escape::is_active;
    use crate::{SQL_PIECES, jumbles};

    fn shown(script: &Script<'_>, place: Range<usize>, room: usize) -> String {
        let redact = |text: &str| text.replace("secret", "***");
        script.excerpt(place, redact).render(room, Palette::default())
    }

    #[test]
    fn the_carets_allow_for_wide_characters_tabs_and_redaction() {
        let script = Script::new("SELECT 1;\r\nSELECT\t'你好secret', txet\r\nFROM t");
        let place = script.at(script.offset(2, 20).unwrap());
        let expected = " 2 | SELECT '你好***', txet\n   |                   ^^^^\n";
        assert_eq!(shown(&script, place, 80), expected);
    }

    #[test]
    fn a_long_line_is_cut_around_the_place() {
        let sql = format!("SELECT {}oops{}", "a, ".repeat(50), ", b".repeat(50));
        let script = Script::new(&sql);
        let expected = " 1 | …, a, a, a, oops, b, …\n   |             ^^^^\n";
        assert_eq!(shown(&script, script.name("oops").unwrap(), 28), expected);
    }

    #[test]
    fn an_argument_is_found_in_its_own_call_and_statement() {
        let sql = "SELECT f(n => 1);; SELECT g(n => 2), f(g(n => 3), n => 4) FROM 'a.csv'";
        let script = Script::new(sql).statement(1);
        assert_eq!(script.call("f", Some("n")).map(|it| it.start), sql.find("n => 4"));
        assert_eq!(script.call("f", None).map(|it| it.start), sql.find("f(g"));
        assert_eq!(script.call("g", Some("n")), None);
        assert_eq!(script.path_in("no such file: a.csv").map(|it| &sql[it]), Some("'a.csv'"));
    }

    #[test]
    fn any_place_in_any_text_gives_two_harmless_lines() {
        for sql in jumbles(SQL_PIECES, 12).take(500) {
            let script = Script::new(&sql);
            for offset in 0..=sql.len() {
                let text = shown(&script, script.at(offset), 30);
                assert_eq!(text.matches(is_active).collect::<String>(), "\n\n", "{sql:?}");
            }
        }
    }
}
