//! Splits a text into words as fastText does.

use std::num::NonZeroU128;

pub struct Token<'a> {
    pub spelling: &'a [u8],
    /// The spelling as a number, if it is that short. No word has a NUL, so no two have the same.
    pub packed: Option<NonZeroU128>,
}

fn is_separator(byte: &u8) -> bool {
    matches!(byte, 0 | b'\t'..=b'\r' | b' ')
}

#[inline(always)]
pub fn split(mut text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        text = &text[text.iter().position(|byte| !is_separator(byte))?..];
        let token = short_token(text).unwrap_or_else(|| plain_token(text));
        text = text.get(token.spelling.len() + 1..).unwrap_or_default();
        Some(token)
    })
}

/// The first word, if it ends within 16 bytes. It takes no branch per byte.
#[inline(always)]
fn short_token(text: &[u8]) -> Option<Token<'_>> {
    const ONES: u128 = u128::MAX / 0xff;
    let window = u128::from_le_bytes(*text.first_chunk()?);
    // The lowest bit is that of the first space or control character.
    let stops = window.wrapping_sub(ONES * 0x21) & !window & (ONES * 0x80);
    let length = NonZeroU128::new(stops)?.trailing_zeros() as usize / 8;
    is_separator(&text[length]).then(|| Token {
        spelling: &text[..length],
        packed: NonZeroU128::new(window & ((stops ^ (stops - 1)) >> 8)),
    })
}

fn plain_token(text: &[u8]) -> Token<'_> {
    let spelling = &text[..text.iter().position(is_separator).unwrap_or(text.len())];
    let pack = || spelling.iter().rfold(0, |packed, byte| packed << 8 | u128::from(*byte));
    Token { spelling, packed: (spelling.len() <= 16).then(pack).and_then(NonZeroU128::new) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_and_packs_as_a_plain_split_does() {
        for length in 0..20 {
            for byte in 0..=u8::MAX {
                let text =
                    [&b"!\xa0z".repeat(7)[..length], &[byte], b"! \x01 and\n\nthe rest of it"];
                let text = text.concat();
                let words = text.split(is_separator).filter(|word| !word.is_empty());
                let parts = |token: Token<'_>| (token.spelling.to_vec(), token.packed);
                assert!(split(&text).map(parts).eq(words.map(plain_token).map(parts)), "{text:?}");
            }
        }
    }
}
