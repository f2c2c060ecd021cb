//! Cuts text into Punkt's tokens. A word keeps its final period.

use crate::python;

/// Whether `character` is a quotation mark.
pub fn is_quote(character: char) -> bool {
    matches!(character, '"' | '\'' | '‘' | '’' | '“' | '”' | '«' | '»')
}

/// Whether `character` cannot be inside a word.
pub fn is_stop(character: char) -> bool {
    matches!(character, '(' | ')' | '[' | ']' | '{' | '}' | ';' | ':' | '*' | '@' | '?' | '!')
        || is_quote(character)
}

/// The tokens of `text`.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = skip_gap(rest, text);
        let token;
        (token, rest) = rest.split_at(token_length(rest)?);
        Some(token)
    })
}

/// Python takes U+001C to U+001F for space and NLTK's patterns do not. So they are tokens, except on
/// a line that has nothing else.
fn skip_gap<'a>(mut rest: &'a str, text: &str) -> &'a str {
    loop {
        let trimmed = rest.trim_start();
        let gap = &rest[..rest.len() - trimmed.len()];
        if !trimmed.starts_with(python::is_space)
            || !(gap.contains('\n') || rest.len() == text.len())
        {
            return trimmed;
        }
        rest = trimmed.trim_start_matches(|c| c != '\n' && python::is_space(c));
        if !rest.is_empty() && !rest.starts_with('\n') {
            return trimmed;
        }
    }
}

fn token_length(text: &str) -> Option<usize> {
    let first = text.chars().next()?;
    if let Some(length) = dashes_or_dots(text) {
        return Some(length);
    }
    if matches!(first, '(' | ')' | '[' | ']' | '{' | '}' | '"' | '`' | ':' | ';')
        || matches!(first, '&' | '#' | '*' | '@' | '-' | ',')
    {
        return Some(1);
    }
    let ends = |(at, character): &(usize, char)| {
        !character.is_ascii_alphanumeric()
            && (ends_word(&text[*at..]) || *character == ',' && ends_word(&text[at + 1..]))
    };
    Some(text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at))
}

fn ends_word(rest: &str) -> bool {
    rest.chars().next().is_none_or(|next| next.is_whitespace() || is_stop(next))
        || dashes_or_dots(rest).is_some()
}

/// The length of the `--`, `..` or `. . .`, or a longer run, that starts `text`.
fn dashes_or_dots(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [first @ (b'-' | b'.'), second, ..] if first == second => {
            Some(text.bytes().take_while(|byte| byte == first).count())
        }
        [b'.', ..] => {
            let (mut rest, mut dots) = (&text[1..], 1);
            let is_space = |c: char| c.is_whitespace() && c != '\n';
            while let Some(after) = rest.strip_prefix(is_space).and_then(|it| it.strip_prefix('.'))
            {
                (rest, dots) = (after, dots + 1);
            }
            (dots >= 3).then_some(text.len() - rest.len())
        }
        _ => None,
    }
}
