//! Writes batches to JSONL files that go line for line with one another.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::Layout;
use crate::io::{batch, write_error};
use crate::pool::{Flow, Pool};

pub struct JsonlFile {
    pub layout: Layout,
    pub file: File,
    /// The name that it will have.
    pub path: PathBuf,
}

/// Writes each batch to all `files`, and then yields what `keep` has made of it.
pub fn write<T: Send + 'static>(
    batches: Flow<RecordBatch>,
    files: Vec<JsonlFile>,
    keep: fn(RecordBatch) -> T,
    pool: &Arc<Pool>,
) -> Flow<T> {
    if files.is_empty() {
        return batches.map_ok(keep).boxed();
    }
    let files: Arc<[JsonlFile]> = files.into();
    let targets = files.clone();
    let encode = move |batch: RecordBatch| {
        let lines = targets.iter().map(|target| target.layout.encode(&batch));
        Ok((lines.collect::<Result<Vec<_>>>()?, keep(batch)))
    };
    // A write waits its turn in the pool, so it takes all that is ready by then.
    let encoded = pool.map(batches, batch::bytes, encode).ready_chunks(pool.threads());
    let pool = pool.clone();
    let written = encoded.then(move |ready| {
        let files = files.clone();
        pool.run(move || ready.into_iter().map(|encoded| append(&files, encoded?)).collect())
    });
    written.map_ok(|kept: Vec<T>| stream::iter(kept).map(Ok)).try_flatten().boxed()
}

fn append<T>(files: &[JsonlFile], (lines, kept): (Vec<Vec<u8>>, T)) -> Result<T> {
    for (target, lines) in files.iter().zip(lines) {
        (&target.file).write_all(&lines).map_err(|error| write_error(&target.path, error))?;
    }
    Ok(kept)
}
