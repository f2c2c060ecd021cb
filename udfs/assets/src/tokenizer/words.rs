//! The words within which GPT-2 merges bytes. They are the matches of
//! `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`.

use std::sync::{LazyLock, OnceLock};

use tokenizers::utils::SysRegex;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Number,
    Space,
    Other,
}

const ASCII: [Class; 128] = {
    let (mut classes, mut byte) = ([Class::Other; 128], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' => Class::Letter,
            b'0'..=b'9' => Class::Number,
            b'\t'..=b'\r' | b' ' => Class::Space,
            _ => Class::Other,
        };
        byte += 1;
    }
    classes
};

/// The classes come from the tokenizer's own regex engine, so they follow its version of Unicode.
fn class(character: char) -> Class {
    static PAGES: [OnceLock<Box<[Class; 256]>>; 0x1100] = [const { OnceLock::new() }; 0x1100];
    static PATTERNS: LazyLock<[(Class, SysRegex); 3]> = LazyLock::new(|| {
        [(Class::Letter, r"\p{L}"), (Class::Number, r"\p{N}"), (Class::Space, r"\s")]
            .map(|(class, pattern)| (class, SysRegex::new(pattern).expect("the pattern is valid")))
    });

    let code = u32::from(character);
    let page = PAGES[code as usize >> 8].get_or_init(|| {
        Box::new(std::array::from_fn(|low| {
            let text = String::from_iter(char::from_u32(code & !0xff | low as u32));
            let found = PATTERNS.iter().find(|(_, it)| it.find_iter(&text).next().is_some());
            found.map_or(Class::Other, |(class, _)| *class)
        }))
    });
    page[code as usize & 0xff]
}

/// The class and the length of the character at byte `at`.
#[inline(always)]
fn class_at(text: &str, at: usize) -> Option<(Class, usize)> {
    match ASCII.get(usize::from(*text.as_bytes().get(at)?)) {
        Some(class) => Some((*class, 1)),
        None => text[at..].chars().next().map(|it| (class(it), it.len_utf8())),
    }
}

/// The bytes of the first word of `text`, which is not empty.
#[inline]
pub(super) fn word_length(text: &str) -> usize {
    let start = match text.as_bytes() {
        [b'\'', b's' | b't' | b'm' | b'd', ..] => return 2,
        [b'\'', b'r' | b'v', b'e', ..] | [b'\'', b'l', b'l', ..] => return 3,
        [b' ', _, ..] => 1,
        _ => 0,
    };
    let Some((class, mut last)) = class_at(text, start) else { return text.len() };
    let mut end = start + last;
    while let Some((_, width)) = class_at(text, end).filter(|(next, _)| *next == class) {
        (end, last) = (end + width, width);
    }
    // The last of several spaces is left to what follows.
    if class == Class::Space && end < text.len() && end > last { end - last } else { end }
}
