//! Runs a selector or a grouper: all rows go in as bytes, and come back in their new order.

use std::fmt;
use std::iter::Peekable;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, AsArray, ListArray, RecordBatch, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use dj_sql_core::{Quota, Rule};
use dj_sql_select::{Arranged, Arranging, Placed, key};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};

use super::Reads;
use super::unchosen::Unchosen;
use crate::exec::checkpoint::Checkpoint;
use crate::exec::dropped::Gauge;
use crate::exec::job::{Cancel, Job};
use crate::exec::ledger::{Cause, Ledger, Nature, Step, Tally};
use crate::exec::operands::{Physical, value_of};
use crate::exec::stage::{Input, Stage};
use crate::io::batch;
use crate::io::row_id::RowId;
use crate::operators::Call;
use crate::pool::{BATCH_BYTES, Flow, Piece};

/// What is held of the rows before they spill.
const SORTING_BYTES: usize = 256 << 20;

type Placing = Peekable<Box<dyn Iterator<Item = std::io::Result<Placed>> + Send>>;

pub struct Arrange {
    rule: Rule,
    reads: Reads<Physical, usize>,
    converter: RowConverter,
    input: SchemaRef,
    schema: SchemaRef,
    ledger: Ledger,
}

/// A batch on its way in. A row that is rejected has no key.
struct Keyed {
    rows: Rows,
    keys: Vec<Option<Vec<u8>>>,
    ids: Option<ArrayRef>,
    /// The number that each row is ranked by, if it is one.
    values: Vec<f64>,
    tally: Tally,
}

fn failed(error: std::io::Error) -> datafusion::common::DataFusionError {
    exec_datafusion_err!("{error} --temp-dir sets the folder.")
}

impl Arrange {
    pub fn new(
        job: &Arc<Job>,
        call: &Call,
        mut rule: Rule,
        reads: Reads<Physical, usize>,
        input: SchemaRef,
        schema: SchemaRef,
    ) -> Result<Self> {
        if let (Rule::Top { as_numbers, .. }, Some(field)) = (&mut rule, reads.fields.first()) {
            // The infinities arrive as texts.
            *as_numbers |= field.data_type(&input)?.is_floating();
        }
        let fields = input.fields().iter().map(|field| SortField::new(field.data_type().clone()));
        let converter = RowConverter::new(fields.collect())?;
        let nature = if rule == Rule::Group { Nature::Reshapes } else { Nature::Chooses };
        let quota = if let Rule::Top { quota, .. } | Rule::Sample(quota) = rule {
            quota
        } else {
            Quota::default()
        };
        let gauge =
            Gauge { statistic: call.fields().into_iter().next(), quota, ..Gauge::default() };
        let step = Step { nature, gauge: Some(Arc::new(gauge)), ..Step::of(call) };
        Ok(Self { rule, reads, converter, input, schema, ledger: Ledger::new(job, vec![step]) })
    }

    fn keyed(&self, batch: &RecordBatch) -> Result<Keyed> {
        let (started, mut tally) =
            (Instant::now(), Tally::dropping(batch.num_rows(), batch.num_rows()));
        let ids = self.reads.row_id.map(|column| batch.column(column));
        let columns = self.reads.fields.iter().map(|field| value_of(field, batch, None));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let keys = (0..batch.num_rows()).map(|row| {
            let fields = columns.iter().map(|column| column.as_string_view().value(row));
            let key = key(&self.rule, &fields.collect::<Vec<_>>());
            key.map_err(|why| {
                tally.rejected.push((RowId::at(ids, row), Cause::Step(0), why.to_string()))
            })
            .ok()
        });
        let (keys, rows) = (keys.collect(), self.converter.convert_columns(batch.columns())?);
        tally.steps[0].time = started.elapsed();
        let ranked =
            columns.first().filter(|_| matches!(self.rule, Rule::Top { .. } | Rule::Range { .. }));
        let value = |row| ranked?.as_string_view().value(row).parse().ok();
        let values = (0..batch.num_rows()).map(|row| value(row).unwrap_or(f64::NAN)).collect();
        Ok(Keyed { rows, keys, ids: ids.cloned(), values, tally })
    }

