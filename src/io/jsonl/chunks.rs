//! Cuts files into runs of whole lines.

use std::io::{self, Read};
use std::sync::Arc;

use datafusion::common::Result;
use dj_sql_formats::Content;
use futures::{StreamExt, stream};

use crate::io::Place;
use crate::io::input_file::{InputFile, in_turn};
use crate::io::json::{Member, Scanner};
use crate::io::picks::{Picks, next_pick};
use crate::pool::{BATCH_BYTES, Flow, Piece, Pool};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A picked row that is further ahead is not read up to.
const FAR_BYTES: u64 = 2 * BATCH_BYTES as u64;

pub struct Chunk {
    /// The file's index in its table.
    pub file: usize,
    /// Where the chunk starts in the decompressed file.
    pub position: u64,
    pub first_line: u64,
    pub bytes: Vec<u8>,
    /// Where the next one starts.
    pub next: Place,
    /// Whether it comes from another format. Each line then starts with its place there.
    pub is_converted: bool,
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

/// The chunks of all the files from `start` on, in order. They are cut the same from any start.
/// With `picks`, some that have none of those rows are left out.
pub fn chunks(
    files: Arc<[InputFile]>,
    picks: Option<Arc<Picks>>,
    start: Place,
    pool: &Arc<Pool>,
) -> Flow<Chunk> {
    // Only one thread can unpack a file, so the next ones get as far ahead as the queue allows.
    let depth = if files.len() > 1 && files.iter().any(|it| it.compression.is_some()) {
        usize::MAX
    } else {
        2
    };
    let pieces = in_turn(files.clone(), picks.clone(), start.file).map(move |index| {
        let place =
            if index == start.file { Place { taken: 0, ..start } } else { Place::start_of(index) };
        let chunker = Chunker {
            file: files[index].clone(),
            picks: picks.clone(),
            place,
            content: None,
            carried: Vec::new(),
        };
        Ok(Box::new(chunker) as Piece<Chunk>)
    });
    pool.read_ahead(stream::iter(pieces).boxed(), depth)
}

struct Chunker {
    file: InputFile,
    picks: Option<Arc<Picks>>,
    /// Where the next chunk starts.
    place: Place,
    content: Option<(Content, bool)>,
    /// The start of a line whose end has not been read.
    carried: Vec<u8>,
}

impl Chunker {
    /// Moves towards the next row that is picked. False if none is left.
    fn skip(&mut self) -> io::Result<bool> {
        let Some(picked) = self.picks.as_ref().map(|picks| picks.of(&self.file.path)) else {
            return Ok(true);
        };
        // The positions of converted records are no offsets.
        if !self.file.is_lines()? {
            return Ok(true);
        }
        let Some((offset, line)) = next_pick(picked, self.place.offset) else { return Ok(false) };
        if self.file.compression.is_none() && offset - self.place.offset > FAR_BYTES {
            (self.place.offset, self.place.lines) = (offset, line.saturating_sub(1));
            (self.content, self.carried) = (None, Vec::new());
        }
        Ok(true)
    }

    fn read(&mut self) -> io::Result<Option<Chunk>> {
        if !self.skip()? {
            return Ok(None);
        }
        let Place { file, offset, lines, .. } = self.place;
        let (content, is_converted) = match &mut self.content {
            Some(content) => content,
            None => {
                let opened = self.content.insert(self.file.lines(offset)?);
                let rest_of_block = offset.next_multiple_of(BATCH_BYTES as u64) - offset;
                (&mut opened.0).take(rest_of_block).read_to_end(&mut self.carried)?;
                opened
            }
        };
        let left = self.file.blob.bytes.saturating_sub(offset) as usize;
        let expected = self.file.compression.map_or(left.min(BATCH_BYTES), |_| BATCH_BYTES);
        let mut bytes = Vec::with_capacity(self.carried.len() + expected);
        bytes.append(&mut self.carried);
        let end = read_to_line_end(content, &mut bytes, self.file.record_size(), lines + 1)?;
        if bytes.is_empty() {
            return Ok(None);
        }
        self.carried.extend(bytes.drain(end.unwrap_or(bytes.len())..));
        self.place.offset += bytes.len() as u64;
        self.place.lines += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        let (next, is_converted) =
            (end.map_or(Place::start_of(file + 1), |_| self.place), *is_converted);
        Ok(Some(Chunk { file, position: offset, first_line: lines + 1, bytes, next, is_converted }))
    }
}

impl Iterator for Chunker {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map_err(|error| self.file.error(error)).transpose()
    }
}

/// Appends at least one whole line to `bytes`, which start with the line that has this `number`.
/// Gives the end of the last whole one, unless the file has ended.
fn read_to_line_end(
    content: &mut dyn Read,
    bytes: &mut Vec<u8>,
    most_bytes: usize,
    number: u64,
) -> io::Result<Option<usize>> {
    loop {
        let start = bytes.len();
        let has_ended = content.take(BATCH_BYTES as u64).read_to_end(bytes)? < BATCH_BYTES;
        let end = memchr::memrchr(b'\n', &bytes[start..]).map(|end| start + end + 1);
        let first_end =
            || start + memchr::memchr(b'\n', &bytes[start..]).unwrap_or(bytes.len() - start);
        if bytes.len() > most_bytes && first_end() > most_bytes {
            let message = format!("line {number} is too long.");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        } else if has_ended || end.is_some() {
            return Ok(end.filter(|_| !has_ended));
        }
    }
}
