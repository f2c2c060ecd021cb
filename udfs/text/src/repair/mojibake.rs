//! Undoes the decoding of UTF-8 with the wrong encoding.

use std::borrow::Cow;
use std::sync::LazyLock;

use dj_sql_core::OperatorError;
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::Budget;
use super::badness::is_bad;
use super::code_pages::{self, CODE_PAGES, CodePage};
use crate::splice::Splice;
use crate::tables::ftfy::{CONTINUES, LEADS_FOUR, LEADS_THREE, LEADS_TWO, SURELY_CONTINUES};

/// Undoes layers of mojibake for as long as the text looks bad.
pub fn fix<'a>(text: &'a str, budget: &mut Budget) -> Result<Cow<'a, str>, OperatorError> {
    let mut text = Cow::Borrowed(text);
    while is_bad(&text) {
        budget.spend(&text)?;
        match undo_layer(&text, budget)? {
            Cow::Owned(fixed) if fixed != text => text = Cow::Owned(fixed),
            _ => break,
        }
    }
    Ok(text)
}

fn undo_layer<'a>(text: &'a str, budget: &mut Budget) -> Result<Cow<'a, str>, OperatorError> {
    if let Some(fixed) = CODE_PAGES.iter().find_map(|page| reinterpret(text, page)) {
        return Ok(Cow::Owned(fixed));
    }
    if let fixed @ Cow::Owned(_) = fix_stretches(text, budget)? {
        return Ok(fixed);
    }
    // What is left is Windows-1252 that was read as Latin-1.
    let mut splice = Splice::new(text);
    for (at, control) in text.char_indices().filter(|(_, c)| matches!(c, '\u{80}'..='\u{9f}')) {
        splice.cut_char(at, control).push(code_pages::windows_1252(control as u8));
    }
    Ok(splice.finish())
}

/// Reads the bytes that `text` has in `page` as UTF-8.
fn reinterpret(text: &str, page: &CodePage) -> Option<String> {
    let mut bytes = page.encode(text)?;
    if page.blurs_spaces {
        bytes = restore_no_break_spaces(&bytes);
    }
    if page.is_lossy {
        bytes = LOSSY_SEQUENCE.replace_all(&bytes, "\u{fffd}".as_bytes()).into_owned();
    }
    decode_utf8_variants(&bytes)
}

/// UTF-8 in which a byte 0xA0 has become a space.
static BLURRED_SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    byte_pattern(
        r"[\xc2\xc3\xc5\xce\xd0\xd9] \x20
        | [\xe2\xe3] \x20 [\x80-\x84\x86-\x9f\xa1-\xbf]
        | [\xe0-\xe3] [\x80-\x84\x86-\x9f\xa1-\xbf] \x20
        | \xf0 (?: \x20 [\x80-\xbf]{2} | [\x80-\xbf] \x20 [\x80-\xbf] | [\x80-\xbf]{2} \x20 )",
    )
});

/// UTF-8 in which a byte was lost, and became U+FFFD or a question mark.
static LOSSY_SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    let lost = format!(r"\x{:02x}", code_pages::LOST);
    let (gap, any) = (format!("[{lost}?]"), format!(r"[{lost}\x80-\xbf]"));
    byte_pattern(&format!(
        r"[\xc2-\xdf] {lost} | [\xc2\xc3] \?
        | \xed [\xa0-\xaf] (?: {gap} \xed [\xb0-\xbf] [?{any}] | [?{any}] \xed [\xb0-\xbf] {gap} )
        | [\xe0-\xef] (?: {gap} {any} | {any} {gap} )
        | [\xf0-\xf4] (?: {gap} {any} {any} | {any} {gap} {any} | {any} {any} {gap} )
        | {lost}"
    ))
});

fn byte_pattern(pattern: &str) -> Regex {
    let regex = RegexBuilder::new(pattern).unicode(false).ignore_whitespace(true).build();
    regex.expect("the built-in pattern is valid")
}

