//! Recognises UTF-16 and UTF-32, and decodes to UTF-8.

use std::io::{self, Read};

use crate::input::LineCount;
use crate::{Content, invalid};

/// Stands for what cannot be decoded. It is never valid UTF-8, so only its record is lost.
const UNDECODABLE: u8 = 0xff;
const STEP_BYTES: usize = if cfg!(any(test, fuzzing)) { 7 } else { 64 << 10 };

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16 { big: bool },
    Utf32 { big: bool },
    Windows1252,
}

use Encoding::*;

impl Encoding {
    /// What a byte-order mark or the pattern of zero bytes shows, or else UTF-8.
    pub fn detect(head: &[u8]) -> Self {
        match head {
            [0xff, 0xfe, 0, 0, ..] => return Utf32 { big: false },
            [0, 0, 0xfe, 0xff, ..] => return Utf32 { big: true },
            [0xff, 0xfe, ..] => return Utf16 { big: false },
            [0xfe, 0xff, ..] => return Utf16 { big: true },
            [0xef, 0xbb, 0xbf, ..] => return Utf8,
            _ => {}
        }
        let sample = &head[..head.len().min(4096)];
        if !sample.contains(&0) {
            return Utf8;
        }
        // Nearly any bytes are valid UTF-16, but few give ASCII and no control characters.
        let evidence = |encoding: Self| {
            let text = String::from_utf8(encoding.decode_start(sample)).ok()?;
            let ascii = text.bytes().filter(u8::is_ascii).count();
            let controls = text.bytes().filter(|byte| is_control(*byte)).count();
            let enough = ascii >= 2 && ascii * 50 >= text.chars().count();
            (enough && controls * 20 <= ascii).then_some((ascii, encoding))
        };
        let wide = [true, false].into_iter().flat_map(|big| [Utf16 { big }, Utf32 { big }]);
        wide.filter_map(evidence).max_by_key(|(ascii, _)| *ascii).map_or(Utf8, |(_, found)| found)
    }

    pub fn decode(self, content: Content) -> Content {
        if self == Utf8 {
            return content;
        }
        let (raw, text, lines) = Default::default();
        Box::new(Decoder { encoding: self, content, raw, text, given: 0, lines })
    }

    /// The whole characters of `bytes`.
    pub fn decode_start(self, bytes: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        self.append(bytes, &mut text);
        text
    }

    /// Appends the whole characters of `bytes`, and says how many bytes they took.
    fn append(self, bytes: &[u8], text: &mut Vec<u8>) -> usize {
        let mut push = |character: Option<char>| match character {
            Some(character) if character.is_ascii() => text.push(character as u8),
            Some(character) => text.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
            None => text.push(UNDECODABLE),
        };
        match self {
            Utf8 => text.extend_from_slice(bytes),
            Windows1252 => {
                let (decoded, _) = encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes);
                text.extend_from_slice(decoded.as_bytes());
            }
            Utf16 { big } => {
                let read = if big { u16::from_be_bytes } else { u16::from_le_bytes };
                let (units, _) = bytes.as_chunks();
                let parted = units.last().is_some_and(|unit| read(*unit) & 0xfc00 == 0xd800);
                let units = &units[..units.len() - usize::from(parted)];
                char::decode_utf16(units.iter().copied().map(read)).for_each(|one| push(one.ok()));
                return units.len() * 2;
            }
            Utf32 { big } => {
                let read = if big { u32::from_be_bytes } else { u32::from_le_bytes };
                let (units, _) = bytes.as_chunks();
                units.iter().for_each(|unit| push(char::from_u32(read(*unit))));
                return units.len() * 4;
            }
        }
        bytes.len()
    }
}

/// Whether a byte is a control character that text does not have. Logs have bells, backspaces and
/// escapes, and DOS ends a file with Ctrl-Z.
pub fn is_control(byte: u8) -> bool {
    matches!(byte, ..0x07 | 0x0e..0x1a | 0x1c..0x20)
}

struct Decoder {
    encoding: Encoding,
    content: Content,
    raw: Vec<u8>,
    text: Vec<u8>,
    given: usize,
    lines: LineCount,
}

impl Read for Decoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.text.len() {
            if (&mut self.content).take(STEP_BYTES as u64).read_to_end(&mut self.raw)? == 0 {
                if self.raw.is_empty() {
                    return Ok(0);
                }
                let bits = if matches!(self.encoding, Utf16 { .. }) { 16 } else { 32 };
                return Err(invalid(format!(
                    "it is in UTF-{bits} and ends in the middle of a character, on line {}, so it \
                     is cut short or damaged. Get a whole copy, or save it again as UTF-8.",
                    self.lines.line()
                )));
            }
            self.text.clear();
            self.given = 0;
            let used = self.encoding.append(&self.raw, &mut self.text);
            self.raw.drain(..used);
            self.lines.add(&self.text);
        }
        let count = (&self.text[self.given..]).read(buffer)?;
        self.given += count;
        Ok(count)
    }
}
