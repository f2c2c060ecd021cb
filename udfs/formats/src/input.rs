//! A window on a file that grows to hold one record, and knows its line.

use std::io::{self, Cursor, Read};

use crate::encoding::Encoding;
use crate::{Content, Open};

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const HEAD_BYTES: usize = 64 << 10;
// Tests take small steps, so that their short records cross the window's end too.
const STEP_BYTES: usize = if cfg!(any(test, fuzzing)) { 5 } else { 256 << 10 };

/// The start of a file.
pub struct Head {
    pub bytes: Vec<u8>,
    /// Whether the file ends here.
    pub whole: bool,
    pub encoding: Encoding,
    /// `bytes` as UTF-8, not validated, and without a byte-order mark.
    pub text: Vec<u8>,
    /// The most that one of the file's records may have.
    pub most_bytes: usize,
}

impl Head {
    pub fn read(content: Content, most_bytes: usize) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(HEAD_BYTES);
        let whole = content.take(HEAD_BYTES as u64).read_to_end(&mut bytes)? < HEAD_BYTES;
        let encoding = Encoding::detect(&bytes);
        let mut text = encoding.decode_start(&bytes);
        if text.starts_with(BYTE_ORDER_MARK) {
            text.drain(..BYTE_ORDER_MARK.len());
        }
        Ok(Self { bytes, whole, encoding, text, most_bytes })
    }

    /// The file from its start. A short one is not opened again.
    pub fn reopen(&self, open: Open) -> io::Result<Content> {
        if self.whole { Ok(Box::new(Cursor::new(self.bytes.clone()))) } else { open() }
    }
}

pub struct Input {
    content: Content,
    bytes: Vec<u8>,
    at: usize,
    started: bool,
    /// Whether the file ends where the window does.
    pub ended: bool,
    lines: LineCount,
    most_bytes: usize,
}

impl Input {
    pub fn new(content: Content, most_bytes: usize) -> Self {
        let lines = LineCount::default();
        Self { content, bytes: Vec::new(), at: 0, started: false, ended: false, lines, most_bytes }
    }

    pub fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    /// The line on which `rest` starts.
    pub fn line(&self) -> u64 {
        self.lines.line()
    }

    /// The line of a byte of `rest`.
    pub fn line_at(&self, offset: usize) -> u64 {
        let mut lines = self.lines;
        lines.add(&self.rest()[..offset]);
        lines.line()
    }

    pub fn advance(&mut self, count: usize) {
        self.lines.add(&self.bytes[self.at..][..count]);
        self.at += count;
    }

    /// Lengthens `rest`, or sets `ended`. It doubles, so that a caller who scans an unfinished
    /// record again each time still takes linear time.
    pub fn extend(&mut self) -> io::Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.at));
        let held = self.bytes.len();
        if held > self.most_bytes {
            let message = format!(
                "the record that starts on line {} is too long. Split it, or close the \
                 quote or bracket that it leaves open.",
                self.line()
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        let wanted = held.max(STEP_BYTES).min(self.most_bytes + 1 - held);
        self.bytes.reserve_exact(wanted);
        self.ended = (&mut self.content).take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;
        if !std::mem::replace(&mut self.started, true) && self.bytes.starts_with(BYTE_ORDER_MARK) {
            self.at = BYTE_ORDER_MARK.len();
        }
        Ok(())
    }
}

/// Counts lines that end in LF, CRLF or CR, over pieces that may part a CRLF.
#[derive(Default, Clone, Copy)]
pub struct LineCount {
    ends: u64,
    last: u8,
}

impl LineCount {
    pub fn add(&mut self, bytes: &[u8]) {
        let [first, others @ ..] = bytes else { return };
        let is_end = |before: u8, byte: u8| (byte == b'\r') | ((byte == b'\n') & (before != b'\r'));
        self.ends += u64::from(is_end(self.last, *first));
        // Sums that fit in a byte are vectorised.
        for (before, block) in bytes.chunks(128).zip(others.chunks(128)) {
            let ends = before.iter().zip(block).map(|(a, b)| u8::from(is_end(*a, *b)));
            self.ends += u64::from(ends.sum::<u8>());
        }
        self.last = *others.last().unwrap_or(first);
    }

    pub fn line(&self) -> u64 {
        self.ends + 1
    }
}

pub fn find_line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', bytes)
}

pub fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok()
}
