//! Counts a text's characters by class, in one pass.

use dj_sql_core::{Derived, Document};

use crate::scan::{self, Bytes};
use crate::tables::datatrove::ALPHABETIC;
use crate::tables::special::SPECIAL;
use crate::tables::unicode::ALPHANUMERIC;

/// How many characters of each class a text has.
#[derive(Debug, Default, PartialEq)]
pub struct Census {
    /// All of them.
    pub characters: usize,
    /// Letters and numbers.
    pub alphanumeric: usize,
    /// Data-Juicer's special characters.
    pub special: usize,
}

/// The special characters in ASCII: whitespace, and all that is printable but no letter.
pub const SPECIAL_ASCII: Bytes = &[b'\t'..=b'\r', b' '..=b'@', b'['..=b'`', b'{'..=b'~'];

impl Derived for Census {
    fn derive(document: &Document<'_>) -> Self {
        let text = document.text();
        scan::widely!(|| {
            let mut census = Self { characters: text.len(), ..Self::default() };
            for block in scan::blocks(text) {
                let alphanumeric = block.mask(&[b'0'..=b'9', b'A'..=b'Z', b'a'..=b'z']);
                census.alphanumeric += alphanumeric.count_ones() as usize;
                census.special += block.mask(SPECIAL_ASCII).count_ones() as usize;
                for index in scan::bits(block.mask(scan::LEADS)) {
                    let character = scan::char_at(text, block.offset + index);
                    census.characters -= character.len_utf8() - 1;
                    census.alphanumeric += usize::from(ALPHANUMERIC.contains(character));
                    census.special += usize::from(SPECIAL.contains(character));
                }
            }
            census
        })
    }
}

/// The characters for which `str.isalpha` holds.
pub fn letters(text: &str) -> usize {
    let ascii =
        scan::blocks(text).map(|it| it.mask(&[b'A'..=b'Z', b'a'..=b'z']).count_ones() as usize);
    ascii.sum::<usize>()
        + scan::chars(text, scan::LEADS).filter(|it| ALPHABETIC.contains(it.1)).count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{AWKWARD, for_texts};

    fn check(text: &str) {
        let plain = Census {
            characters: text.chars().count(),
            alphanumeric: text.chars().filter(|&c| ALPHANUMERIC.contains(c)).count(),
            special: text.chars().filter(|&c| SPECIAL.contains(c)).count(),
        };
        assert_eq!(Census::derive(&Document::new(text)), plain);
        assert_eq!(letters(text), text.chars().filter(|&c| ALPHABETIC.contains(c)).count());
    }

    #[test]
    fn counts_what_the_tables_hold() {
        ('\0'..='\u{ff}').for_each(|character| check(&character.to_string()));
        for_texts(AWKWARD, 80, check);
    }
}
