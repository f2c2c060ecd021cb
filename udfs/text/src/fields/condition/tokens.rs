//! Cuts a condition into Python's tokens.

use unicode_normalization::UnicodeNormalization;

use super::SIGNS;
use crate::fields::object::{Object, python_float};
use crate::tables::regex_module::WORD;

/// What a piece of the source is.
pub enum Kind {
    /// A name or a keyword, in the normal form that Python gives it.
    Word(String),
    Number(Object<'static>),
    Text(String),
    Sign,
    End,
}

/// A piece of the source.
pub struct Token<'a> {
    pub kind: Kind,
    pub source: &'a str,
    /// Where it starts, in bytes.
    pub at: usize,
}

/// The tokens of `source`, the last of which is [`Kind::End`].
pub fn tokens(source: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    let mut rest = skip_blanks(source);
    while let Some(first) = rest.chars().next() {
        let (kind, length) = token(first, rest)?;
        tokens.push(Token { kind, source: &rest[..length], at: source.len() - rest.len() });
        rest = skip_blanks(&rest[length..]);
    }
    tokens.push(Token { kind: Kind::End, source: "", at: source.len() });
    Ok(tokens)
}

fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start();
        rest = match rest.as_bytes() {
            [b'#', ..] => rest.trim_start_matches(|c| c != '\n'),
            [b'\\', b'\n' | b'\r', ..] => &rest[1..],
            _ => return rest,
        };
    }
}

fn token(first: char, rest: &str) -> Result<(Kind, usize), String> {
    if matches!(rest.as_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) {
        return number(rest);
    }
    let word = &rest[..rest.find(|c| !WORD.contains(c)).unwrap_or(rest.len())];
    let after = &rest[word.len()..];
    if after.starts_with(['"', '\'']) && matches!(word, "" | "r" | "R" | "u" | "U") {
        let (text, length) = text(after, word.eq_ignore_ascii_case("r"))?;
        return Ok((Kind::Text(text), word.len() + length));
    }
    if !word.is_empty() {
        return Ok((Kind::Word(word.nfkc().collect()), word.len()));
    }
    let sign = SIGNS.iter().find(|(sign, _)| rest.starts_with(sign));
    Ok((Kind::Sign, sign.map_or(first.len_utf8(), |(sign, _)| sign.len())))
}

fn number(rest: &str) -> Result<(Kind, usize), String> {
    let bytes = rest.as_bytes();
    let radix = match bytes {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let start = if radix == 10 { 0 } else { 2 };
    let continues = |at: &usize| match &bytes[*at..] {
        [byte, ..] if char::from(*byte).is_digit(radix) || b"_.".contains(byte) => true,
        [b'e' | b'E', b'0'..=b'9' | b'+' | b'-', ..] => true,
        [b'+' | b'-', ..] => radix == 10 && matches!(bytes[at - 1], b'e' | b'E'),
        _ => false,
    };
    let source = &rest[..start + (start..rest.len()).take_while(continues).count()];
    let number = match i128::from_str_radix(&source[start..].replace('_', ""), radix) {
        Ok(integer) => Some(Object::Integer(integer)),
        Err(_) => python_float(source).map(Object::Float),
    };
    let number = number.ok_or_else(|| format!("`{source}` is not a number"))?;
    Ok((Kind::Number(number), source.len()))
}

/// The value and the length of the string literal that starts `source`.
fn text(source: &str, is_raw: bool) -> Result<(String, usize), String> {
    let is_triple = source.starts_with("'''") || source.starts_with("\"\"\"");
    let (quote, mut rest) = source.split_at(if is_triple { 3 } else { 1 });
    let mut text = String::new();
    while !rest.starts_with(quote) {
        let mut characters = rest.chars();
        match characters.next().ok_or_else(|| format!("a string lacks its closing {quote}"))? {
            '\\' if is_raw => text.extend(['\\'].into_iter().chain(characters.next())),
            '\\' => characters = unescape(characters.as_str(), &mut text)?.chars(),
            character => text.push(character),
        }
        rest = characters.as_str();
    }
    Ok((text, source.len() - rest.len() + quote.len()))
}

/// Appends what the escape at the start of `rest` stands for, and returns what follows it.
fn unescape<'a>(rest: &'a str, text: &mut String) -> Result<&'a str, String> {
    let letter = rest.chars().next().unwrap_or_default();
    let (digits, radix) = match letter {
        '\n' => return Ok(&rest[1..]),
        'x' => (1..3, 16),
        'u' => (1..5, 16),
        'U' => (1..9, 16),
        '0'..='7' => (0..rest.chars().take(3).take_while(|c| c.is_digit(8)).count(), 8),
        'N' => return Err(r"`\N{...}` is not supported; write the character itself".into()),
        _ => {
            let known = "\\'\"abfnrtv".find(letter).map(|at| b"\\'\"\x07\x08\x0c\n\r\t\x0b"[at]);
            text.push(known.map_or('\\', char::from));
            return Ok(&rest[usize::from(known.is_some())..]);
        }
    };
    let code = rest.get(digits.clone()).and_then(|it| u32::from_str_radix(it, radix).ok());
    let character = code.and_then(char::from_u32);
    text.push(character.ok_or_else(|| format!("`\\{letter}` lacks the digits of a character"))?);
    Ok(&rest[digits.end..])
}
