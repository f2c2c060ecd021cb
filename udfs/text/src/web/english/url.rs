//! Tells a URL or an email address, which stays one word.

use crate::tables::spacy::LOWER;
use crate::tables::unicode::{ALPHANUMERIC, DECIMAL};

/// Whether `core` has a host at its start, after a scheme, or after any user's name.
pub fn is_url(core: &str) -> bool {
    if !core.contains('.') {
        return false;
    }
    let in_scheme = |it| ALPHANUMERIC.contains(it) || matches!(it, '_' | '+' | '-' | '.');
    let after_scheme = core.split_once("://").is_some_and(|(scheme, rest)| {
        scheme.chars().count() >= 2 && scheme.chars().all(in_scheme) && starts_with_host(rest)
    });
    after_scheme
        || starts_with_host(core)
        || core.match_indices('@').any(|(at, _)| at > 0 && starts_with_host(&core[at + 1..]))
}

/// Whether `text` is a host, and then perhaps a port and a path.
fn starts_with_host(text: &str) -> bool {
    // It stops at the next `@`, so that a chunk with many is still read once.
    let (host, mut rest) =
        text.split_at(text.find([':', '/', '?', '#', '@']).unwrap_or(text.len()));
    if let Some(port) = rest.strip_prefix(':') {
        rest = port.trim_start_matches(|it| DECIMAL.contains(it));
        if !(2..=5).contains(&port[..port.len() - rest.len()].chars().count()) {
            return false;
        }
    }
    (rest.is_empty() || rest.starts_with(['/', '?', '#'])) && (is_domain(host) || is_public(host))
}

fn is_domain(host: &str) -> bool {
    let is_letter = |it: char| it.is_ascii_alphanumeric() || matches!(it, '\u{a1}'..='\u{ffff}');
    let is_label = |label: &str| {
        label.starts_with(is_letter)
            && label.ends_with(is_letter)
            && label.chars().all(|it| is_letter(it) || matches!(it, '_' | '-'))
            && label.chars().count() <= 64
    };
    host.rsplit_once('.').is_some_and(|(labels, top)| {
        top.chars().all(|it| LOWER.contains(it))
            && (2..=63).contains(&top.chars().count())
            && labels.split('.').all(is_label)
    })
}

/// Whether `host` is the IPv4 address of one machine outside the private networks.
fn is_public(host: &str) -> bool {
    // Zeros at the start are allowed only in the middle two numbers, and only in two digits.
    let number = |(index, digits): (usize, &str)| {
        let may_be_padded = matches!(index, 1 | 2) && digits.len() <= 2;
        let is_sound = digits.bytes().all(|digit| digit.is_ascii_digit())
            && (may_be_padded || !digits.starts_with('0'));
        digits.parse::<u8>().ok().filter(|_| is_sound)
    };
    let numbers: Option<Vec<u8>> = host.splitn(5, '.').enumerate().map(number).collect();
    match numbers.as_deref() {
        Some([10 | 127, ..] | [169, 254, ..] | [192, 168, ..] | [172, 16..=31, ..]) => false,
        other => matches!(other, Some([..=223, _, _, ..=254])),
    }
}