    async fn arrange(self: Arc<Self>, batches: Flow<RecordBatch>) -> Result<Flow<RecordBatch>> {
        let (job, cancel, stage) = (&self.ledger.job, Cancel::default(), self.clone());
        let pool = job.resources.pool.clone();
        let mut arranging =
            Arranging::new(self.rule.clone(), job.workspace(SORTING_BYTES, &cancel.0));
        let mut keyed = pool.map(batches, batch::bytes, move |batch| stage.keyed(&batch));
        let unchosen = Unchosen::new(job, &self.rule, &cancel).map(Arc::new);
        while let Some(Keyed { rows, keys, ids, values, tally }) = keyed.try_next().await? {
            self.ledger.count(tally)?;
            let (stage, unchosen) = (self.clone(), unchosen.clone());
            let add = move || {
                let taken: Vec<usize> =
                    (0..keys.len()).filter(|row| keys[*row].is_some()).collect();
                unchosen.iter().try_for_each(|it| it.add(ids.as_ref(), &values, &taken))?;
                for (index, key) in keys.iter().enumerate() {
                    // With no columns there are no bytes.
                    let row = if rows.num_rows() > 0 { rows.row(index).data() } else { &[] };
                    key.iter().try_for_each(|key| arranging.add(key, row)).map_err(failed)?;
                }
                Ok(arranging)
            };
            arranging = pool.run(move || stage.ledger.timed(add)).await?;
        }
        let stage = self.clone();
        let finish = move || stage.ledger.timed(|| arranging.finish().map_err(failed));
        let Arranged { rows, dropped, added, merged } = pool.run(finish).await?;
        let mut tally = Tally::new(0, 1);
        (tally.steps[0].dropped, tally.steps[0].added, tally.steps[0].merged) =
            (dropped, added, merged);
        self.ledger.count(tally)?;

        let (stage, mut rows, mut unchosen) =
            (self.clone(), rows.peekable(), unchosen.filter(|_| dropped > 0));
        let is_noted = unchosen.is_some();
        let mut next = move || {
            let batch = stage.ledger.timed(|| stage.next_batch(&mut rows, unchosen.as_deref()))?;
            unchosen.take_if(|_| batch.is_none()).map_or(Ok(()), |it| it.note(&stage.ledger))?;
            Ok(batch)
        };
        let piece: Piece<RecordBatch> = Box::new(std::iter::from_fn(move || next().transpose()));
        let mut batches = pool.read_ahead(stream::iter([Ok(piece)]).boxed(), 2);
        // The rows that go are known only after the last that stays, which a limit may not wait for.
        if is_noted && job.looseness.get().is_some_and(|it| !it.clauses.is_empty()) {
            let all = Arc::new(Checkpoint::write(batches, &job.resources).await?);
            batches = all.read(&pool, |_, batch| Ok(batch));
        }
        let record = move |batch: Result<RecordBatch>| {
            let _until_the_end = &cancel;
            self.ledger.record((batch?, Tally::default()))
        };
        Ok(batches.map(record).boxed())
    }

    fn next_batch(
        &self,
        placed: &mut Placing,
        unchosen: Option<&Unchosen>,
    ) -> Result<Option<RecordBatch>> {
        let (mut rows, mut starts, mut bytes) = (Vec::new(), Vec::new(), 0);
        let goes_on = |next: &std::io::Result<Placed>| !matches!(next, Ok(it) if !it.is_merged);
        while let Some(next) = placed.next_if(|next| bytes < BATCH_BYTES || goes_on(next)) {
            let Placed { row, index, is_merged } = next.map_err(failed)?;
            unchosen.map_or(Ok(()), |it| it.choose(index))?;
            starts.extend((!is_merged).then_some(rows.len()));
            bytes += row.len() + size_of::<Vec<u8>>();
            if bytes > i32::MAX as usize {
                let op = &self.ledger.steps[0].op;
                return exec_err!("{op}: a group is over 2 GiB, too large for one row");
            }
            rows.push(row);
        }
        if rows.is_empty() {
            return Ok(None);
        }
        let parser = self.converter.parser();
        let columns = self.converter.convert_rows(rows.iter().map(|row| parser.parse(row)))?;
        let firsts = UInt64Array::from_iter_values(starts.iter().map(|start| *start as u64));
        let offsets = starts.iter().copied().chain([rows.len()]).map(|offset| offset as i32);
        let offsets = OffsetBuffer::new(offsets.collect());
        let sources = self.reads.sources(columns.len());
        let output = sources.into_iter().zip(self.schema.fields()).map(|(source, field)| {
            // A nested dictionary comes back as its values.
            let column = cast(&columns[source], self.input.field(source).data_type())?;
            Ok(match field.data_type() {
                DataType::List(item) if self.reads.reshaped.contains(&source) => {
                    Arc::new(ListArray::try_new(item.clone(), offsets.clone(), column, None)?)
                        as ArrayRef
                }
                _ if starts.len() < rows.len() => take(&column, &firsts, None)?,
                _ => column,
            })
        });
        batch::assemble(self.schema.clone(), output.collect::<Result<_>>()?, starts.len()).map(Some)
    }
}

impl Stage for Arrange {
    fn name(&self) -> &'static str {
        "ArrangeExec"
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        Ok(self.arrange(input.small_batches()?).try_flatten_stream().boxed())
    }
}

impl fmt::Display for Arrange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.ledger.steps[0].op)
    }
}
