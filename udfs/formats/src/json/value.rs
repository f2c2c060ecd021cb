//! Finds the end of a JSON value, and copies it without white space.

use crate::output::find_special;

/// Why a value's end was not found.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    Unfinished,
    /// From this offset on, nobody can say where records start and end.
    Lost(usize, &'static str),
}

#[derive(Default)]
pub struct Compactor {
    /// The value. After a stop, it is there at least as far as `list`.
    pub bytes: Vec<u8>,
    /// The closing brackets that are awaited.
    open: Vec<u8>,
    /// Where in `bytes` the first member that is an array of objects has its `[`.
    pub list: Option<usize>,
}

/// Whether a byte can be part of a number or a word.
fn is_bare(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && !matches!(byte, b'"' | b',' | b':' | b'[' | b']' | b'{' | b'}')
}

impl Compactor {
    /// Reads the value that `text` starts with, and gives its length.
    pub fn read(&mut self, text: &[u8]) -> Result<usize, Stop> {
        self.bytes.clear();
        self.open.clear();
        self.list = None;
        // A word straight after a string means a quote that is not escaped. What seems to be a
        // string from then on may be the syntax between two, and hide the end of the record.
        let mut stray_quote = false;
        let (mut at, mut copied, mut before) = (0, 0, b',');
        loop {
            let start = at;
            let byte = *text.get(at).ok_or(Stop::Unfinished)?;
            let lost = |problem| Err(Stop::Lost(start, problem));
            at += 1;
            match byte {
                b'"' => {
                    at = string_end(text, at)?;
                    stray_quote |= before == b'"';
                    if stray_quote && text[start..at].contains(&b'}') {
                        return lost("a quote in a string is not escaped");
                    }
                }
                b'{' if self.open.last() == Some(&b'}') && before != b':' => {
                    return lost("an object starts before the last one is closed");
                }
                b'{' => {
                    if before == b'[' && self.list.is_none() && self.open == b"}]" {
                        self.bytes.extend_from_slice(&text[copied..start]);
                        copied = start;
                        self.list = Some(self.bytes.len() - 1);
                    }
                    self.open.push(b'}');
                }
                b'[' => self.open.push(b']'),
                b'}' | b']' if self.open.pop() != Some(byte) => {
                    return lost("a closing bracket matches no opening one");
                }
                b':' if self.open.is_empty() => return lost("a colon is outside any object"),
                b'}' | b']' | b',' | b':' => {}
                _ if byte.is_ascii_whitespace() => {
                    at = text.len() - text[at..].trim_ascii_start().len();
                    self.bytes.extend_from_slice(&text[copied..start]);
                    copied = at;
                    continue;
                }
                _ => {
                    let length = text[at..].iter().position(|byte| !is_bare(*byte));
                    at += length.ok_or(Stop::Unfinished)?;
                    stray_quote |= before == b'"';
                    // `1 2` must stay invalid, and not become 12.
                    if is_bare(before) {
                        self.bytes.push(b' ');
                    }
                }
            }
            before = text[at - 1];
            if self.open.is_empty() {
                self.bytes.extend_from_slice(&text[copied..at]);
                return Ok(at);
            }
        }
    }
}

/// The offset after the quote that closes a string.
fn string_end(text: &[u8], mut at: usize) -> Result<usize, Stop> {
    loop {
        at += find_special(&text[at..]).ok_or(Stop::Unfinished)?;
        match text[at..] {
            [b'"', ..] => return Ok(at + 1),
            [b'\\', b'"' | b'\\', ..] => at += 2,
            [b'\n' | b'\r', ..] => {
                return Err(Stop::Lost(at, "a string is not closed on its line"));
            }
            _ => at += 1,
        }
    }
}
