//! Records in the order in which they were pushed.

use std::io;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::scratch::{Scratch, TempFile};

/// The most records that a scan reads at once.
const CHUNK: usize = 1 << 14;

pub struct List<const N: usize> {
    scratch: Scratch,
    capacity: usize,
    file: TempFile,
    /// The records in the file, which come before those that are held.
    filed: usize,
    held: Vec<[u64; N]>,
}

impl<const N: usize> List<N> {
    pub fn new(scratch: &Scratch, memory: usize) -> Self {
        let capacity = (memory / (N * 8)).max(2);
        Self { scratch: scratch.clone(), capacity, file: scratch.file(), filed: 0, held: vec![] }
    }

    pub fn len(&self) -> usize {
        self.filed + self.held.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All the records, if they are in memory.
    pub fn held(&self) -> Option<&[[u64; N]]> {
        (self.filed == 0).then_some(&self.held)
    }

    pub fn clear(&mut self) {
        self.filed = 0;
        self.held.clear();
    }

    #[inline]
    pub fn push(&mut self, record: [u64; N]) -> io::Result<()> {
        if self.held.len() == self.capacity {
            self.file.write((self.filed * N * 8) as u64, cast_slice(self.held.as_flattened()))?;
            self.filed += self.held.len();
            self.held.clear();
        }
        self.held.push(record);
        Ok(())
    }

    /// The range may reach past the end.
    pub fn read(&self, range: Range<usize>) -> io::Result<Vec<[u64; N]>> {
        let (start, end) = (range.start.min(self.len()), range.end.min(self.len()));
        let mut records = vec![[0; N]; end.min(self.filed).saturating_sub(start)];
        if !records.is_empty() {
            self.file.read((start * N * 8) as u64, cast_slice_mut(records.as_flattened_mut()))?;
        }
        records
            .extend(&self.held[start.saturating_sub(self.filed)..end.saturating_sub(self.filed)]);
        Ok(records)
    }

    /// The range may reach past the end.
    pub fn scan(
        &self,
        range: Range<usize>,
        mut visit: impl FnMut([u64; N]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (end, step) = (range.end.min(self.len()), self.capacity.min(CHUNK));
        for start in (range.start..end).step_by(step) {
            self.scratch.proceed()?;
            self.read(start..end.min(start + step))?.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    pub fn for_each(&self, visit: impl FnMut([u64; N]) -> io::Result<()>) -> io::Result<()> {
        self.scan(0..self.len(), visit)
    }
}