fn restore_no_break_spaces(bytes: &[u8]) -> Vec<u8> {
    // As a word, `à` has also lost the space after it, except in these Portuguese contractions.
    const JOINED: [&[u8]; 5] = [b" ", b"quele", b"quela", b"quilo", b"s "];
    let mut spaced = Vec::with_capacity(bytes.len());
    for (at, &byte) in bytes.iter().enumerate() {
        spaced.push(byte);
        if let [0xc3, b' ', after @ ..] = &bytes[at..]
            && !JOINED.iter().any(|ending| after.starts_with(ending))
        {
            spaced.push(0xa0);
        }
    }
    let restore = |found: &Captures<'_>| -> Vec<u8> {
        found[0].iter().map(|&byte| if byte == b' ' { 0xa0 } else { byte }).collect()
    };
    BLURRED_SEQUENCE.replace_all(&spaced, restore).into_owned()
}

/// Decodes UTF-8 that may have surrogate pairs (CESU-8) and Java's two-byte NUL.
fn decode_utf8_variants(mut bytes: &[u8]) -> Option<String> {
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        // ftfy lets a final line feed stand for the last byte of either sequence.
        let (code, len) = match *bytes {
            [] => break,
            [0xc0, 0x80, ..] | [0xc0, b'\n'] => (0, 2),
            [
                0xed,
                a @ 0xa0..=0xaf,
                b @ 0x80..=0xbf,
                0xed,
                c @ 0xb0..=0xbf,
                d @ 0x80..=0xbf,
                ..,
            ]
            | [0xed, a @ 0xa0..=0xaf, b @ 0x80..=0xbf, 0xed, c @ 0xb0..=0xbf, d @ b'\n'] => {
                let ten_bits =
                    |high: u8, low: u8| u32::from(high & 0x0f) << 6 | u32::from(low & 0x3f);
                (0x1_0000 + (ten_bits(a, b) << 10 | ten_bits(c, d)), 6)
            }
            _ => return None,
        };
        text.push(char::from_u32(code)?);
        bytes = &bytes[len..];
    }
    Some(text)
}

/// Repairs each stretch that has the shape of UTF-8, in a text that is otherwise sound.
fn fix_stretches<'a>(text: &'a str, budget: &mut Budget) -> Result<Cow<'a, str>, OperatorError> {
    let mut splice = Splice::new(text);
    let mut end = 0;
    for (start, _) in text.char_indices() {
        if start < end || text[..start].ends_with(|c| SURELY_CONTINUES.contains(c)) {
            continue;
        }
        end = start;
        while let Some(after) = after_sequence(&text[end..]) {
            end = text.len() - after.len();
        }
        if (1..text.len()).contains(&(end - start))
            && let Cow::Owned(fixed) = fix(&text[start..end], budget)?
        {
            splice.cut(start..end).push_str(&fixed);
        }
    }
    Ok(splice.finish())
}

/// What follows the misread UTF-8 sequence that `text` starts with.
fn after_sequence(text: &str) -> Option<&str> {
    [(&LEADS_TWO, 1), (&LEADS_THREE, 2), (&LEADS_FOUR, 3)].into_iter().find_map(|(leads, more)| {
        let rest = text.strip_prefix(|c| leads.contains(c))?;
        (0..more).try_fold(rest, |rest, _| rest.strip_prefix(|c| CONTINUES.contains(c)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(cases: &[(&str, &str)]) {
        for (text, expected) in cases {
            assert_eq!(fix(text, &mut Budget::new(text)).unwrap(), *expected);
        }
    }

    #[test]
    fn undoes_each_family_of_code_pages() {
        check(&[
            ("schÃ¶n", "schön"),
            ("itâ€™s", "it’s"),
            ("РџСЂРёРІРµС‚", "Привет"),
            ("caf√©", "café"),
            ("caf├⌐", "café"),
            ("cafÃƒÂ©", "café"),
            ("\u{93}hi\u{94}", "“hi”"),
        ]);
    }

    #[test]
    fn copes_with_damaged_bytes() {
        check(&[
            ("voilÃ le cafÃ©", "voilà le café"),
            ("â€œhiâ€\u{fffd}", "“hi\u{fffd}"),
            ("í\u{a0}½í¸€", "😀"),
            ("中文 and cafÃ©", "中文 and café"),
        ]);
    }

    #[test]
    fn leaves_sound_text() {
        check(&[("naïve café, 5 °C", "naïve café, 5 °C"), ("NESTLÉ® «ВОДА»", "NESTLÉ® «ВОДА»")]);
    }
}
