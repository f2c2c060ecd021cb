//! Sorts records of any size in bounded memory. Those with equal keys keep their order.
//!
//! DataFusion's sort holds everything unless there is a memory limit, and under one it merges a
//! fixed number of rows from each run, which fails when the rows are documents.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use dj_sql_dedup::{Scratch, TempFile};

/// How much of a run is read or written at once.
const BLOCK: usize = 64 << 10;
const MOST_RUNS: usize = 256;

/// A key and a value.
pub type Record = (Vec<u8>, Vec<u8>);
pub type Records = Box<dyn Iterator<Item = io::Result<Record>> + Send>;

/// Takes records in any order.
pub struct Sorter {
    scratch: Scratch,
    memory: usize,
    /// Only the first this many records are wanted.
    limit: usize,
    bytes: Vec<u8>,
    /// For each record that is held: where it starts, where its key ends, and where it ends.
    held: Vec<[usize; 3]>,
    runs: Runs,
}

impl Sorter {
    /// One that holds about `memory` bytes.
    pub fn new(scratch: &Scratch, memory: usize) -> Self {
        let (bytes, held, runs) = (Vec::new(), Vec::new(), Runs::new(scratch));
        Self { scratch: scratch.clone(), memory, limit: usize::MAX, bytes, held, runs }
    }

    /// The same, but it may forget all records after the first `limit`.
    pub fn limited(self, limit: u64) -> Self {
        Self { limit: usize::try_from(limit).unwrap_or(usize::MAX), ..self }
    }

    /// Adds a record.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.scratch.proceed()?;
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        self.held.push([start, start + key.len(), self.bytes.len()]);
        if self.bytes.len() + size_of_val(&self.held[..]) >= self.memory {
            self.spill()
        } else {
            Ok(())
        }
    }

    fn sort(&mut self) {
        let bytes = &self.bytes;
        // Empty records share a start, but those are all alike.
        self.held.sort_unstable_by_key(|&[start, middle, end]| (&bytes[start..middle], start, end));
        self.held.truncate(self.limit);
    }

    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let bytes = &self.bytes;
        let held = self.held.drain(..);
        self.runs.add(
            held.map(|[start, middle, end]| Ok((&bytes[start..middle], &bytes[middle..end]))),
        )?;
        self.bytes.clear();
        Ok(())
    }

    /// The records, by their keys.
    pub fn finish(mut self) -> io::Result<Records> {
        if self.runs.ranges.is_empty() {
            self.sort();
            let Self { bytes, held, .. } = self;
            return Ok(Box::new(held.into_iter().map(move |[start, middle, end]| {
                Ok((bytes[start..middle].to_vec(), bytes[middle..end].to_vec()))
            })));
        }
        self.spill()?;
        let Self { scratch, memory, mut runs, bytes, held, .. } = self;
        drop((bytes, held));
        // A merge holds a block and a record of each run.
        let width = (memory / (BLOCK + runs.largest)).clamp(2, MOST_RUNS);
        while runs.ranges.len() > width {
            let mut longer = Runs::new(&scratch);
            for ranges in runs.ranges.chunks(width) {
                longer.add(runs.merge(ranges)?.map(|record| scratch.proceed().and(record)))?;
            }
            runs = longer;
        }
        runs.merge(&runs.ranges)
    }
}

/// Sorted runs, one after another in a file. A record is two lengths, its key and its value.
struct Runs {
    file: Arc<TempFile>,
    ranges: Vec<Range<u64>>,
    /// The bytes of the largest record.
    largest: usize,
}

impl Runs {
    fn new(scratch: &Scratch) -> Self {
        Self { file: Arc::new(scratch.file()), ranges: Vec::new(), largest: 0 }
    }

    fn add<B: AsRef<[u8]>>(
        &mut self,
        records: impl Iterator<Item = io::Result<(B, B)>>,
    ) -> io::Result<()> {
        let start = self.ranges.last().map_or(0, |last| last.end);
        let (mut end, mut block, mut records) = (start, Vec::new(), records.peekable());
        while let Some((key, value)) = records.next().transpose()? {
            let parts = [key.as_ref(), value.as_ref()];
            self.largest = self.largest.max(parts[0].len() + parts[1].len());
            block.extend(parts.iter().flat_map(|part| part.len().to_ne_bytes()));
            parts.iter().for_each(|part| block.extend_from_slice(part));
            if block.len() >= BLOCK || records.peek().is_none() {
                self.file.write(end, &block)?;
                end += block.len() as u64;
                block.clear();
            }
        }
        self.ranges.push(start..end);
        Ok(())
    }

    fn merge(&self, ranges: &[Range<u64>]) -> io::Result<Records> {
        let open = |range: &Range<u64>| {
            BufReader::with_capacity(BLOCK, Run { file: self.file.clone(), left: range.clone() })
        };
        let mut merge = Merge { runs: ranges.iter().map(open).collect(), heads: BinaryHeap::new() };
        (0..ranges.len()).try_for_each(|run| merge.advance(run))?;
        Ok(Box::new(merge))
    }
}

struct Run {
    file: Arc<TempFile>,
    left: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.left.end - self.left.start).min(buffer.len() as u64) as usize;
        self.file.read(self.left.start, &mut buffer[..count])?;
        self.left.start += count as u64;
        Ok(count)
    }
}

/// A run's next key, the run, and the value. An earlier run wins a tie.
type Head = Reverse<(Vec<u8>, usize, Vec<u8>)>;

struct Merge {
    runs: Vec<BufReader<Run>>,
    heads: BinaryHeap<Head>,
}

impl Merge {
    fn advance(&mut self, index: usize) -> io::Result<()> {
        let run = &mut self.runs[index];
        if run.buffer().is_empty() && run.get_ref().left.is_empty() {
            return Ok(());
        }
        let mut lengths = [[0; size_of::<usize>()]; 2];
        run.read_exact(lengths.as_flattened_mut())?;
        let [mut key, mut value] = lengths.map(|length| vec![0; usize::from_ne_bytes(length)]);
        run.read_exact(&mut key)?;
        run.read_exact(&mut value)?;
        self.heads.push(Reverse((key, index, value)));
        Ok(())
    }
}

impl Iterator for Merge {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let Reverse((key, run, value)) = self.heads.pop()?;
        Some(self.advance(run).map(|()| (key, value)))
    }
}
