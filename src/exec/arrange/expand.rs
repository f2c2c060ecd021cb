//! Gives a row for each place in a row's lists: the chunks of a text, or the members of a group.

use std::fmt;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, RecordBatch, StringViewBuilder, UInt64Array,
};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::Reads;
use crate::exec::dropped::{Kind, Note};
use crate::exec::job::Job;
use crate::exec::ledger::{Cause, Ledger, Nature, Step, Tally};
use crate::exec::operands::{Physical, value_of};
use crate::exec::stage::{Input, Pace, Stage};
use crate::io::json::{Scanner, holds_json};
use crate::io::row_id::RowId;
use crate::io::{batch, write_error};
use crate::pool::{BATCH_BYTES, Flow};

pub const NAME: &str = "ExpandExec";

pub struct Expand {
    reads: Reads<Physical, usize>,
    /// The file that gets each row's field as a line.
    meta_path: Option<PathBuf>,
    /// Whether its rows may be groups. Those have the id of one member, which is not that of the others.
    forgets_ids: bool,
    schema: SchemaRef,
    ledger: Ledger,
}

/// What a column gives to the rows that one row becomes.
#[derive(Clone)]
enum Span {
    Each(Range<usize>),
    Same(Option<usize>),
}

/// A column's items, and each row's part of them.
type Items = (ArrayRef, Vec<Span>);

/// The rows that a batch becomes, which may be too many to make at once.
struct Expanded {
    columns: Vec<Items>,
    /// For each, the batch's row and the place in its lists.
    places: Vec<(usize, usize)>,
}

fn repeated(column: ArrayRef) -> Items {
    let spans = (0..column.len()).map(|row| Span::Same(Some(row))).collect();
    (column, spans)
}

fn items(field: &Field, column: &ArrayRef) -> Result<Items> {
    use DataType::{FixedSizeList, LargeList, List};
    if let List(item) | LargeList(item) | FixedSizeList(item, _) = column.data_type() {
        let lists = cast(column, &List(item.clone()))?;
        let lists = lists.as_list::<i32>();
        let spans =
            lists.offsets().windows(2).enumerate().map(|(row, ends)| match lists.is_valid(row) {
                true => Span::Each(ends[0] as usize..ends[1] as usize),
                false => Span::Same(None),
            });
        return Ok((lists.values().clone(), spans.collect()));
    }
    if !holds_json(field) {
        return Ok(repeated(column.clone()));
    }
    let (mut all, mut count, mut spans) = (StringViewBuilder::new(), 0, Vec::new());
    for text in cast(column, &DataType::Utf8View)?.as_string_view() {
        let (text, mut items) = (text.unwrap_or("null"), Vec::new());
        if Scanner::new(text).elements(&mut items).is_ok() {
            spans.push(Span::Each(count..count + items.len()));
        } else {
            spans.push(Span::Same(Some(count)));
            items = vec![text];
        }
        count += items.len();
        all.extend(items.into_iter().map(|item| (item != "null").then_some(item)));
    }
    Ok((cast(&all.finish(), column.data_type())?, spans))
}

/// About the bytes that a column gives to each part of `row`.
fn part_bytes((items, spans): &Items, row: usize) -> usize {
    let range = match &spans[row] {
        Span::Each(range) => range.clone(),
        Span::Same(item) => item.map_or(0..0, |item| item..item + 1),
    };
    1 + batch::column_bytes(&items.slice(range.start, range.len())) / range.len().max(1)
}

/// The records with empty texts in `fields`. Else each chunk of a text would carry the whole of it.
fn emptied(records: &ArrayRef, fields: &[String]) -> ArrayRef {
    let mut members = Vec::new();
    let records = records.as_binary_view().iter().map(|record| {
        let text = simdutf8::basic::from_utf8(record?).ok()?;
        Scanner::new(text).members(&mut members).ok()?;
        let (mut emptied, mut done) = (String::new(), 0);
        for member in &members {
            if member.value.starts_with('"') && fields.iter().any(|it| member.key == *it) {
                emptied.extend([&text[done..member.span.end - member.value.len()], "\"\""]);
                done = member.span.end;
            }
        }
        Some(emptied + &text[done..])
    });
    Arc::new(records.collect::<BinaryViewArray>())
}

impl Expand {
    pub fn new(
        job: &Arc<Job>,
        step: Step,
        reads: Reads<Physical, usize>,
        meta_path: Option<PathBuf>,
        follows_a_grouper: bool,
        schema: SchemaRef,
    ) -> Self {
        // A survey numbers its rows anew.
        let forgets_ids = follows_a_grouper && !job.is_survey();
        Self {
            reads,
            meta_path,
            forgets_ids,
            schema,
            ledger: Ledger::new(job, vec![Step { nature: Nature::Reshapes, ..step }]),
        }
    }

