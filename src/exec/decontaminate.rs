//! Finds the rows that share a run of words with an item of a benchmark.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray, UInt32Array};
use arrow::compute::{cast, concat, filter_record_batch, is_not_null, is_null, take};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use dj_sql_dedup::NgramIndex;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::accounts::number_steps;
use super::dropped::{Breach, Note};
use super::job::Job;
use super::ledger::{Ledger, Nature, Step, Tally};
use super::stage::{Input, Pace, Stage};
use crate::io::batch;
use crate::io::row_id::RowId;
use crate::lock;
use crate::pool::Flow;
use crate::size;

/// The name of the table function.
pub const DECONTAMINATE: &str = "decontaminate";

pub struct Decontaminate {
    /// The input's column.
    text: usize,
    /// Its columns are the text and, unless the items go by their numbers, an id. Its rows are not
    /// the job's, so it is not a part of the job's plan.
    benchmark: Arc<dyn ExecutionPlan>,
    /// What comes instead of its rows, and a name for those.
    given: Mutex<Option<(String, Flow<RecordBatch>)>>,
    ngram: NonZeroUsize,
    /// Whether it adds columns, and drops nothing.
    flags: bool,
    schema: SchemaRef,
    ledger: Ledger,
}

/// That of the benchmark, and its items' ids.
type Index = (NgramIndex, Option<ArrayRef>);

struct Items {
    index: NgramIndex,
    ids: Vec<ArrayRef>,
    count: usize,
    too_short: usize,
}

impl Items {
    fn add(mut self, batch: &RecordBatch) -> Result<Self> {
        for text in cast(batch.column(0), &DataType::Utf8View)?.as_string_view() {
            let item =
                u32::try_from(self.count).map_err(|_| exec_datafusion_err!("too many items"))?;
            self.too_short += usize::from(!self.index.add(item, text.unwrap_or_default()));
            self.count += 1;
        }
        self.ids.extend(batch.columns().get(1).cloned());
        Ok(self)
    }
}

impl Decontaminate {
    pub fn new(
        job: &Arc<Job>,
        text: usize,
        benchmark: Arc<dyn ExecutionPlan>,
        ngram: NonZeroUsize,
        flags: bool,
        schema: SchemaRef,
    ) -> Self {
        let ledger =
            Ledger::new(job, vec![Step::new(DECONTAMINATE, Nature::Judges, false).by("item")]);
        Self { text, benchmark, given: Mutex::default(), ngram, flags, schema, ledger }
    }

    /// The rows of the benchmark. A bad one is an error, or the output would look cleaner than it is.
    pub fn items(&self, context: Arc<TaskContext>) -> Result<Flow<RecordBatch>> {
        let plan = self.benchmark.clone();
        let batches = Input::of(plan.clone(), context).batches()?;
        let end = stream::once(async move {
            let mut stages = number_steps(&plan).into_iter();
            match stages
                .find_map(|it| it.stage.ledger().entries().first_rejections.first().cloned())
            {
                Some(rejection) => {
                    exec_err!("{DECONTAMINATE}: the benchmark has a bad row: {rejection}")
                }
                None => Ok(stream::empty()),
            }
        });
        Ok(batches.chain(end.try_flatten()).boxed())
    }

    /// Makes it take `items` that have been stored. The job indexes those of one `name` only once.
    pub fn give(&self, name: String, items: Flow<RecordBatch>) {
        *lock(&self.given) = Some((name, items));
    }

    async fn index(&self, input: &Input) -> Result<Arc<Index>> {
        let given = lock(&self.given).take();
        let Some((name, items)) = given else {
            return self.read(self.items(input.context())?).await;
        };
        let kept = self.ledger.job.access().host.shared(&name, OnceCell::new);
        kept.get_or_try_init(|| self.read(items)).await.cloned()
    }

