//! The single-byte encodings that UTF-8 gets mistaken for.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::tables::ftfy as tables;

/// The byte that stands for U+FFFD, the trace of a byte that an earlier decoder lost.
pub const LOST: u8 = 0x1a;

/// A single-byte encoding.
pub struct CodePage {
    /// The bytes from 0x80 up.
    bytes: HashMap<char, u8>,
    /// Whether it has gaps, at which a decoder may have lost bytes.
    pub is_lossy: bool,
    /// Whether a space may be a byte 0xA0 that was taken for a no-break space.
    pub blurs_spaces: bool,
}

/// The code pages, likeliest first. The first two are Latin-1 and Windows-1252.
pub static CODE_PAGES: LazyLock<[CodePage; 10]> = LazyLock::new(|| {
    let whole = |table: &[char; 128]| CodePage {
        bytes: table.iter().copied().zip(0x80..=0xff).collect(),
        is_lossy: false,
        blurs_spaces: true,
    };
    let lossy = |table| CodePage { is_lossy: true, ..whole(table) };
    [
        whole(&tables::LATIN_1),
        lossy(&tables::WINDOWS_1252),
        lossy(&tables::WINDOWS_1251),
        lossy(&tables::WINDOWS_1250),
        lossy(&tables::WINDOWS_1253),
        lossy(&tables::WINDOWS_1254),
        lossy(&tables::WINDOWS_1257),
        whole(&tables::ISO_8859_2),
        CodePage { blurs_spaces: false, ..whole(&tables::MACROMAN) },
        whole(&tables::CP437),
    ]
});

impl CodePage {
    /// The bytes of `text`, if the code page has all its characters.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let byte = |character| match character {
            char::REPLACEMENT_CHARACTER if self.is_lossy => Some(LOST),
            '\x1a' if self.is_lossy => None,
            '\0'..='\x7f' => Some(character as u8),
            _ => self.bytes.get(&character).copied(),
        };
        text.chars().map(byte).collect()
    }
}

/// The character for `byte` in Windows-1252, or in Latin-1 where that has a gap.
pub fn windows_1252(byte: u8) -> char {
    byte.checked_sub(0x80).map_or(byte.into(), |index| tables::WINDOWS_1252[usize::from(index)])
}
