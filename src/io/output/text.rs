//! Writes batches to outputs of text, or of samples, that go row for row with one another.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use datafusion::common::Result;
use dj_sql_formats::webdataset::Draft;
use futures::{StreamExt, TryStreamExt, stream};

use super::sink::{Encoded, Encoder, Sink};
use super::{Parts, Staged, Written};
use crate::io::batch;
use crate::io::jsonl::Layout;
use crate::io::webdataset::Packed;
use crate::lock;
use crate::pool::{Flow, Pool};

/// The bytes of rows that are compressed together.
const MEMBER_BYTES: usize = 2 << 20;

/// Outputs that are being written. Once it is dropped, no thread of the pool writes any more.
pub struct Writers(Arc<[Writer]>);

struct Writer {
    encoder: Encoder,
    /// `None` once it is finished or given up.
    sink: Mutex<Option<Sink>>,
}

/// Batches that have just been written.
pub struct Step {
    pub rows: u64,
    /// Empty, unless they are wanted.
    pub batches: Vec<RecordBatch>,
    /// How far each output has got with them.
    pub written: Vec<Written>,
}

impl Writers {
    /// Each output goes on from what has been `written` of it, if anything.
    pub fn open(outputs: Vec<(Layout, Parts)>, written: &[Written]) -> Result<Self> {
        let writers = outputs.into_iter().enumerate().map(|(index, (layout, parts))| {
            let encoder = Encoder::new(layout, &parts.output);
            let sink =
                Sink::open(parts, &encoder, written.get(index).cloned().unwrap_or_default())?;
            Ok(Writer { encoder, sink: Mutex::new(Some(sink)) })
        });
        writers.collect::<Result<_>>().map(Self)
    }

    /// Gives each batch to all outputs. Unless it `keeps` them, each is let go of once it is encoded.
    pub fn write(&self, batches: Flow<RecordBatch>, keeps: bool, pool: &Arc<Pool>) -> Flow<Step> {
        let targets = self.0.clone();
        let is_compressed = targets.iter().any(|writer| writer.encoder.is_compressed());
        let encode = move |batches: Vec<RecordBatch>| {
            let encoded = targets.iter().map(|target| target.encoder.encode(&batches));
            let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
            let encoded = encoded.collect::<Result<Vec<_>>>()?;
            Ok((
                encoded,
                Step {
                    rows,
                    batches: if keeps { batches } else { Vec::new() },
                    written: Vec::new(),
                },
            ))
        };
        let gathered = batch::gather(batches, if is_compressed { MEMBER_BYTES } else { 0 });
        let encoded = pool.map(gathered, |it| it.iter().map(batch::bytes).sum(), encode);
        self.append(encoded, pool)
    }

    /// Gives the samples to the first output, and their rows to the others.
    pub fn write_samples(&self, packed: Flow<Packed>, pool: &Arc<Pool>) -> Flow<Step> {
        let targets = self.0.clone();
        let mut naming = lock(&targets[0].sink).as_ref().map(Sink::naming).unwrap_or_default();
        let named = packed.map_ok(move |packed| {
            let keys: Vec<_> =
                packed.drafts.iter().map(|it| naming.next(it.key.as_deref())).collect();
            (packed, keys, naming.clone())
        });
        let encoded = pool.map(
            named.boxed(),
            |(packed, ..)| packed.drafts.iter().map(Draft::bytes).sum(),
            move |(Packed { batch, drafts }, keys, naming)| {
                let step =
                    Step { rows: keys.len() as u64, batches: Vec::new(), written: Vec::new() };
                let samples = targets[0].encoder.encode_samples(drafts, &keys, naming);
                let others =
                    targets[1..].iter().map(|it| it.encoder.encode(std::slice::from_ref(&batch)));
                Ok(([samples].into_iter().chain(others).collect::<Result<_>>()?, step))
            },
        );
        self.append(encoded, pool)
    }

    fn append(&self, encoded: Flow<(Vec<Encoded>, Step)>, pool: &Arc<Pool>) -> Flow<Step> {
        let writers = self.0.clone();
        // A write waits its turn in the pool, so it takes all that is ready by then.
        let (encoded, pool) = (encoded.ready_chunks(pool.threads()), pool.clone());
        let steps = encoded.then(move |ready| {
            let writers = writers.clone();
            let append = move |encoded: Result<(Vec<_>, Step)>| {
                let (encoded, mut step) = encoded?;
                for (writer, rows) in writers.iter().zip(encoded) {
                    let mut sink = lock(&writer.sink);
                    step.written.extend(sink.as_mut().map(|it| it.append(&rows)).transpose()?);
                }
                Ok(step)
            };
            pool.run(move || ready.into_iter().map(append).collect())
        });
        steps.map_ok(|steps: Vec<Step>| stream::iter(steps).map(Ok)).try_flatten().boxed()
    }

    pub fn finish(self) -> Result<Vec<Staged>> {
        let sinks = self.0.iter().filter_map(|writer| lock(&writer.sink).take());
        Ok(sinks.map(Sink::finish).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

impl Drop for Writers {
    fn drop(&mut self) {
        self.0.iter().for_each(|writer| *lock(&writer.sink) = None);
    }
}
