//! Cuts HTML into text and tags.

use memchr::{memchr, memchr2, memmem};

use crate::entities;

/// A start tag or an end tag.
#[derive(Clone, Copy, Default)]
pub struct Tag<'a> {
    /// As it is spelled.
    pub name: &'a str,
    /// What follows the name, through the `>`.
    pub attributes: &'a str,
    pub closes_itself: bool,
}

/// A piece of a document.
pub enum Token<'a> {
    /// All the text up to the next token, and whether it needs [`decode`].
    Text(&'a str, bool),
    /// The inside of `<![CDATA[` and `]]>`.
    Literal(&'a str),
    Start(Tag<'a>),
    End(Tag<'a>),
    /// A comment, a doctype or a processing instruction.
    Comment,
}

/// Takes a token from the start of `rest`. A tag that the document ends in is no token.
#[inline]
pub fn next<'a>(rest: &mut &'a str, is_foreign: bool) -> Option<Token<'a>> {
    let html = *rest;
    let (token, length) = match html.as_bytes() {
        [] => return None,
        [b'<', letter, ..] if letter.is_ascii_alphabetic() => {
            let (tag, length) = tag(&html[1..])?;
            (Token::Start(tag), 1 + length)
        }
        [b'<', b'/', letter, ..] if letter.is_ascii_alphabetic() => {
            let (tag, length) = tag(&html[2..])?;
            (Token::End(tag), 2 + length)
        }
        [b'<', b'!', b'-', b'-', ..] => (Token::Comment, comment_length(html)),
        [b'<', b'!', ..] if is_foreign && html.starts_with("<![CDATA[") => {
            let end = memmem::find(html.as_bytes(), b"]]>").unwrap_or(html.len());
            (Token::Literal(&html["<![CDATA[".len()..end]), html.len().min(end + 3))
        }
        bytes if starts_markup(bytes) => {
            (Token::Comment, memchr(b'>', bytes).map_or(html.len(), |at| at + 1))
        }
        bytes => {
            let (length, is_encoded) = text_length(bytes);
            (Token::Text(&html[..length], is_encoded), length)
        }
    };
    *rest = &html[length..];
    Some(token)
}

/// Appends `text` with its references decoded, and without `</>`, which is no token.
pub fn decode(text: &str, decoded: &mut String) {
    let mut start = 0;
    let gaps = memchr::memchr_iter(b'<', text.as_bytes());
    for end in gaps.filter(|at| text[*at..].starts_with("</>")).chain([text.len()]) {
        entities::decode(&text[start..end], |code| Some(entities::numbered(code)), decoded);
        start = end + 3;
    }
}

fn starts_markup(bytes: &[u8]) -> bool {
    match bytes {
        [b'<', b'/', next, ..] => *next != b'>',
        [b'<', next, ..] => next.is_ascii_alphabetic() || matches!(next, b'!' | b'?'),
        _ => false,
    }
}

fn text_length(bytes: &[u8]) -> (usize, bool) {
    let (mut at, mut is_encoded) = (0, false);
    while let Some(skipped) = memchr2(b'<', b'&', &bytes[at..]) {
        at += skipped;
        if starts_markup(&bytes[at..]) {
            return (at, is_encoded);
        }
        is_encoded |= matches!(bytes[at..], [b'&', ..] | [b'<', b'/', ..]);
        at += 1;
    }
    (bytes.len(), is_encoded)
}

fn comment_length(html: &str) -> usize {
    // The dashes of `<!--` count towards `-->`, but not towards `--!>`.
    let closes = |at: &usize| {
        let inside = &html[2..*at];
        inside.ends_with("--") || (inside.ends_with("--!") && *at >= "<!----!".len())
    };
    memchr::memchr_iter(b'>', html.as_bytes()).find(closes).map_or(html.len(), |at| at + 1)
}

/// Whether `byte` ends a tag's name.
pub fn ends_name(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'/' | b'>')
}

/// The tag whose name starts `html`, and its length.
#[inline]
fn tag(html: &str) -> Option<(Tag<'_>, usize)> {
    let (name, rest) = html.split_at(html.bytes().position(ends_name)?);
    let (length, closes_itself) = attributes(rest, |_, _| {})?;
    Some((Tag { name, attributes: &rest[..length], closes_itself }, name.len() + length))
}

/// Visits names and values up to the end of the tag. Gives that end, and whether it is `/>`.
#[inline]
fn attributes<'a>(
    html: &'a str,
    mut visit: impl FnMut(&'a [u8], &'a [u8]),
) -> Option<(usize, bool)> {
    let bytes = html.as_bytes();
    let find = |from: usize, stops: fn(u8) -> bool| {
        bytes[from..].iter().position(|byte| stops(*byte)).map(|skipped| from + skipped)
    };
    let skip_spaces = |from| find(from, |byte| !byte.is_ascii_whitespace());
    let mut at = 0;
    loop {
        let start = find(at, |byte| byte != b'/' && !byte.is_ascii_whitespace())?;
        if bytes[start] == b'>' {
            return Some((start + 1, start > at && bytes[start - 1] == b'/'));
        }
        let name = &bytes[start..find(start + 1, |byte| byte == b'=' || ends_name(byte))?];
        at = skip_spaces(start + name.len())?;
        let mut value = at..at;
        if bytes[at] == b'=' {
            at = skip_spaces(at + 1)?;
            (value, at) = if let quote @ (b'"' | b'\'') = bytes[at] {
                let end = at + 1 + memchr(quote, &bytes[at + 1..])?;
                (at + 1..end, end + 1)
            } else {
                let end = find(at, |byte| byte == b'>' || byte.is_ascii_whitespace())?;
                (at..end, end)
            };
        }
        visit(name, &bytes[value]);
    }
}

impl Tag<'_> {
    /// Whether its name is one of `names`.
    pub fn is(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(self.name))
    }

    /// The value of the first attribute with this name.
    pub fn attribute(&self, wanted: &str) -> Option<&[u8]> {
        let mut found = None;
        attributes(self.attributes, |name, value| {
            found = found.or(name.eq_ignore_ascii_case(wanted.as_bytes()).then_some(value));
        });
        found
    }

    /// Whether the attribute has this value, in any case.
    pub fn has(&self, name: &str, value: &str) -> bool {
        self.attribute(name).is_some_and(|found| found.eq_ignore_ascii_case(value.as_bytes()))
    }
}
