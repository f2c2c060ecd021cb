//! Sorts rows into Hive partitions. They wait in a temporary file, so that only one is written at a
//! time, and neither memory nor open files grow with their number.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{cast, concat_batches, take_record_batch};
use arrow::datatypes::DataType;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, future, stream};

use crate::exec::checkpoint::Checkpoint;
use crate::io::output::Output;
use crate::io::{batch, hive};
use crate::lock;
use crate::pool::{Flow, Pool};
use crate::resources::Resources;

/// So many rows are sorted at once, so that each partition gets more than a few.
const RUN_BYTES: usize = 8 << 20;

pub struct Partitions {
    rows: Arc<Checkpoint>,
    /// The folders of each, and which batches are its own.
    batches: BTreeMap<String, Vec<usize>>,
}

impl Partitions {
    /// `keys` are the columns that `output` is partitioned by.
    pub async fn split(
        batches: Flow<RecordBatch>,
        keys: &[usize],
        output: &Output,
        resources: &Resources,
    ) -> Result<Self> {
        let keys: Vec<_> =
            output.partitioned_by.iter().cloned().zip(keys.iter().copied()).collect();
        let runs =
            batch::gather(batches, RUN_BYTES).try_filter(|run| future::ready(!run.is_empty()));
        let split =
            move |run: Vec<RecordBatch>| split(&concat_batches(run[0].schema_ref(), &run)?, &keys);
        let pieces =
            resources.pool.map(runs.boxed(), |run| run.iter().map(batch::bytes).sum(), split);
        let pieces = pieces.map_ok(|pieces| stream::iter(pieces).map(Ok)).try_flatten();
        let batches: Arc<Mutex<BTreeMap<String, Vec<usize>>>> = Arc::default();
        let (noted, mut count) = (batches.clone(), 0);
        let note = move |(folders, rows)| {
            lock(&noted).entry(folders).or_default().push(count);
            count += 1;
            rows
        };
        let rows = Arc::new(Checkpoint::write(pieces.map_ok(note).boxed(), resources).await?);
        Ok(Self { rows, batches: std::mem::take(&mut *lock(&batches)) })
    }

    /// The folders of each, and its rows in their order.
    pub fn each(self, pool: &Arc<Pool>) -> impl Iterator<Item = (String, Flow<RecordBatch>)> {
        self.batches.into_iter().map(move |(folders, indices)| {
            (folders, self.rows.clone().read_some(indices.into_iter(), pool, |_, batch| Ok(batch)))
        })
    }
}

fn split(batch: &RecordBatch, keys: &[(String, usize)]) -> Result<Vec<(String, RecordBatch)>> {
    let columns = keys.iter().map(|(_, column)| cast(batch.column(*column), &DataType::Utf8View));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    let mut rows: BTreeMap<Vec<Option<&str>>, Vec<u32>> = BTreeMap::new();
    for row in 0..batch.num_rows() {
        let values =
            columns.iter().map(|it| it.is_valid(row).then(|| it.as_string_view().value(row)));
        rows.entry(values.collect()).or_default().push(row as u32);
    }
    let piece = |(values, rows): (Vec<Option<&str>>, Vec<u32>)| {
        let folders = keys.iter().zip(values).map(|((name, _), value)| hive::folder(name, value));
        let rows = batch::release(take_record_batch(batch, &UInt32Array::from(rows))?, 2)?;
        Ok((folders.collect::<Vec<_>>().join("/"), rows))
    };
    rows.into_iter().map(piece).collect()
}
