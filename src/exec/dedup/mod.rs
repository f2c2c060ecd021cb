//! Deduplication: keep the input, decide on its signatures alone, then apply the decisions.

mod clusters;
mod dealing;
mod lines;
mod rank;
mod reread;
mod rulings;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::{FilterBuilder, FilterPredicate};
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::physical_plan::ExecutionPlan;
use dj_sql_core::Method;

use futures::{StreamExt, TryFutureExt, TryStreamExt};

use clusters::Clusters;
pub use dealing::{Dealing, Sheet};
use lines::Lines;
pub use rank::is_rankable;
use reread::Reread;
pub use rulings::{Court, Rulings};

use super::checkpoint::Checkpoint;
use super::dropped::{Note, Numbered};
use super::job::{Cancel, Job};
use super::ledger::{Ledger, Nature, Step, Tally};
use super::probe::watch_rewriting;
use super::stage::{Input, Stage};
use crate::io::batch;
use crate::operators::Call;
use crate::pool::Flow;

/// What is held of the signatures before they spill.
pub const DECIDING_BYTES: usize = 512 << 20;

/// What a deduplicator reads, as expressions or as the indices of its input's columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Columns<T> {
    pub signature: T,
    /// What chooses the row that stays, or the text from which lines are removed.
    pub subject: Option<T>,
    pub row_id: Option<T>,
}

impl<T> Columns<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        [&self.signature].into_iter().chain(&self.subject).chain(&self.row_id)
    }

    pub fn try_map<U>(&self, mut f: impl FnMut(&T) -> Result<U>) -> Result<Columns<U>> {
        Ok(Columns {
            signature: f(&self.signature)?,
            subject: self.subject.as_ref().map(&mut f).transpose()?,
            row_id: self.row_id.as_ref().map(&mut f).transpose()?,
        })
    }
}

/// What becomes of a batch.
#[derive(Default)]
struct Verdict {
    added: Vec<ArrayRef>,
    /// The rows to keep, if not all.
    kept: Option<BooleanArray>,
    notes: Vec<Note>,
}

/// The first phase of a method.
trait Collector: Send + Sync {
    /// Takes note of a batch. Batches come in any order.
    fn add(&self, first_row: u64, batch: &RecordBatch) -> Result<()>;
    /// Hears of the batches again, one at a time and in their order.
    fn follow(&self, _batch: &RecordBatch) -> Result<()> {
        Ok(())
    }
}

/// One that has heard of all rows.
trait Decider: Collector {
    fn decide(&self, rows: u64) -> Result<Judge>;
}

/// A batch that is to be judged.
struct Case<'a> {
    /// The numbers of its rows.
    rows: Range<u64>,
    /// Its [`Columns::subject`] and [`Columns::row_id`].
    subject: Option<&'a ArrayRef>,
    ids: Option<&'a ArrayRef>,
}

