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

pub struct JsonWriter {
    layout: Layout,
    sink: Mutex<Sink>,
}

struct Sink {
    parts: Parts,
    file: File,
    /// The bytes in `file`.
    filled: u64,
}

impl JsonWriter {
    pub fn create(layout: Layout, output: Output) -> Result<Self> {
        let mut parts = Parts::new(output);
        let file = parts.open_next()?;
        Ok(Self { layout, sink: Mutex::new(Sink { parts, file, filled: 0 }) })
    }

    pub fn finish(&self) -> Result<Vec<Staged>> {
        let mut sink = lock(&self.sink);
        sink.close()?;
        sink.parts.finish()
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
    writers: Arc<[JsonWriter]>,
    keep: fn(RecordBatch) -> T,
    pool: &Arc<Pool>,
) -> Flow<T> {
    if writers.is_empty() {
        return batches.map_ok(keep).boxed();
    }
    let targets = writers.clone();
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

fn append<T>(writers: &[JsonWriter], (lines, kept): (Vec<Vec<u8>>, T)) -> Result<T> {
    for (writer, lines) in writers.iter().zip(lines) {
        lock(&writer.sink).append(&lines)?;
    }
    Ok(kept)
}
