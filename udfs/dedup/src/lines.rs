//! Finds the lines that are in too many rows.

use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{PoisonError, RwLock};

use crate::spill::{Buckets, List, Scratch, Workspace};
use crate::{key, misuse};

/// Counts the rows that have each line.
pub struct LineCounter {
    scratch: Scratch,
    threshold: u64,
    /// A key and the line's index in its row. None once it is finished.
    lines: RwLock<Option<Buckets<3>>>,
    end: AtomicU64,
}

impl LineCounter {
    /// A line that is in more rows than `threshold` is removed from all of them.
    pub fn new(threshold: u64, workspace: Workspace) -> Self {
        let scratch = Scratch::new(workspace);
        let lines = Some(Buckets::up_to(&scratch, scratch.memory() / 8 * 3, u64::MAX)).into();
        Self { scratch, threshold, lines, end: 0.into() }
    }

    /// Adds the rows from `first_row` on, each once. Several threads may do so, in any order.
    ///
    /// A signature has 16 bytes for each line: its hash, or zeros if it always stays.
    pub fn add<'a>(
        &self,
        first_row: u64,
        signatures: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> io::Result<()> {
        let lines = self.lines.read().unwrap_or_else(PoisonError::into_inner);
        let end = add_keys(lines.as_ref().ok_or_else(finished)?, first_row, signatures)?;
        self.end.fetch_max(end, Relaxed);
        Ok(())
    }

    /// Decides, once.
    pub fn finish(&self) -> io::Result<Removals> {
        let lines = self.lines.write().unwrap_or_else(PoisonError::into_inner).take();
        let (lines, rows) = (lines.ok_or_else(finished)?, self.end.load(Relaxed));
        Removals::new(&self.scratch, common_places(&self.scratch, self.threshold, lines, rows)?)
    }
}

/// Adds each line's key and its index in its row. Returns the end of the rows.
pub fn add_keys<'a>(
    lines: &Buckets<3>,
    first_row: u64,
    signatures: impl Iterator<Item = Option<&'a [u8]>>,
) -> io::Result<u64> {
    let mut row = first_row;
    lines.feed(|out| {
        for signature in signatures {
            let next = key::end_of_rows(row, 1)?;
            let (hashes, rest) = signature.unwrap_or_default().as_chunks::<16>();
            if !rest.is_empty() || u32::try_from(hashes.len()).is_err() {
                return Err(misuse("A signature is not 16 bytes for each of under 2^32 lines."));
            }
            for (hash, index) in hashes.iter().zip(0..).filter(|(hash, _)| **hash != [0; 16]) {
                let [high, low] = key::new(hash, 0, row);
                out.push([high, low, index])?;
            }
            row = next;
        }
        Ok(())
    })?;
    Ok(row)
}

/// The row and index of each line that is in more than `threshold` of the `rows`.
pub fn common_places(
    scratch: &Scratch,
    threshold: u64,
    lines: Buckets<3>,
    rows: u64,
) -> io::Result<Buckets<2>> {
    let places = Buckets::up_to(scratch, scratch.memory() / 4, rows);
    let common = |bucket| find_common(scratch, threshold, &lines, bucket, &places);
    scratch.run(scratch.threads(), lines.count(), common)?;
    Ok(places)
}

fn find_common(
    scratch: &Scratch,
    threshold: u64,
    lines: &Buckets<3>,
    bucket: usize,
    out: &Buckets<2>,
) -> io::Result<()> {
    let memory = scratch.memory() / 4 / scratch.threads();
    // The places of the current line, until it is known to be common.
    let mut waiting = List::new(scratch, memory / 4);
    let (mut last, mut rows) = (None, 0);
    out.feed(|out| {
        lines.drain_sorted(bucket, memory, |[high, low, index]| {
            let (next, place) = ([high, low], [key::row([high, low]), index]);
            if last.map(key::hash) != Some(key::hash(next)) {
                waiting.clear();
                rows = 0;
            }
            rows += u64::from(last.replace(next) != Some(next));
            if rows <= threshold {
                return waiting.push(place);
            }
            if !waiting.is_empty() {
                waiting.for_each(|place| out.push(place))?;
                waiting.clear();
            }
            out.push(place)
        })
    })
}

fn finished() -> io::Error {
    misuse("The line counter is finished.")
}

/// The lines to remove. Several threads may read it at once.
pub struct Removals {
    sorted: List<2>,
}

impl Removals {
    pub(crate) fn new(scratch: &Scratch, places: Buckets<2>) -> io::Result<Self> {
        let mut sorted = List::new(scratch, scratch.memory() / 8);
        places.drain_all_sorted(scratch.memory() / 4, |place| sorted.push(place))?;
        Ok(Self { sorted })
    }

    /// Those in the rows, each as its row and its index there, in order.
    pub fn lines(&self, rows: Range<u64>) -> io::Result<Vec<(u64, u32)>> {
        let start = self.count_before(rows.start)?;
        let lines = self.sorted.read(start..self.count_before(rows.end)?.max(start))?;
        Ok(lines.into_iter().map(|[row, index]| (row, index as u32)).collect())
    }

    fn count_before(&self, row: u64) -> io::Result<usize> {
        let (mut low, mut high) = (0, self.sorted.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.sorted.read(middle..middle + 1)?[0][0] < row {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}
