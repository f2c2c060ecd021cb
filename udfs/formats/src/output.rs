//! The numbered lines that every conversion writes.

use std::io::{self, Read, Write};

use crate::Content;
use crate::input::{Input, is_utf8};

const BATCH_BYTES: usize = 64 << 10;
pub const NOT_UTF8: &str = "it has bytes that are not valid in the file's encoding";

/// One format's way to find records.
pub trait Records: Send + 'static {
    /// Moves on, writing at most one record. False when there are no more.
    fn step(&mut self, input: &mut Input, output: &mut Output) -> io::Result<bool>;
}

#[derive(Default)]
pub struct Output {
    bytes: Vec<u8>,
    index: u64,
}

impl Output {
    /// Adds the object that `write` appends, or a bad record if that is not UTF-8.
    pub fn record(&mut self, line: u64, write: impl FnOnce(&mut Vec<u8>)) {
        write_number(line, &mut self.bytes);
        write_number(self.index, &mut self.bytes);
        let start = self.bytes.len();
        write(&mut self.bytes);
        if !is_utf8(&self.bytes[start..]) {
            self.bytes.truncate(start);
            self.bytes.push(b'!');
            self.bytes.extend(NOT_UTF8.as_bytes());
        }
        self.bytes.push(b'\n');
        self.index += 1;
    }

    pub fn reject(&mut self, line: u64, reason: &str) {
        self.record(line, |bytes| bytes.extend(b"!".iter().chain(reason.as_bytes())));
    }
}

/// Appends a number and a space. `write!` takes as long as all the rest of a short row.
fn write_number(mut number: u64, bytes: &mut Vec<u8>) {
    let mut digits = [b' '; 21];
    let count = number.checked_ilog10().unwrap_or(0) as usize + 1;
    for digit in digits[..count].iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    bytes.extend_from_slice(&digits[..=count]);
}

pub struct Converted<R> {
    input: Input,
    records: R,
    output: Output,
    given: usize,
    state: State,
}

enum State {
    Reading,
    Ended,
    /// Stays, so that a caller who reads on never sees a clean end.
    Failed(io::Error),
}

impl<R: Records> Converted<R> {
    pub fn boxed(input: Input, records: R) -> Content {
        let output = Output::default();
        Box::new(Self { input, records, output, given: 0, state: State::Reading })
    }

    fn refill(&mut self) {
        self.output.bytes.clear();
        self.given = 0;
        while matches!(self.state, State::Reading) && self.output.bytes.len() < BATCH_BYTES {
            match self.records.step(&mut self.input, &mut self.output) {
                Ok(true) => {}
                Ok(false) => self.state = State::Ended,
                Err(error) => self.state = State::Failed(error),
            }
        }
    }
}

impl<R: Records> Read for Converted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.given == self.output.bytes.len() {
            self.refill();
        }
        if let (State::Failed(error), []) = (&mut self.state, &self.output.bytes[..]) {
            let copy = io::Error::new(error.kind(), error.to_string());
            return Err(std::mem::replace(error, copy));
        }
        let count = (&self.output.bytes[self.given..]).read(buffer)?;
        self.given += count;
        Ok(count)
    }
}

/// The index of the first byte that cannot stand for itself in a JSON string.
#[inline]
pub fn find_special(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    // A borrow can mark a byte wrongly only after one that is marked rightly.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES * 0x80);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let marks = below(word, 0x20) | equal(word, b'"') | equal(word, b'\\');
        if marks != 0 {
            return Some(index * 8 + marks.trailing_zeros() as usize / 8);
        }
    }
    let at = rest.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\'))?;
    Some(words.len() * 8 + at)
}

/// Appends a JSON string. With `doubled`, two quotes in `text` stand for one.
pub fn write_string(mut text: &[u8], doubled: bool, bytes: &mut Vec<u8>) {
    bytes.push(b'"');
    while let Some(at) = find_special(text) {
        bytes.extend_from_slice(&text[..at]);
        match text[at] {
            b'\n' => bytes.extend_from_slice(b"\\n"),
            b'\r' => bytes.extend_from_slice(b"\\r"),
            b'\t' => bytes.extend_from_slice(b"\\t"),
            byte @ (b'"' | b'\\') => bytes.extend_from_slice(&[b'\\', byte]),
            byte => drop(write!(bytes, "\\u{byte:04x}")),
        }
        text = &text[at + 1 + usize::from(doubled && text[at] == b'"')..];
    }
    bytes.extend_from_slice(text);
    bytes.push(b'"');
}
