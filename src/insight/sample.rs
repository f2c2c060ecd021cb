//! Draws rows so that each has the same chance.

use std::collections::BinaryHeap;
use std::sync::Arc;

use datafusion::common::Result;
use futures::TryStreamExt;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::read;
use crate::exec::scan::Reading;
use crate::io::input_file::InputFile;
use crate::io::picks::Picks;
use crate::io::row_id::RowId;
use crate::io::{FileTable, Source};
use crate::resources::Resources;

/// The rows whose hashes are lowest. So it depends on neither threads nor batches, and a smaller
/// sample with the same seed is a part of it.
pub struct Sample {
    /// Each as its hash, its table, its file, its position and its line, in the order of the hashes.
    rows: Vec<(u64, usize, u32, u64, u64)>,
    files: Vec<Arc<[InputFile]>>,
    /// The rows that it was drawn from.
    pub readable: u64,
    pub unreadable: u64,
}

fn hash(seed: u64, numbers: [u64; 3]) -> u64 {
    xxh3_64_with_seed(numbers.map(u64::to_le_bytes).as_flattened(), seed)
}

impl Sample {
    pub async fn draw(
        tables: &[FileTable],
        size: usize,
        seed: u64,
        resources: &Resources,
    ) -> Result<Self> {
        let (mut lowest, mut readable, mut unreadable) = (BinaryHeap::new(), 0, 0);
        for (index, table) in tables.iter().enumerate() {
            let mut batches =
                read(&Reading::of(table).project(&[])?.with_ids(), "sampling", resources);
            while let Some(scanned) = batches.try_next().await? {
                let ids = scanned.batch.column(0);
                readable += ids.len() as u64;
                unreadable += scanned.unreadable.len() as u64;
                for RowId { file, position, line } in
                    (0..ids.len()).filter_map(|row| RowId::at(Some(ids), row))
                {
                    let row = (
                        hash(seed, [index as u64, file.into(), position]),
                        index,
                        file,
                        position,
                        line,
                    );
                    if lowest.len() < size {
                        lowest.push(row);
                    } else if let Some(mut highest) = lowest.peek_mut().filter(|it| row < **it) {
                        *highest = row;
                    }
                }
            }
        }
        let files = tables.iter().map(|table| table.files.clone()).collect();
        Ok(Self { rows: lowest.into_sorted_vec(), files, readable, unreadable })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// At most this many of its rows, which are a sample too.
    pub fn picks(&self, most: usize) -> Arc<Picks> {
        let rows = self.rows.iter().take(most);
        Arc::new(Picks::new(rows.map(|&(_, table, file, position, line)| {
            (&*self.files[table][file as usize].path, position, line)
        })))
    }
}

/// `tables` with only some of their files, which are chosen at random until they have `bytes`.
pub fn some_files(tables: &[FileTable], bytes: u64, seed: u64) -> Vec<FileTable> {
    // Media files are not opened to draw from them.
    if tables.iter().all(|table| matches!(table.source, Source::Media)) {
        return tables.to_vec();
    }
    let files = tables.iter().zip(0..).flat_map(|(table, index)| {
        table
            .files
            .iter()
            .zip(0..)
            .map(move |(file, place)| (hash(seed, [index, place, u64::MAX]), file.blob.bytes))
    });
    let (mut files, mut taken) = (Vec::from_iter(files), 0);
    files.sort_unstable();
    let is_enough = |(_, size): &(u64, u64)| {
        taken += size;
        taken >= bytes
    };
    let highest = files.into_iter().find(is_enough).map_or(u64::MAX, |(hash, _)| hash);
    let part = |(table, index): (&FileTable, u64)| {
        let files = table
            .files
            .iter()
            .zip(0..)
            .filter(|(_, place)| hash(seed, [index, *place, u64::MAX]) <= highest);
        let mut table = table.clone();
        table.files = files.map(|(file, _)| file.clone()).collect();
        table
    };
    tables.iter().zip(0..).map(part).collect()
}