    fn expand(&self, batch: &RecordBatch) -> Result<(Expanded, Tally)> {
        let column = |source: usize| match &self.reads.record {
            Some((record, field)) if *record == source => {
                Ok(repeated(emptied(batch.column(source), field)))
            }
            _ if self.forgets_ids && self.reads.row_id == Some(source) => {
                Ok((batch.column(source).clone(), vec![Span::Same(None); batch.num_rows()]))
            }
            _ if self.reads.reshaped.contains(&source) => {
                items(batch.schema_ref().field(source), batch.column(source))
            }
            _ => Ok(repeated(batch.column(source).clone())),
        };
        let columns = self.reads.sources(batch.num_columns()).into_iter().map(column);
        let columns = columns.collect::<Result<Vec<Items>>>()?;
        let (mut places, mut tally) =
            (Vec::new(), Tally::dropping(batch.num_rows(), batch.num_rows()));
        for row in 0..batch.num_rows() {
            let mut lengths = columns.iter().filter_map(|(_, spans)| match &spans[row] {
                Span::Each(items) => Some(items.len()),
                Span::Same(_) => None,
            });
            let id = || RowId::at(self.reads.row_id.map(|column| batch.column(column)), row);
            let length = lengths.next().unwrap_or(1);
            if let Some(other) = lengths.find(|other| *other != length) {
                let why =
                    format!("its lists differ in length: one has {length} items, and one {other}");
                tally.rejected.push((id(), Cause::Step(0), why));
                continue;
            }
            tally.steps[0].dropped += u64::from(length == 0);
            if length == 0 && self.ledger.job.notes_drops {
                tally.notes.push(Note::new(Kind::Dropped, 0, id()));
            }
            tally.steps[0].added += length.saturating_sub(1) as u64;
            places.extend((0..length).map(|place| (row, place)));
        }
        Ok((Expanded { columns, places }, tally))
    }

    /// The rows, in batches of a bounded size however much each repeats.
    fn batches(self: Arc<Self>, expanded: Expanded) -> impl Iterator<Item = Result<RecordBatch>> {
        let Expanded { columns, places } = expanded;
        let mut start = 0;
        std::iter::from_fn(move || {
            // A row's parts are measured once, at the first of them.
            let (mut bytes, mut measured) = (0, (usize::MAX, 0));
            let fits = |(row, _): &&(usize, usize)| {
                if measured.0 != *row {
                    measured = (*row, columns.iter().map(|items| part_bytes(items, *row)).sum());
                }
                bytes += measured.1;
                bytes - measured.1 < BATCH_BYTES
            };
            let count = places[start..].iter().take_while(fits).count();
            start += count;
            let batch = (count > 0).then(|| self.batch(&columns, &places[start - count..start]));
            if start == places.len() {
                self.ledger.entries().leave_mark();
            }
            batch
        })
    }

    fn batch(&self, columns: &[Items], places: &[(usize, usize)]) -> Result<RecordBatch> {
        let columns = columns.iter().map(|(items, spans)| {
            let indices = places.iter().map(|(row, place)| match &spans[*row] {
                Span::Each(items) => Some((items.start + place) as u64),
                Span::Same(item) => item.map(|item| item as u64),
            });
            take(items, &indices.collect::<UInt64Array>(), None)
        });
        let columns = columns.collect::<Result<_, _>>()?;
        self.ledger.entries().rows_out += places.len() as u64;
        batch::assemble(self.schema.clone(), columns, places.len())
    }

    /// `batches`, whose fields go to [`Self::meta_path`] as they pass.
    fn writing_meta(self: Arc<Self>, batches: Flow<RecordBatch>) -> Result<Flow<RecordBatch>> {
        let Some(path) = self.meta_path.clone() else { return Ok(batches) };
        let (staged, file) = self.ledger.job.create(&path)?;
        self.ledger.job.commit_later(staged);
        let mut file = BufWriter::new(file);
        let write = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            for field in &self.reads.fields {
                let lines = value_of(field, &batch, None)?;
                let mut lines = lines.as_string_view().iter().flatten();
                let written = lines.try_for_each(|line| writeln!(file, "{line}"));
                written.and_then(|()| file.flush()).map_err(|error| write_error(&path, error))?;
            }
            Ok(batch)
        };
        Ok(batches.map(write).boxed())
    }
}

impl Stage for Expand {
    fn name(&self) -> &'static str {
        NAME
    }

    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn pace(&self) -> Pace {
        if self.has_side_effects() { Pace::Whole } else { Pace::Batches }
    }

    fn has_side_effects(&self) -> bool {
        self.meta_path.is_some()
    }

    fn run(self: Arc<Self>, input: Input) -> Result<Flow<RecordBatch>> {
        let (batches, stage) = (self.clone().writing_meta(input.small_batches()?)?, self.clone());
        let expand = move |batch| stage.ledger.timed(|| stage.expand(&batch));
        let expanded = self.ledger.job.resources.pool.map(batches, batch::bytes, expand);
        let batches = expanded.map(move |expanded| -> Result<_> {
            let (expanded, tally) = expanded?;
            self.ledger.count(tally)?;
            Ok(stream::iter(self.clone().batches(expanded)))
        });
        Ok(batches.try_flatten().boxed())
    }
}

impl fmt::Display for Expand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.ledger.steps[0].op)
    }
}
