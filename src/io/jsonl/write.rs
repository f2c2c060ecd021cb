//! Writes batches to JSON outputs that go row for row with one another.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::Layout;
use crate::io::output::{Output, OutputFormat, Parts};
use crate::io::staged::Staged;
use crate::io::{batch, write_error};
use crate::lock::lock;
use crate::pool::{Flow, Pool};

/// What an array adds to its rows' lines, beyond a comma for each.
const BRACKETS: u64 = 4;

/// Outputs that are being written. Dropping it removes them at once, even if a thread of the pool
/// is still at work, which the process would not wait for.
pub struct JsonWriters(Arc<[Writer]>);

struct Writer {
    layout: Layout,
    /// `None` once it is finished or given up.
    sink: Mutex<Option<Sink>>,
}

struct Sink {
    parts: Parts,
    file: File,
    /// The bytes in `file`.
    filled: u64,
}

impl JsonWriters {
    pub fn create(outputs: impl Iterator<Item = (Layout, Output)>) -> Result<Self> {
        let writers = outputs.map(|(layout, output)| {
            let mut parts = Parts::new(output);
            let file = parts.open_next()?;
            Ok(Writer { layout, sink: Mutex::new(Some(Sink { parts, file, filled: 0 })) })
        });
        writers.collect::<Result<_>>().map(Self)
    }

    pub fn finish(self) -> Result<Vec<Staged>> {
        let mut staged = Vec::new();
        for mut sink in self.0.iter().filter_map(|writer| lock(&writer.sink).take()) {
            sink.close()?;
            staged.extend(sink.parts.finish()?);
        }
        Ok(staged)
    }
}

impl Drop for JsonWriters {
    fn drop(&mut self) {
        self.0.iter().for_each(|writer| *lock(&writer.sink) = None);
    }
}

impl Sink {
    fn is_array(&self) -> bool {
        self.parts.output.format == OutputFormat::Json
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.filled += bytes.len() as u64;
        self.file.write_all(bytes).map_err(|error| write_error(&self.parts.output.path, error))
    }

    fn close(&mut self) -> Result<()> {
        match (self.is_array(), self.filled) {
            (false, _) => Ok(()),
            (true, 0) => self.write(b"[]\n"),
            (true, _) => self.write(b"\n]\n"),
        }
    }

    fn append(&mut self, lines: &[u8]) -> Result<()> {
        let (is_array, room) = (self.is_array(), self.parts.output.room());
        if !is_array && self.filled + lines.len() as u64 <= room {
            return self.write(lines);
        }
        let (room, mut pending) =
            (room.saturating_sub(if is_array { BRACKETS } else { 0 }), Vec::new());
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            let mut filled = self.filled + pending.len() as u64;
            if filled > 0 && filled + line.len() as u64 > room {
                self.write(&std::mem::take(&mut pending))?;
                self.close()?;
                (self.file, self.filled, filled) = (self.parts.open_next()?, 0, 0);
            }
            if is_array {
                pending.extend_from_slice(if filled == 0 { b"[\n" } else { b",\n" });
            }
            pending.extend_from_slice(&line[..line.len() - usize::from(is_array)]);
        }
        self.write(&pending)
    }
}

/// Gives each batch to all `writers`, and then yields what `keep` has made of it.
pub fn write<T: Send + 'static>(
    batches: Flow<RecordBatch>,
    JsonWriters(writers): &JsonWriters,
    keep: fn(RecordBatch) -> T,
    pool: &Arc<Pool>,
) -> Flow<T> {
    if writers.is_empty() {
        return batches.map_ok(keep).boxed();
    }
    let (targets, writers) = (writers.clone(), writers.clone());
    let encode = move |batch: RecordBatch| {
        let lines = targets.iter().map(|target| target.layout.encode(&batch));
        Ok((lines.collect::<Result<Vec<_>>>()?, keep(batch)))
    };
    // A write waits its turn in the pool, so it takes all that is ready by then.
    let encoded = pool.map(batches, batch::bytes, encode).ready_chunks(pool.threads());
    let pool = pool.clone();
    let written = encoded.then(move |ready| {
        let writers = writers.clone();
        pool.run(move || ready.into_iter().map(|encoded| append(&writers, encoded?)).collect())
    });
    written.map_ok(|kept: Vec<T>| stream::iter(kept).map(Ok)).try_flatten().boxed()
}

fn append<T>(writers: &[Writer], (lines, kept): (Vec<Vec<u8>>, T)) -> Result<T> {
    for (writer, lines) in writers.iter().zip(lines) {
        lock(&writer.sink).iter_mut().try_for_each(|sink| sink.append(&lines))?;
    }
    Ok(kept)
}
