//! What comes off the start of a chunk, off its end, and out of its middle.

use std::ops::Range;

use crate::tables::spacy::{
    BEFORE_FULL_STOP, ICON, LETTER, LOWER, PREFIX, QUOTE, SUFFIX, UNITS, UPPER,
};

/// The bytes in the longest of [`UNITS`].
const LONGEST_UNIT: usize = 10;
const HYPHENS: [&str; 7] = ["-", "–", "—", "--", "---", "——", "~"];

/// The bytes in the prefix of `chunk`, or 0.
#[inline]
pub fn prefix(chunk: &str) -> usize {
    match chunk.as_bytes() {
        [b'.', b'.', ..] => dots(chunk.bytes()),
        [b'+', b'0'..=b'9', ..] => 0,
        [b'U', b'S', b'$', ..] => 3,
        [b'A' | b'C', b'$', ..] => 2,
        _ => chunk.chars().next().filter(|&first| PREFIX.contains(first)).map_or(0, char::len_utf8),
    }
}

/// The bytes in the suffix of `chunk`, or 0.
#[inline]
pub fn suffix(chunk: &str) -> usize {
    let mut backwards = chunk.chars().rev();
    let Some(last) = backwards.next() else { return 0 };
    match (last, backwards.next()) {
        ('.', Some('.')) => dots(chunk.bytes().rev()),
        ('.', Some(before)) => usize::from(
            BEFORE_FULL_STOP.contains(before)
                || backwards.next().is_some_and(|earlier| match earlier {
                    '°' => matches!(before, 'C' | 'F' | 'K'),
                    _ => UPPER.contains(earlier) && UPPER.contains(before),
                }),
        ),
        ('…', Some('…')) => "……".len(),
        ('s' | 'S', Some(apostrophe @ ('\'' | '’'))) => apostrophe.len_utf8() + 1,
        _ if SUFFIX.contains(last) => last.len_utf8(),
        _ => {
            let digit =
                chunk.bytes().rev().take(LONGEST_UNIT + 1).position(|it| it.is_ascii_digit());
            let is_unit = |length| UNITS.binary_search(&&chunk[chunk.len() - length..]).is_ok();
            digit.filter(|&length| length > 0 && is_unit(length)).unwrap_or(0)
        }
    }
}

/// The first infix of `core` from byte `from` on.
#[inline]
pub fn infix(core: &str, from: usize) -> Option<Range<usize>> {
    let can_start = |byte: u8| !byte.is_ascii_alphanumeric() && !matches!(byte, 0x80..0xc0);
    (from..core.len()).filter(|&at| can_start(core.as_bytes()[at])).find_map(|at| {
        let (before, rest) = core.split_at(at);
        Some(at..at + infix_length(before.chars().next_back().unwrap_or(' '), rest)?)
    })
}

fn infix_length(before: char, rest: &str) -> Option<usize> {
    let mut forwards = rest.chars();
    let (first, after) = (forwards.next()?, forwards.next().unwrap_or(' '));
    let follows_word = LETTER.contains(before) || before.is_ascii_digit();
    let is_infix = match first {
        '.' if after == '.' => return Some(dots(rest.bytes())),
        '.' => {
            (LOWER.contains(before) || QUOTE.contains(before))
                && (UPPER.contains(after) || QUOTE.contains(after))
        }
        '+' | '-' | '*' | '^' if before.is_ascii_digit() && matches!(after, '0'..='9' | '-') => {
            true
        }
        '-' | '–' | '—' | '~' if follows_word => {
            let leads_to_letter = |after: &str| after.starts_with(|next| LETTER.contains(next));
            let fits = |hyphen: &&str| rest.strip_prefix(hyphen).is_some_and(leads_to_letter);
            return HYPHENS.into_iter().find(fits).map(str::len);
        }
        ',' => LETTER.contains(before) && LETTER.contains(after),
        ':' | '<' | '>' | '=' | '/' => follows_word && LETTER.contains(after),
        _ => first == '…' || ICON.contains(first),
    };
    is_infix.then_some(first.len_utf8())
}

fn dots(bytes: impl Iterator<Item = u8>) -> usize {
    bytes.take_while(|&byte| byte == b'.').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_comes_off_a_number() {
        for unit in UNITS {
            assert_eq!(suffix(&format!("25{unit}")), unit.len(), "{unit}");
        }
    }
}
