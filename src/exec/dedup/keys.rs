//! Finds the first row of each key, by an external sort.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use arrow::array::{BooleanBufferBuilder, FixedSizeBinaryArray};
use arrow::buffer::BooleanBuffer;

/// The two halves of a key, then the row's number.
type Entry = [u64; 3];
const ENTRY_BYTES: usize = size_of::<Entry>();

pub struct Keys {
    capacity: usize,
    held: Vec<Entry>,
    rows: u64,
    file: Option<File>,
    /// The sorted runs in the file, in entries.
    runs: Vec<Range<usize>>,
}

impl Keys {
    pub fn new(memory: usize) -> Self {
        let capacity = (memory / ENTRY_BYTES).max(1);
        Self { capacity, held: Vec::new(), rows: 0, file: None, runs: Vec::new() }
    }

    /// Adds the keys of the next rows.
    pub fn add(&mut self, keys: &FixedSizeBinaryArray) -> io::Result<()> {
        for key in keys {
            if let Some(([high, low], _)) = key.map(<[u8]>::as_chunks) {
                if self.held.len() == self.capacity {
                    self.spill()?;
                }
                self.held.push([u64::from_ne_bytes(*high), u64::from_ne_bytes(*low), self.rows]);
            }
            self.rows += 1;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        self.held.sort_unstable();
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.held.len());
        let mut out = BufWriter::with_capacity(1 << 16, file);
        self.held.drain(..).flatten().try_for_each(|word| out.write_all(&word.to_ne_bytes()))?;
        out.flush()
    }

    /// For each of the `rows`, whether no earlier one has its key.
    pub fn first_of_each(&mut self, rows: usize) -> io::Result<BooleanBuffer> {
        let mut kept = BooleanBufferBuilder::new(rows);
        kept.append_n(rows, true);
        let mut previous = None;
        let mut visit = |[high, low, row]: Entry| {
            if previous.replace([high, low]) == Some([high, low]) {
                kept.set_bit(row as usize, false);
            }
        };
        if self.file.is_some() {
            self.spill()?;
        }
        let mut held = std::mem::take(&mut self.held);
        held.sort_unstable();
        held.into_iter().for_each(&mut visit);
        if let Some(file) = self.file.take() {
            merge(&file, &self.runs, (self.capacity / self.runs.len()).clamp(16, 1 << 14), visit)?;
        }
        Ok(kept.finish())
    }
}

/// Visits the entries of all runs in order, reading `ahead` entries of a run at a time.
fn merge(
    file: &File,
    runs: &[Range<usize>],
    ahead: usize,
    mut visit: impl FnMut(Entry),
) -> io::Result<()> {
    let mut runs: Vec<Run> =
        runs.iter().map(|unread| Run { unread: unread.clone(), ready: Vec::new() }).collect();
    let mut heads = BinaryHeap::new();
    for (index, run) in runs.iter_mut().enumerate() {
        heads.extend(run.next(file, ahead)?.map(|entry| Reverse((entry, index))));
    }
    while let Some(Reverse((entry, index))) = heads.pop() {
        visit(entry);
        heads.extend(runs[index].next(file, ahead)?.map(|entry| Reverse((entry, index))));
    }
    Ok(())
}

struct Run {
    unread: Range<usize>,
    /// Last first.
    ready: Vec<Entry>,
}

impl Run {
    fn next(&mut self, file: &File, ahead: usize) -> io::Result<Option<Entry>> {
        if self.ready.is_empty() {
            let count = self.unread.len().min(ahead);
            let mut bytes = vec![0; count * ENTRY_BYTES];
            file.read_exact_at(&mut bytes, (self.unread.start * ENTRY_BYTES) as u64)?;
            self.unread.start += count;
            let entries = bytes.as_chunks::<8>().0.as_chunks::<3>().0;
            self.ready.extend(entries.iter().rev().map(|words| words.map(u64::from_ne_bytes)));
        }
        Ok(self.ready.pop())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_first_of_each_key_stays_whatever_spills(
            keys in prop::collection::vec(prop::option::weighted(0.9, 0u8..40), 0..200),
            capacity in 1usize..250,
        ) {
            let mut seen = HashSet::new();
            let expected: Vec<bool> = keys.iter().map(|key| key.is_none_or(|key| seen.insert(key))).collect();
            let mut sorter = Keys::new(capacity * ENTRY_BYTES);
            for batch in keys.chunks(37) {
                let wide = batch.iter().map(|key| key.map(|key| [[key / 4; 8], [key % 4; 8]].concat()));
                sorter.add(&FixedSizeBinaryArray::try_from_sparse_iter_with_size(wide, 16).unwrap()).unwrap();
            }
            prop_assert_eq!(sorter.first_of_each(keys.len()).unwrap().iter().collect::<Vec<_>>(), expected);
        }
    }
}
