//! Unicode normalisation as of Unicode 14.

use std::borrow::Cow;
use std::iter::once;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{self as unicode, IsNormalized, UnicodeNormalization};

use crate::tables::unicode::ASSIGNED;

/// A normal form.
#[derive(Clone, Copy, Default)]
pub enum Form {
    #[default]
    Nfc,
    Nfkc,
    Nfd,
    Nfkd,
}

impl Form {
    /// Whether a text made of such characters is always in this form.
    pub(super) fn is_inert(self, character: char) -> bool {
        canonical_combining_class(character) == 0 && self.surely_holds(once(character))
    }

    fn surely_holds(self, characters: impl Iterator<Item = char>) -> bool {
        let answer = match self {
            Self::Nfc => unicode::is_nfc_quick(characters),
            Self::Nfkc => unicode::is_nfkc_quick(characters),
            Self::Nfd => unicode::is_nfd_quick(characters),
            Self::Nfkd => unicode::is_nfkd_quick(characters),
        };
        answer == IsNormalized::Yes
    }

    /// `text` in this form.
    pub(super) fn normalize(self, text: &str) -> Cow<'_, str> {
        if self.surely_holds(text.chars()) {
            return Cow::Borrowed(text);
        }
        // The crate knows newer characters, which Python leaves alone and never reorders across.
        // On all others the versions agree, by Unicode's stability policy.
        let is_newer = |character| !ASSIGNED.contains(character);
        let mut normal = String::with_capacity(text.len());
        for piece in text.split_inclusive(is_newer) {
            let known = piece.strip_suffix(is_newer).unwrap_or(piece);
            match self {
                Self::Nfc => normal.extend(known.nfc()),
                Self::Nfkc => normal.extend(known.nfkc()),
                Self::Nfd => normal.extend(known.nfd()),
                Self::Nfkd => normal.extend(known.nfkd()),
            }
            normal.push_str(&piece[known.len()..]);
        }
        if normal == text { Cow::Borrowed(text) } else { Cow::Owned(normal) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_characters_newer_than_unicode_14() {
        assert_eq!(Form::Nfkc.normalize("²\u{1e030}e\u{301}"), "2\u{1e030}é");
    }
}
