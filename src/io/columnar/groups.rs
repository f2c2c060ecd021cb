//! Cuts rows into groups that are bounded by bytes, and those into files.

use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use futures::channel::mpsc;
use futures::future::try_join;
use futures::stream::Fuse;
use futures::{SinkExt, StreamExt, TryStreamExt, stream};

use super::{arrow_write, parquet_write};
use crate::io::batch;
use crate::io::output::{OutputFormat, Parts, Staged};
use crate::pool::{Flow, Pool};

/// A row group is closed once it holds this much, before encoding.
const ROW_GROUP_BYTES: usize = 12 << 20;

pub async fn write(
    batches: Flow<RecordBatch>,
    schema: SchemaRef,
    mut parts: Parts,
    pool: &Arc<Pool>,
) -> Result<Vec<Staged>> {
    let mut groups = pin!(row_groups(batches, parts.output.room()).peekable());
    loop {
        // A file is begun for a row group that starts one, and takes those that follow it.
        let (sender, receiver) = mpsc::channel(0);
        let feed = async {
            let (mut sender, mut is_first, mut filled) = (sender, true, 0);
            while let Some(group) = groups
                .as_mut()
                .next_if(|it| is_first || !matches!(it, Ok(group) if group.index == 0))
                .await
            {
                is_first = false;
                // Only a file without rows may seem empty, and a null can take no bytes.
                let bytes = |rows: &RecordBatch| batch::bytes(rows).max(rows.num_rows());
                filled += group.iter().flat_map(|it| &it.batches).map(bytes).sum::<usize>();
                if sender.send(group).await.is_err() {
                    break;
                }
            }
            Ok(filled as u64)
        };
        let (file, taken, schema) = (parts.open_next()?, receiver.boxed(), schema.clone());
        let (path, format) = (&parts.output.path, parts.output.format);
        let write = async {
            match format {
                OutputFormat::Arrow => arrow_write::write(taken, schema, file, path, pool).await,
                _ => parquet_write::write(taken, schema, file, path, pool).await,
            }
        };
        let (filled, ()) = try_join(feed, write).await?;
        parts.close(filled);
        if groups.as_mut().peek().await.is_none() {
            return Ok(parts.finish());
        }
    }
}

#[derive(Default)]
pub struct RowGroup {
    /// Its place in its file.
    pub index: usize,
    pub batches: Vec<RecordBatch>,
    pub bytes: usize,
}

/// The rows in groups, and those in files that have `room` for so many bytes.
fn row_groups(batches: Flow<RecordBatch>, room: u64) -> Flow<RowGroup> {
    let cutter = Cutter { batches: batches.fuse(), rest: None, room, filled: 0, index: 0 };
    stream::try_unfold(cutter, |mut cutter| async move {
        Ok(cutter.next().await?.map(|group| (group, cutter)))
    })
    .boxed()
}

struct Cutter {
    batches: Fuse<Flow<RecordBatch>>,
    /// The rows of a batch that the last file had no room for.
    rest: Option<RecordBatch>,
    room: u64,
    /// The bytes and the groups in the present file.
    filled: u64,
    index: usize,
}

impl Cutter {
    async fn next(&mut self) -> Result<Option<RowGroup>> {
        let mut group = RowGroup { index: self.index, ..Default::default() };
        self.index += 1;
        while group.bytes < ROW_GROUP_BYTES {
            let next = if self.rest.is_some() {
                self.rest.take()
            } else {
                self.batches.try_next().await?
            };
            let Some(batch) = next else { break };
            let (all, rows) = (batch.num_rows(), self.fitting(&batch));
            if rows > 0 {
                let taken = group.batches.push_mut(batch.slice(0, rows));
                self.filled += batch::bytes(taken) as u64;
                // A batch of a few rows still costs memory of its own.
                group.bytes += batch::bytes(taken).max(4096);
            }
            if rows < all {
                self.rest = Some(batch.slice(rows, all - rows));
                (self.filled, self.index) = (0, usize::from(group.batches.is_empty()));
                if self.index == 0 {
                    break;
                }
                group.index = 0;
            }
        }
        Ok((!group.batches.is_empty()).then_some(group))
    }

    /// How many of the first rows the present file has room for. An empty one takes any row.
    fn fitting(&self, batch: &RecordBatch) -> usize {
        let fits = |rows| self.filled + batch::bytes(&batch.slice(0, rows)) as u64 <= self.room;
        if fits(batch.num_rows()) {
            return batch.num_rows();
        }
        let counts: Vec<usize> = (1..batch.num_rows()).collect();
        counts
            .partition_point(|rows| fits(*rows))
            .max(usize::from(self.filled == 0))
            .min(batch.num_rows())
    }
}
