//! Cuts files into runs of whole lines.

use std::io::{self, Read};
use std::sync::Arc;

use datafusion::common::Result;
use dj_sql_formats::Content;
use futures::{StreamExt, stream};

use crate::io::input_file::InputFile;
use crate::io::json::{Member, Scanner};
use crate::io::read_error;
use crate::pool::{BATCH_BYTES, Flow, Piece, Pool};

const MAX_LINE_BYTES: usize = 1 << 30;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Chunk {
    /// The file's index in its table.
    pub file: usize,
    /// Where the chunk starts in the decompressed file.
    pub position: u64,
    pub first_line: u64,
    pub bytes: Vec<u8>,
    /// Whether it comes from another format. Each line then starts with its place there.
    is_converted: bool,
}

/// A line that is not blank, without the white space around it.
pub struct Line<'a> {
    /// Where the line starts in the decompressed file or, if that is converted, its record's index.
    pub position: u64,
    pub number: u64,
    /// Where `bytes` starts in the chunk.
    pub start: usize,
    pub bytes: &'a [u8],
    /// Whether `bytes` is not the record, but says why that could not be converted.
    is_reason: bool,
}

impl Chunk {
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let ends = memchr::memchr_iter(b'\n', &self.bytes).chain([self.bytes.len()]);
        let mut next = 0;
        ends.zip(self.first_line..).filter_map(move |(end, number)| {
            let first = std::mem::replace(&mut next, end + 1);
            let line = &self.bytes[first..end];
            if self.is_converted {
                let mut parts = line.splitn(3, |byte| *byte == b' ');
                let mut count = || str::from_utf8(parts.next()?).ok()?.parse().ok();
                let (number, position, rest) = (count()?, count()?, parts.next()?);
                let bytes = rest.strip_prefix(b"!").unwrap_or(rest);
                let (start, is_reason) = (end - bytes.len(), bytes.len() < rest.len());
                return Some(Line { position, number, start, bytes, is_reason });
            }
            // Not only on the first line: files that start with one get concatenated.
            let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii_start();
            let (start, bytes) = (end - line.len(), line.trim_ascii_end());
            let position = self.position + first as u64;
            (!bytes.is_empty()).then_some(Line { position, number, start, bytes, is_reason: false })
        })
    }
}

impl<'a> Line<'a> {
    /// Fills `members`, and gives the offsets in the line of any lone surrogate escapes.
    pub fn parse(&self, members: &mut Vec<Member<'a>>) -> Result<Vec<usize>, String> {
        if self.is_reason {
            return Err(String::from_utf8_lossy(self.bytes).into_owned());
        }
        let text = simdutf8::compat::from_utf8(self.bytes).map_err(|error| {
            format!("invalid UTF-8 at byte {} of the line", error.valid_up_to())
        })?;
        let mut scanner = Scanner::new(text);
        scanner.members(members).map_err(|error| error.to_string())?;
        Ok(scanner.lone_surrogates)
    }
}

/// The chunks of all the files, in order.
pub fn chunks(files: Arc<[InputFile]>, pool: &Arc<Pool>) -> Flow<Chunk> {
    let pieces = (0..files.len()).map(move |index| {
        let file = files[index].clone();
        let chunker =
            Chunker { file, index, content: None, carried: Vec::new(), position: 0, line: 1 };
        Ok(Box::new(chunker) as Piece<Chunk>)
    });
    pool.read_ahead(stream::iter(pieces).boxed(), 2)
}

struct Chunker {
    file: InputFile,
    index: usize,
    content: Option<(Content, bool)>,
    /// The start of a line whose end has not been read.
    carried: Vec<u8>,
    position: u64,
    line: u64,
}

impl Chunker {
    fn read(&mut self) -> Result<Option<Chunk>> {
        let failed = |error| read_error(&self.file.path, error);
        let (content, is_converted) = match &mut self.content {
            Some(content) => content,
            None => self.content.insert(self.file.lines().map_err(failed)?),
        };
        let left = self.file.bytes.saturating_sub(self.position) as usize;
        let expected = if self.file.is_compressed() { BATCH_BYTES } else { left.min(BATCH_BYTES) };
        let mut bytes = Vec::with_capacity(self.carried.len() + expected);
        bytes.append(&mut self.carried);
        let end = read_to_line_end(content, &mut bytes).map_err(failed)?;
        if bytes.is_empty() {
            return Ok(None);
        }
        self.carried.extend(bytes.drain(end..));
        let (position, first_line) = (self.position, self.line);
        self.position += bytes.len() as u64;
        self.line += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        Ok(Some(Chunk {
            file: self.index,
            position,
            first_line,
            bytes,
            is_converted: *is_converted,
        }))
    }
}

impl Iterator for Chunker {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// Appends at least one whole line to `bytes`, and gives the end of the last whole one.
fn read_to_line_end(content: &mut dyn Read, bytes: &mut Vec<u8>) -> io::Result<usize> {
    loop {
        let start = bytes.len();
        if content.take(BATCH_BYTES as u64).read_to_end(bytes)? < BATCH_BYTES {
            return Ok(bytes.len());
        }
        if let Some(end) = memchr::memrchr(b'\n', &bytes[start..]) {
            return Ok(start + end + 1);
        }
        if bytes.len() > MAX_LINE_BYTES {
            return Err(io::Error::other("it has a line of more than 1 GiB"));
        }
    }
}
