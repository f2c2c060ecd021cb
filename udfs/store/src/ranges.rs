//! Reads several parts of an object side by side.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::background::Pending;
use crate::blocks::BLOCK;
use crate::lock;
use crate::object::Object;
use crate::reader::{LARGEST_REQUEST, Reader};

/// How much is fetched before it is asked for. Each chunk in use may hold two pieces besides.
const BUDGET: u64 = 32 << 20;
/// Fetching this many bytes for nothing is cheaper than another request.
const GAP: u64 = 64 << 10;

/// Far more than any row group has. The size that bounds them is only the server's word.
const MOST_PIECES: usize = 1 << 18;

/// Random access to an object, which is fast inside the ranges that it was made for.
#[derive(Clone)]
pub struct Ranges {
    object: Object,
    plan: Arc<Mutex<Plan>>,
}

struct Plan {
    /// The ranges, sorted and apart.
    chunks: Vec<Chunk>,
    /// Sorted and apart.
    pieces: Vec<Piece>,
    /// The pieces that the budget has not reached, the one likely to be needed first at the end.
    queue: Vec<usize>,
    held: u64,
}

struct Chunk {
    range: Range<u64>,
    /// The pieces that reading has not left behind.
    pieces: Range<usize>,
}

/// One request: a part of a large chunk, or several small ones.
struct Piece {
    range: Range<u64>,
    /// How many chunks still need it.
    users: usize,
    request: Option<Arc<Pending>>,
}

impl Ranges {
    pub(crate) fn new(object: Object, mut ranges: Vec<Range<u64>>) -> Self {
        // Its only block has been fetched for the footer.
        if object.size() <= BLOCK {
            ranges.clear();
        }
        let mut plan = Plan::new(ranges, object.size());
        plan.fill(&object);
        Self { object, plan: Arc::new(Mutex::new(plan)) }
    }

    /// Exactly `length` bytes, or `UnexpectedEof` if the object ends before them.
    pub fn read(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let end = offset.checked_add(length as u64).filter(|end| *end <= self.object.size());
        let end = end.ok_or_else(|| {
            io::Error::new(ErrorKind::UnexpectedEof, "a read goes past the end of the file")
        })?;
        if length == 0 {
            return Ok(Bytes::new());
        }
        let is_planned = lock(&self.plan).chunk_at(offset).is_some();
        let bytes = if !is_planned && length as u64 > BLOCK {
            gather(
                Self::new(self.object.clone(), Vec::from_iter(Some(offset..end))),
                offset,
                length,
            )?
        } else {
            gather(self.clone(), offset, length)?
        };
        lock(&self.plan).finish(offset, end);
        Ok(bytes)
    }

    /// Reads from `offset` to the end of the object.
    pub fn reader(&self, offset: u64) -> Box<dyn Read + Send> {
        let ranges = self.clone();
        Box::new(Reader::new(offset..self.object.size(), move |offset| ranges.next(offset)))
    }

    /// At least one byte from `offset`, which is inside the object.
    fn next(&self, offset: u64) -> io::Result<Bytes> {
        let request = lock(&self.plan).request(&self.object, offset);
        match request {
            Some((start, request)) => Ok(request.wait()?.slice((offset - start) as usize..)),
            None => self.object.rest_of_block(offset),
        }
    }
}

fn gather(ranges: Ranges, offset: u64, length: usize) -> io::Result<Bytes> {
    let first = ranges.next(offset)?;
    if first.len() >= length {
        return Ok(first.slice(..length));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length)?;
    bytes.extend_from_slice(&first);
    while bytes.len() < length {
        let more = ranges.next(offset + bytes.len() as u64)?;
        bytes.extend_from_slice(&more[..more.len().min(length - bytes.len())]);
    }
    Ok(bytes.into())
}