    async fn read(&self, mut batches: Flow<RecordBatch>) -> Result<Arc<Index>> {
        let (resources, ngram) = (&self.ledger.job.resources, self.ngram);
        let mut items =
            Items { index: NgramIndex::new(ngram), ids: Vec::new(), count: 0, too_short: 0 };
        while let Some(batch) = batches.try_next().await? {
            items = resources.pool.run(move || items.add(&batch)).await?;
            if items.index.bytes() > resources.budget(usize::MAX, 2) {
                let size = size::display(items.index.bytes() as u64);
                return exec_err!(
                    "{DECONTAMINATE}: the benchmark takes over {size}, which is more than half the memory limit"
                );
            }
        }
        let Items { index, ids, count, too_short } = items;
        if count == 0 {
            return exec_err!("{DECONTAMINATE}: the benchmark has no rows");
        } else if too_short == count {
            return exec_err!(
                "{DECONTAMINATE}: none of the benchmark's {count} items has {ngram} words. Lower `ngram`, or name another column with `benchmark_key`."
            );
        } else if too_short > 0 {
            resources.listener.notice(&format!(
                "{DECONTAMINATE}: {too_short} of the benchmark's {count} items have fewer than {ngram} words, and match nothing"
            ));
        }
        let ids: Vec<&dyn Array> = ids.iter().map(AsRef::as_ref).collect();
        Ok(Arc::new((index, (!ids.is_empty()).then(|| concat(&ids)).transpose()?)))
    }

    fn check(
        &self,
        index: &NgramIndex,
        ids: Option<&ArrayRef>,
        batch: &RecordBatch,
    ) -> Result<(RecordBatch, Tally)> {
        let (started, rows) = (Instant::now(), batch.num_rows());
        let texts = cast(batch.column(self.text), &DataType::Utf8View)?;
        let found = texts.as_string_view().iter().map(|text| {
            let (item, bytes) = index.find(text?)?;
            Some((item, &text?[bytes]))
        });
        let (items, matches): (Vec<_>, Vec<_>) = found.map(Option::unzip).unzip();
        let items = UInt32Array::from(items);
        let checked = if self.flags {
            let item =
                ids.map_or_else(|| cast(&items, &DataType::Int64), |ids| take(ids, &items, None))?;
            let is_found: BooleanArray = is_not_null(&items)?;
            let added: [ArrayRef; 3] =
                [Arc::new(is_found), item, Arc::new(StringArray::from(matches))];
            batch::assemble(self.schema.clone(), [batch.columns(), &added].concat(), rows)?
        } else {
            filter_record_batch(batch, &is_null(&items)?)?
        };
        let mut tally = Tally::dropping(rows, checked.num_rows());
        if self.ledger.job.notes_drops && !self.flags {
            let ids = RowId::column_in(batch);
            tally.notes.extend(items.iter().enumerate().filter_map(|(row, item)| {
                let breach = Breach { value: Some(item?.into()), ..Breach::default() };
                Some(Note::dropped(0, RowId::at(ids, row), breach))
            }));
        }
        tally.steps[0].time = started.elapsed();
        Ok((checked, tally))
    }
}

impl Stage for Decontaminate {
    fn name(&self) -> &'static str {
        "DecontaminateExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn pace(&self) -> Pace {
        Pace::Batches
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let checked = async move {
            let index = self.index(&input).await?;
            let (pool, stage) = (&self.ledger.job.resources.pool, self.clone());
            let check = move |batch| stage.check(&index.0, index.1.as_ref(), &batch);
            let checked = pool.map(input.small_batches()?, batch::bytes, check);
            Ok(checked.map(move |checked| self.ledger.record(checked?)))
        };
        Ok(checked.try_flatten_stream().boxed())
    }

    fn passes(&self, column: usize) -> Option<usize> {
        (column + if self.flags { 3 } else { 0 } < self.schema.fields().len()).then_some(column)
    }
}

impl fmt::Display for Decontaminate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ngram={}, flag={}", self.ngram, self.flags)
    }
}