type Judge = Box<dyn Fn(Case<'_>) -> Result<Verdict> + Send + Sync>;

pub struct Dedup {
    call: Arc<Call>,
    columns: Columns<usize>,
    /// The columns that are kept in the checkpoint, and those that are read again instead.
    stored: Vec<usize>,
    reread: Option<Reread>,
    input_schema: SchemaRef,
    schema: SchemaRef,
    ledger: Ledger,
}

impl Dedup {
    /// A stage whose `schema` has the columns of `input` and those that `call` adds. Unless it
    /// `passes_signature`, that column comes out null.
    pub fn new(
        job: &Arc<Job>,
        call: Arc<Call>,
        columns: Columns<usize>,
        passes_signature: bool,
        input: &Arc<dyn ExecutionPlan>,
        schema: SchemaRef,
    ) -> Result<Self> {
        clusters::open_saved(&call)?;
        let input_schema = input.schema();
        let mut stored: Vec<usize> = (0..input_schema.fields().len()).collect();
        stored.retain(|column| passes_signature || *column != columns.signature);
        let row_id = columns.row_id.filter(|_| job.probe.is_none());
        let reread = row_id.and_then(|id| Reread::plan(input, &mut stored, id, job));
        let nature = match call.signer.as_ref().map(|signer| signer.method()) {
            Some(Method::Lines { .. }) => Nature::Reshapes,
            _ if call.selection.flag => Nature::Maps,
            _ => Nature::Chooses,
        };
        let ledger = Ledger::new(job, vec![Step::new(call.operator(), nature, true)]);
        Ok(Self { call, columns, stored, reread, input_schema, schema, ledger })
    }

    pub fn method(&self) -> Result<Method> {
        let method = self.call.signer.as_ref().map(|signer| signer.method());
        method.ok_or_else(|| internal_datafusion_err!("{:?} is not a deduplicator", self.call))
    }

    /// How many files of saved signatures it compares with.
    pub fn saved_files(&self) -> usize {
        self.call.selection.against().len()
    }

    /// Whether the ledger says for each row that goes which has stayed.
    fn notes_stayers(&self) -> bool {
        self.ledger.job.notes_drops && self.ledger.steps[0].nature == Nature::Chooses
    }

    async fn decider(&self, cancel: &Cancel) -> Result<Arc<dyn Decider>> {
        let (job, columns) = (&self.ledger.job, self.columns.clone());
        let workspace = job.workspace(DECIDING_BYTES, &cancel.0);
        Ok(match self.method()? {
            Method::Lines { threshold } => Arc::new(Lines::new(threshold, columns, workspace)),
            _ => {
                let numbered = Numbered::new(job, cancel).filter(|_| self.notes_stayers());
                Clusters::start(job, &self.call, columns, numbered, workspace).await?
            }
        })
    }

    /// The columns of `batches` that are to be stored, once `collector` has heard of them.
    fn collect(
        self: &Arc<Self>,
        batches: Flow<RecordBatch>,
        collector: Arc<dyn Collector>,
    ) -> Flow<RecordBatch> {
        let (stage, adding) = (self.clone(), collector.clone());
        let add = move |(first_row, batch): (u64, RecordBatch)| {
            stage.ledger.timed(|| adding.add(first_row, &batch)).map(|()| batch)
        };
        let pool = &self.ledger.job.resources.pool;
        let (added, stage) =
            (pool.map(numbered(batches), |it| batch::bytes(&it.1), add), self.clone());
        let stored = added.map(move |batch| {
            let batch = batch?;
            collector.follow(&batch)?;
            Ok(batch.project(&stage.stored)?)
        });
        stored.boxed()
    }

    /// Call it once all rows are signed.
    fn tell_of_signing(&self) {
        if let Some(notice) = self.call.signer.as_ref().and_then(|signer| signer.take_notice()) {
            let listener = &self.ledger.job.resources.listener;
            listener.notice(&format!("{}: {notice}", self.call.function.name));
        }
    }

    async fn decide(self: Arc<Self>, batches: Flow<RecordBatch>) -> Result<Flow<RecordBatch>> {
        let (resources, cancel) = (self.ledger.job.resources.clone(), Cancel::default());
        let decider = self.decider(&cancel).await?;
        let stored = Checkpoint::write(self.collect(batches, decider.clone()), &resources).await?;
        self.tell_of_signing();
        let (stage, rows) = (self.clone(), stored.rows());
        let judge = resources.pool.run(move || stage.ledger.timed(|| decider.decide(rows))).await?;
        let stored = Arc::new(stored).read(&resources.pool, |_, batch| Ok(batch));
        let until_the_end = move |_: &Result<RecordBatch>| {
            let _held = &cancel;
        };
        Ok(self.judged(stored, judge, self.reread.as_ref()).inspect(until_the_end).boxed())
    }

    /// The rows that `judge` makes of the `stored` ones.
    fn judged(
        self: &Arc<Self>,
        stored: Flow<RecordBatch>,
        judge: Judge,
        reread: Option<&Reread>,
    ) -> Flow<RecordBatch> {
        let (pool, stage) = (&self.ledger.job.resources.pool, self.clone());
        let apply =
            move |first_row, stored, reread| stage.apply(&judge, first_row, &stored, reread);
        let applied = match reread {
            Some(reread) => reread.beside(stored, pool, apply),
            None => pool.map(
                numbered(stored),
                |it| batch::bytes(&it.1),
                move |(first_row, stored)| apply(first_row, stored, Vec::new()),
            ),
        };
        let stage = self.clone();
        applied.map(move |applied| stage.ledger.record(applied?)).boxed()
    }

    fn apply(
        &self,
        judge: &Judge,
        first_row: u64,
        stored: &RecordBatch,
        reread: Vec<(usize, ArrayRef)>,
    ) -> Result<(RecordBatch, Tally)> {
        let rows = stored.num_rows();
        let mut columns = vec![None; self.input_schema.fields().len()];
        for (index, column) in
            self.stored.iter().copied().zip(stored.columns().to_vec()).chain(reread)
        {
            columns[index] = Some(column);
        }
        let subject = self.columns.subject.and_then(|subject| columns[subject].as_ref());
        let ids = self.columns.row_id.and_then(|ids| columns[ids].as_ref());
        let case = Case { rows: first_row..first_row + rows as u64, subject, ids };
        let Verdict { added, kept, notes } = judge(case)?;
        let kept = kept.map(|kept| FilterBuilder::new(&kept).optimize().build());
        let count = kept.as_ref().map_or(rows, FilterPredicate::count);
        let (job, mut tally) = (&self.ledger.job, Tally { notes, ..Tally::dropping(rows, count) });
        if let (Some(before), [after], Nature::Reshapes, true) =
            (subject, &added[..], self.ledger.steps[0].nature, job.is_watched())
        {
            watch_rewriting(job, ids, [before, after], &mut tally)?;
        }
        let all = columns.into_iter().chain(added.into_iter().map(Some)).zip(self.schema.fields());
        let columns = all.map(|(column, field)| match (column, &kept) {
            (Some(column), Some(kept)) => kept.filter(&column),
            (Some(column), None) => Ok(column),
            (None, _) => Ok(new_null_array(field.data_type(), count)),
        });
        let batch =
            batch::assemble(self.schema.clone(), columns.collect::<Result<_, _>>()?, count)?;
        Ok((batch::release(batch, 4)?, tally))
    }
}

/// Each batch with the number of its first row.
fn numbered(batches: Flow<RecordBatch>) -> Flow<(u64, RecordBatch)> {
    let mut rows = 0;
    let number = move |batch: RecordBatch| {
        rows += batch.num_rows() as u64;
        (rows - batch.num_rows() as u64, batch)
    };
    batches.map_ok(number).boxed()
}

impl Stage for Dedup {
    fn name(&self) -> &'static str {
        "DedupExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn unread(&self) -> Vec<usize> {
        let is_read =
            |column: &usize| self.stored.iter().chain(self.columns.iter()).any(|it| it == column);
        (0..self.input_schema.fields().len()).filter(|column| !is_read(column)).collect()
    }

    fn has_side_effects(&self) -> bool {
        self.call.selection.save_signatures.is_some()
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        Ok(self.decide(input.small_batches()?).try_flatten_stream().boxed())
    }

    fn passes(&self, column: usize) -> Option<usize> {
        (column < self.input_schema.fields().len()).then_some(column)
    }
}

impl fmt::Display for Dedup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.ledger.steps[0].op)?;
        if let Some(Method::MinHash { bands, rows, .. }) =
            self.call.signer.as_ref().map(|it| it.method())
        {
            write!(f, ", {bands} bands of {rows}")?;
        }
        let second = if self.reread.is_some() { "read the files again" } else { "apply" };
        write!(f, ", checkpoint -> decide -> {second}")
    }
}