impl Plan {
    fn new(mut ranges: Vec<Range<u64>>, size: u64) -> Self {
        ranges.sort_by_key(|range| range.start);
        let large = ranges.iter().filter(|it| it.end.saturating_sub(it.start) > 2 * BLOCK).count();
        let most = (BUDGET / 2 / large.max(1) as u64).clamp(BLOCK, LARGEST_REQUEST);
        let (mut chunks, mut pieces) = (Vec::<Chunk>::new(), Vec::<Piece>::new());
        let mut queue = Vec::new();
        for range in ranges {
            // They come from a footer, which may be damaged.
            let start = range.start.max(chunks.last().map_or(0, |last| last.range.end));
            let end = range.end.min(size);
            let mut first = pieces.len();
            match pieces.last_mut() {
                _ if start >= end => continue,
                Some(last) if start - last.range.end <= GAP && end - last.range.start <= most => {
                    last.range.end = end;
                    last.users += 1;
                    first -= 1;
                }
                _ => {
                    for from in (start..end).step_by(most as usize).take(MOST_PIECES - first) {
                        // The columns of a row group are read at about the same relative pace.
                        queue.push(((from - start) as f64 / (end - start) as f64, pieces.len()));
                        let range = from..end.min(from.saturating_add(most));
                        pieces.push(Piece { range, users: 1, request: None });
                    }
                }
            }
            chunks.push(Chunk { range: start..end, pieces: first..pieces.len() });
        }
        queue.sort_by(|one, other| one.0.total_cmp(&other.0));
        let queue = queue.into_iter().rev().map(|(_, piece)| piece).collect();
        Self { chunks, pieces, queue, held: 0 }
    }

    fn chunk_at(&self, offset: u64) -> Option<usize> {
        let index = self.chunks.partition_point(|chunk| chunk.range.end <= offset);
        self.chunks.get(index).filter(|chunk| chunk.range.contains(&offset)).map(|_| index)
    }

    /// The piece with `offset` and where it starts, unless there is none or it has been let go.
    fn request(&mut self, object: &Object, offset: u64) -> Option<(u64, Arc<Pending>)> {
        let chunk = self.chunk_at(offset)?;
        self.leave(chunk, offset);
        let mut pieces = self.chunks[chunk].pieces.clone();
        let current = pieces.next().filter(|it| self.pieces[*it].range.contains(&offset))?;
        let request = self.start(object, current);
        if let Some(following) = pieces.next() {
            self.start(object, following);
        }
        self.fill(object);
        Some((self.pieces[current].range.start, request))
    }

    /// Notes a read, which is the last of its chunk if they end together.
    fn finish(&mut self, offset: u64, end: u64) {
        if let Some(chunk) = self.chunk_at(offset).filter(|it| self.chunks[*it].range.end == end) {
            self.leave(chunk, u64::MAX);
        }
    }

    /// Lets go of the chunk's pieces that end by `offset`.
    fn leave(&mut self, chunk: usize, offset: u64) {
        let remaining = &mut self.chunks[chunk].pieces;
        let pieces = self.pieces[remaining.clone()].iter_mut();
        for piece in pieces.take_while(|piece| piece.range.end <= offset) {
            remaining.start += 1;
            piece.users -= 1;
            if piece.users == 0 && piece.request.take().is_some() {
                self.held -= piece.length();
            }
        }
    }

    fn start(&mut self, object: &Object, index: usize) -> Arc<Pending> {
        let piece = &mut self.pieces[index];
        if piece.request.is_none() {
            self.held += piece.length();
        }
        piece.request.get_or_insert_with(|| Arc::new(object.fetch(piece.range.clone()))).clone()
    }

    fn fill(&mut self, object: &Object) {
        while self.held < BUDGET
            && let Some(index) = self.queue.pop()
        {
            if self.pieces[index].users > 0 {
                self.start(object, index);
            }
        }
    }
}

impl Piece {
    fn length(&self) -> u64 {
        self.range.end - self.range.start
    }
}
