//! Cuts SQL into tokens. The parser's tokenizer refuses a text that is half typed; this takes any.

use std::ops::Range;

/// The keywords that start a statement.
pub const STATEMENTS: &[&str] = &[
    "COPY", "CREATE", "DELETE", "DESCRIBE", "DROP", "EXPLAIN", "FROM", "INSERT", "SELECT", "SET",
    "SHOW", "UPDATE", "VALUES", "WITH",
];
/// Those that stand where a value could.
pub const BEFORE_VALUES: &[&str] = &[
    "ALL", "CASE", "CAST", "DISTINCT", "EXISTS", "FALSE", "FROM", "INTERVAL", "NOT", "NULL",
    "SELECT", "TRUE", "WHEN", "WITH",
];
/// Those that can follow a value, a table or another keyword.
pub const AFTER_VALUES: &[&str] = &[
    "ANALYZE",
    "AND",
    "AS",
    "ASC",
    "BETWEEN",
    "BY",
    "CROSS",
    "DESC",
    "ELSE",
    "END",
    "EXCEPT",
    "FILTER",
    "FROM",
    "FULL",
    "GROUP",
    "HAVING",
    "ILIKE",
    "IN",
    "INNER",
    "INTERSECT",
    "INTO",
    "IS",
    "JOIN",
    "LEFT",
    "LIKE",
    "LIMIT",
    "NOT",
    "OFFSET",
    "ON",
    "OPTIONS",
    "OR",
    "ORDER",
    "OUTER",
    "OVER",
    "PARTITION",
    "PARTITIONED",
    "QUALIFY",
    "REPLACE",
    "RIGHT",
    "SELECT",
    "STORED",
    "TABLE",
    "TABLES",
    "THEN",
    "TO",
    "UNION",
    "USING",
    "VIEW",
    "WHEN",
    "WHERE",
];

pub fn is_keyword(word: &str) -> bool {
    let mut all = [STATEMENTS, BEFORE_VALUES, AFTER_VALUES].into_iter().flatten();
    all.any(|keyword| keyword.eq_ignore_ascii_case(word))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Space,
    Comment,
    Word,
    QuotedName,
    String,
    Number,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// Whether the text has ended before its closing quote or `*/`.
    pub is_open: bool,
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    /// Whether it is this symbol or word, in any case.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn is_name(&self) -> bool {
        self.kind == Kind::QuotedName || (self.kind == Kind::Word && !is_keyword(self.text))
    }

    /// What is between its quotes, or else its text in lower case.
    pub fn value(&self) -> String {
        let Some(quote) = ["'", "\"", "`"].into_iter().find(|it| self.text.starts_with(it)) else {
            return self.text.to_ascii_lowercase();
        };
        let end = self.text.len() - usize::from(!self.is_open);
        self.text[1..end].replace(&quote.repeat(2), quote)
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The end of a text whose opening quote is at `start`.
fn quoted(text: &[u8], start: usize, has_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (text[start], start + 1);
    loop {
        at += match *text.get(at)? {
            b'\\' if has_escapes => 2,
            byte if byte != quote => 1,
            _ if text.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

/// Comments nest.
fn comment(text: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

/// The kind of the first token, and its end unless it is open.
fn first(text: &str) -> Option<(Kind, Option<usize>)> {
    let run = |from: usize, is_in: fn(char) -> bool| {
        text[from..].find(|it| !is_in(it)).map_or(text.len(), |end| from + end)
    };
    let (character, bytes) = (text.chars().next()?, text.as_bytes());
    Some(match bytes {
        [b'-', b'-', ..] => (Kind::Comment, Some(run(0, |it| it != '\n'))),
        [b'/', b'*', ..] => (Kind::Comment, comment(bytes)),
        [b'\'', ..] => (Kind::String, quoted(bytes, 0, false)),
        [b'e' | b'E', b'\'', ..] => (Kind::String, quoted(bytes, 1, true)),
        [b'"' | b'`', ..] => (Kind::QuotedName, quoted(bytes, 0, false)),
        [b'$', ..] if text[run(1, is_in_word)..].starts_with('$') => {
            let (tag, rest) = text.split_at(run(1, is_in_word) + 1);
            (Kind::String, rest.find(tag).map(|at| at + 2 * tag.len()))
        }
        [b'=', b'>', ..] => (Kind::Symbol, Some(2)),
        [b'0'..=b'9', ..] => (Kind::Number, Some(run(0, |it| is_in_word(it) || it == '.'))),
        _ if character.is_whitespace() => (Kind::Space, Some(run(0, char::is_whitespace))),
        _ if is_in_word(character) => (Kind::Word, Some(run(0, |it| is_in_word(it) || it == '$'))),
        _ => (Kind::Symbol, Some(character.len_utf8())),
    })
}

/// Together they are the whole text.
pub fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, (kind, length)) = (next, first(&sql[next..])?);
        next = length.map_or(sql.len(), |length| start + length);
        Some(Token { kind, text: &sql[start..next], start, is_open: length.is_none() })
    })
}

/// Those that are not space or comments.
pub fn significant(sql: &str) -> Vec<Token<'_>> {
    tokens(sql).filter(|token| !matches!(token.kind, Kind::Space | Kind::Comment)).collect()
}
