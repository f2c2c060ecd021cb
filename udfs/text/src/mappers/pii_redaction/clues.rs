//! Quick tests that rule a pattern out, for those whose start is too common to search for.

use memchr::memmem;

use crate::python;
use crate::scan::{self, Bytes};
use crate::tables::unicode::DECIMAL;

/// False only if the text has no match.
pub type Clue = fn(&str) -> bool;

/// The places where a byte of `first` comes before one of `second`.
#[inline(always)]
fn pairs(text: &str, first: Bytes, second: Bytes) -> impl Iterator<Item = usize> {
    scan::pairs(text, move |here, next| here.mask(first) & next.mask(second))
}

/// Digits between two dots.
pub fn ipv4(text: &str) -> bool {
    pairs(text, &[b'.'..=b'.'], &[b'0'..=b'9', 0xc0..=0xff]).any(|at| {
        text[at + 1..].trim_start_matches(|digit| DECIMAL.contains(digit)).starts_with('.')
    })
}

/// Three separators, each two bytes from the next.
pub fn mac(text: &str) -> bool {
    pairs(text, &[b'-'..=b'-', b':'..=b':'], &[b'0'..=b'9', b'A'..=b'F', b'a'..=b'f'])
        .any(|at| matches!(text.as_bytes()[at + 1..], [_, _, b'-' | b':', _, _, b'-' | b':', ..]))
}

/// The name of a top folder, after a slash that follows no letter.
pub fn unix_path(text: &str) -> bool {
    const FOLDERS: [&str; 7] = ["User", "home", "tmp", "etc", "var", "opt", "Applications"];
    memchr::memchr_iter(b'/', text.as_bytes()).any(|at| {
        !text[..at].ends_with(|before: char| before.is_ascii_alphanumeric())
            && FOLDERS.iter().any(|folder| text[at + 1..].starts_with(folder))
    })
}

/// The end of a drive's name.
pub fn windows_path(text: &str) -> bool {
    memmem::find(text.as_bytes(), br":\").is_some()
}

/// The start of a server's name.
pub fn network_path(text: &str) -> bool {
    memmem::find(text.as_bytes(), br"\\").is_some()
}

/// An `@` with no space on either side.
pub fn email(text: &str) -> bool {
    memchr::memchr_iter(b'@', text.as_bytes()).any(|at| {
        let is_solid = |neighbour| !python::is_space(neighbour);
        text[..at].ends_with(is_solid) && text[at + 1..].starts_with(is_solid)
    })
}

/// The end of a secret's name, before a `:` or a `=`.
pub fn secret(text: &str) -> bool {
    has_key(text, &["key", "secret", "password", "passwd", "token", "auth", "zation", "dential"])
}

/// The end of an id's name, before a `:` or a `=`.
pub fn id(text: &str) -> bool {
    has_key(text, &["id"])
}

fn has_key(text: &str, endings: &[&str]) -> bool {
    // Python takes four letters outside ASCII for these when it ignores case.
    let plain = |letter: char| match letter {
        'İ' | 'ı' => 'i',
        'ſ' => 's',
        '\u{212a}' => 'k',
        _ => letter.to_ascii_lowercase(),
    };
    memchr::memchr2_iter(b':', b'=', text.as_bytes()).any(|at| {
        let key = text[..at].trim_end_matches(python::is_space).chars().rev().map(plain);
        endings.iter().any(|ending| key.clone().take(ending.len()).eq(ending.chars().rev()))
    })
}

/// The century of a date of birth, and the digits after it.
pub fn id_card(text: &str) -> bool {
    pairs(text, &[b'1'..=b'2'], &[b'0'..=b'0', b'9'..=b'9'])
        .any(|at| text[at..].chars().take(11).take_while(|&c| DECIMAL.contains(c)).count() == 11)
}
