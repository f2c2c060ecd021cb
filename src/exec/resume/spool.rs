//! A stage that keeps its rows in the checkpoint, and gives them again to a job that resumes.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{NullArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{DataFusionError, Result};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::trail::{Follower, Trail};
use crate::exec::checkpoint::decode;
use crate::exec::job::Job;
use crate::exec::ledger::Ledger;
use crate::exec::stage::{Input, Stage};
use crate::exec::{frames, source};
use crate::io::blob::Cursor;
use crate::io::output::Written;
use crate::io::{Place, Scanned, batch};
use crate::pool::{Flow, Piece, Pool};

pub const NAME: &str = "SpoolExec";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filling {
    /// It ends a segment, and passes each batch on as it comes. The columns that are `unread`
    /// above it are not kept, and come back null.
    AsRead { unread: Vec<usize> },
    /// It ends a segment, and then is the source of the next.
    First,
    /// It takes all of a result, and then is the source of a segment. A plan that `reruns` is run
    /// even so, for what it writes on the side.
    Whole { reruns: bool },
}

pub struct Spool {
    trail: Trail,
    filling: Filling,
    ledger: Ledger,
}

/// A spool that is being filled.
struct Filler {
    spool: Arc<Spool>,
    batches: Flow<(RecordBatch, Vec<u8>)>,
    file: Arc<File>,
    written: Written,
    follower: Option<Follower>,
}

impl Spool {
    pub fn new(job: &Arc<Job>, trail: Trail, filling: Filling) -> Self {
        Self { trail, filling, ledger: Ledger::new(job, Vec::new()) }
    }

    fn pool(&self) -> &Arc<Pool> {
        &self.ledger.job.resources.pool
    }

    fn failed(&self, error: io::Error) -> DataFusionError {
        self.trail.journal.error(error)
    }

    /// The rows of `input`, which it adds to the `written` ones.
    fn fill(
        self: &Arc<Self>,
        input: &Input,
        file: &Arc<File>,
        written: Written,
    ) -> Result<Flow<RecordBatch>> {
        let is_whole = matches!(self.filling, Filling::Whole { .. });
        let follower = (!is_whole).then(|| self.trail.follow()).transpose()?;
        let unread = if let Filling::AsRead { unread } = &self.filling {
            unread.clone()
        } else {
            Vec::new()
        };
        let pack = move |batch: RecordBatch| {
            frames::pack(without(&batch, &unread)?).map(|frame| (batch, frame))
        };
        let batches = self.pool().map(input.batches()?, batch::bytes, pack);
        let filler = Filler { spool: self.clone(), batches, file: file.clone(), written, follower };
        Ok(stream::try_unfold(filler, Filler::next).boxed())
    }

    /// The rows from `from` to the offset `end`.
    fn replay(self: &Arc<Self>, file: Arc<File>, from: Place, end: u64) -> Flow<RecordBatch> {
        let (spool, left) = (self.clone(), end.saturating_sub(from.offset));
        let frames = frames::read(Cursor::new(file, from.offset), left)
            .map(move |frame| frame.map_err(|error| spool.failed(error)));
        let frames: Piece<(Vec<u8>, u64)> = Box::new(frames);
        let frames = self.pool().read_ahead(stream::iter([Ok(frames)]).boxed(), 4);
        let unpack = move |(bytes, left)| {
            let next = Place { offset: end - left, ..Place::default() };
            Ok(Scanned { batch: decode(bytes)?, unreadable: Vec::new(), next })
        };
        source::emit(self.clone(), from, self.pool().map(frames, |it| it.0.len(), unpack))
    }

    async fn start(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let kept = self.trail.restore()?.and_then(|written| written.into_iter().next());
        let (is_kept, written) = (kept.is_some(), kept.unwrap_or_default());
        let file = Written::reopen(&self.trail.shelf(0).path(0), written.bytes);
        let file = Arc::new(file.map_err(|error| self.failed(error))?);
        let before = match self.filling {
            Filling::AsRead { .. } => {
                let old = self.replay(file.clone(), Place::default(), written.bytes);
                let new = async move { self.fill(&input, &file, written) };
                return Ok(old.chain(new.try_flatten_stream()).boxed());
            }
            Filling::Whole { reruns: true } if is_kept => input.batches()?,
            Filling::Whole { reruns: false } if is_kept => stream::empty().boxed(),
            _ => self.fill(&input, &file, written)?,
        };
        before.try_for_each(|_| async { Ok(()) }).await?;
        if self.filling != Filling::First {
            self.trail.forget_below();
        }
        let end = file.metadata().map_err(|error| self.failed(error))?.len();
        Ok(self.replay(file, self.ledger.take_start(), end))
    }
}

/// `batch` with nothing in these columns.
fn without(batch: &RecordBatch, unread: &[usize]) -> Result<RecordBatch> {
    let (mut fields, mut columns) = (batch.schema().fields().to_vec(), batch.columns().to_vec());
    for column in unread {
        fields[*column] = Arc::new(Field::new(fields[*column].name(), DataType::Null, true));
        columns[*column] = Arc::new(NullArray::new(batch.num_rows()));
    }
    let schema = Schema::new_with_metadata(fields, batch.schema().metadata().clone());
    batch::assemble(Arc::new(schema), columns, batch.num_rows())
}

impl Filler {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        let Some((batch, frame)) = self.batches.try_next().await? else {
            if let Some(follower) = self.follower {
                follower.stop().await?;
            }
            return self.spool.trail.complete(self.written).await.map(|()| None);
        };
        self.written.bytes += frame.len() as u64;
        let file = self.file.clone();
        let appended = self.spool.pool().run(move || Ok((&*file).write_all(&frame))).await?;
        appended.map_err(|error| self.spool.failed(error))?;
        if let Some(follower) = &mut self.follower {
            follower.advance(batch.num_rows() as u64, vec![self.written.clone()])?;
        }
        Ok(Some((batch, self)))
    }
}

impl Stage for Spool {
    fn name(&self) -> &'static str {
        NAME
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        Ok(self.start(input).try_flatten_stream().boxed())
    }
}

impl fmt::Display for Spool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("kept for --resume")
    }
}
