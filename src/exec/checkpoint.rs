//! The rows of a plan that ran once, kept to be read again.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use datafusion::common::{Result, internal_datafusion_err};
use futures::{StreamExt, TryStreamExt, future, stream};

use crate::io::batch;
use crate::pool::{Flow, Pool};
use crate::resources::{Resources, TempDir};

/// The first batches stay in memory, so a small job touches no disk.
const MEMORY_BYTES: usize = 32 << 20;

enum Part {
    Memory(RecordBatch),
    /// An Arrow IPC stream of one batch, in the file.
    Disk(Range<u64>),
}

pub struct Checkpoint {
    /// Each part, with the index of its first row.
    parts: Vec<(u64, Part)>,

    file: Option<File>,
    rows: u64,
    folder: TempDir,
}

/// How much of a checkpoint stays in memory.
pub fn room(resources: &Resources) -> usize {
    resources.budget(MEMORY_BYTES, 8)
}

impl Checkpoint {
    pub async fn write(batches: Flow<RecordBatch>, resources: &Resources) -> Result<Self> {
        let (pool, mut room) = (&resources.pool, room(resources));
        let batches =
            batches.try_filter(|batch| future::ready(batch.num_rows() > 0)).map_ok(move |batch| {
                room = room.saturating_sub(batch.get_array_memory_size());
                (batch, room > 0)
            });
        let pack = |(batch, fits): (RecordBatch, bool)| {
            let packed = if fits {
                Packed::Batch(batch.clone())
            } else {
                Packed::Bytes(encode(batch.clone(), None)?)
            };
            Ok((batch.num_rows() as u64, packed))
        };
        let mut packed = pool.map(batches.boxed(), |(batch, _)| batch::bytes(batch), pack);
        let folder = resources.storage.temp_dir.clone();
        let mut checkpoint = Self { parts: Vec::new(), file: None, rows: 0, folder };
        while let Some((rows, packed)) = packed.try_next().await? {
            let folder = checkpoint.folder.clone();
            checkpoint = pool
                .run(move || checkpoint.append(rows, packed).map_err(|error| folder.error(error)))
                .await?;
        }
        Ok(checkpoint)
    }

    fn append(mut self, rows: u64, packed: Packed) -> std::io::Result<Self> {
        let part = match packed {
            Packed::Batch(batch) => Part::Memory(batch),
            Packed::Bytes(bytes) => {
                let file = match &mut self.file {
                    Some(file) => file,
                    None => self.file.insert(self.folder.file()?),
                };
                file.write_all(&bytes)?;
                let start = match self.parts.last() {
                    Some((_, Part::Disk(last))) => last.end,
                    _ => 0,
                };
                Part::Disk(start..start + bytes.len() as u64)
            }
        };
        self.parts.push((self.rows, part));
        self.rows += rows;
        Ok(self)
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// What `then` makes of each batch and the index of its first row, in order.
    pub fn read<T: Send + 'static>(
        self: Arc<Self>,
        pool: &Arc<Pool>,
        then: impl Fn(u64, RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> Flow<T> {
        let all = 0..self.parts.len();
        self.read_some(all, pool, then)
    }

    /// Likewise for some batches, by their indices among those that have rows.
    pub fn read_some<T: Send + 'static>(
        self: Arc<Self>,
        indices: impl Iterator<Item = usize> + Send + 'static,
        pool: &Arc<Pool>,
        then: impl Fn(u64, RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> Flow<T> {
        let checkpoint = self.clone();
        let sizes = indices.map(move |index| match &checkpoint.parts[index].1 {
            Part::Memory(_) => Ok((index, 0)),
            Part::Disk(range) => Ok((index, (range.end - range.start) as usize)),
        });
        pool.map(
            stream::iter(sizes).boxed(),
            |(_, size)| *size,
            move |(index, size)| {
                let (first_row, part) = &self.parts[index];
                let batch = match (part, &self.file) {
                    (Part::Memory(batch), _) => batch.clone(),
                    (Part::Disk(range), file) => {
                        let mut bytes = vec![0; size];
                        file.iter()
                            .try_for_each(|file| file.read_exact_at(&mut bytes, range.start))
                            .map_err(|error| self.folder.error(error))?;
                        decode(bytes)?
                    }
                };
                then(*first_row, batch)
            },
        )
    }
}

enum Packed {
    Batch(RecordBatch),
    Bytes(Vec<u8>),
}

pub fn encode(batch: RecordBatch, compression: Option<CompressionType>) -> Result<Vec<u8>> {
    // IPC writes all the buffers of a view column, used or not.
    let batch = batch::release(batch, 2)?;
    let bytes = Vec::with_capacity(batch::bytes(&batch) + (16 << 10));
    let options = IpcWriteOptions::default().try_with_compression(compression)?;
    let mut writer = StreamWriter::try_new_with_options(bytes, batch.schema_ref(), options)?;
    writer.write(&batch)?;
    Ok(writer.into_inner()?)
}

pub fn decode(bytes: Vec<u8>) -> Result<RecordBatch> {
    let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
    batch.ok_or_else(|| internal_datafusion_err!("a part of a checkpoint is empty"))
}
