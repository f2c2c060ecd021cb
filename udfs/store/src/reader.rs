//! Reads an object in order.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};

use crate::background::Pending;
use crate::blocks::BLOCK;
use crate::object::Object;

pub(crate) const LARGEST_REQUEST: u64 = 4 << 20;
/// With the piece that is being read, 32 MiB.
const MOST_AHEAD: usize = 7;

/// Joins the pieces that `next` gives, each for the offset at which the last one ended.
pub(crate) struct Reader<F> {
    unfetched: Range<u64>,
    piece: Bytes,
    next: F,
}

impl<F: FnMut(u64) -> io::Result<Bytes>> Reader<F> {
    pub fn new(range: Range<u64>, next: F) -> Self {
        Self { unfetched: range, piece: Bytes::new(), next }
    }
}

impl<F: FnMut(u64) -> io::Result<Bytes>> Read for Reader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() && !self.unfetched.is_empty() && !buffer.is_empty() {
            self.piece = (self.next)(self.unfetched.start)?;
            self.unfetched.start += self.piece.len() as u64;
        }
        let length = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

/// Requests that grow in size and number, so that a glance at a file's start stays cheap.
pub(crate) struct Ahead {
    object: Object,
    requests: VecDeque<Pending>,
    /// Where the last request ends.
    end: u64,
    request_size: u64,
    depth: usize,
}

impl Ahead {
    pub fn new(object: Object) -> Self {
        Self { object, requests: VecDeque::new(), end: 0, request_size: BLOCK, depth: 0 }
    }

    pub fn next(&mut self, offset: u64) -> io::Result<Bytes> {
        if self.requests.is_empty() {
            self.end = offset;
        }
        while self.requests.len() < self.depth && self.end < self.object.size() {
            self.request_size = LARGEST_REQUEST.min(self.request_size * 2);
            let start = self.end;
            self.end = self.object.size().min(start.saturating_add(self.request_size));
            self.requests.push_back(self.object.fetch(start..self.end));
        }
        self.depth = (self.depth + 2).min(MOST_AHEAD + 1);
        match self.requests.pop_front() {
            // After a failure the others are for the wrong offsets.
            Some(request) => request.wait().inspect_err(|_| self.requests.clear()),
            None => self.object.rest_of_block(offset),
        }
    }
}
