//! Writes the notes of all stages as one Parquet file.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::error::ArrowError;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use super::residue::Residue;
use super::{Gauge, Kind, Note};
use crate::exec::accounts::{Accounts, Place};
use crate::exec::job::Job;
use crate::io::row_id::RowId;

pub const NAME: &str = "dropped.parquet";
/// The version of its columns, which is in its metadata under this key.
const VERSION: u32 = 1;
const VERSION_KEY: &str = "dj-sql.ledger.version";

const BATCH_ROWS: usize = 8192;
/// What is held of the [residue](super::residue) before it spills.
const SORTING_BYTES: usize = 64 << 20;

/// One of the first rows that a step has changed or dropped.
#[derive(Debug, Clone)]
pub struct Example {
    /// From 1, as in the summary.
    pub step: usize,
    pub row: (PathBuf, RowId),
    pub stayer: Option<(PathBuf, RowId)>,
}

/// What a note is listed under.
#[derive(Clone, Copy)]
struct Heading<'a> {
    step: Option<usize>,
    op: &'a str,
    gauge: Option<&'a Gauge>,
}

struct Table<'a, W: Write + Send> {
    writer: ArrowWriter<W>,
    files: Vec<String>,
    waiting: Vec<(Heading<'a>, Note)>,
    /// How many more rows the summary counts as dropped.
    room: u64,
    cancelled: &'a AtomicBool,
}

fn batch(rows: &[(Heading<'_>, Note)], files: &[String]) -> Result<RecordBatch, ArrowError> {
    type Row<'a> = (Heading<'a>, Note);
    let texts = |values: &mut dyn Iterator<Item = Option<&str>>| {
        Arc::new(StringArray::from_iter(values)) as ArrayRef
    };
    let integers = |of: &dyn Fn(&Row<'_>) -> Option<u64>| {
        Arc::new(Int64Array::from_iter(rows.iter().map(|row| Some(of(row)? as i64)))) as ArrayRef
    };
    let numbers = |of: fn(&Note) -> Option<f64>| {
        Arc::new(Float64Array::from_iter(rows.iter().map(|(_, note)| of(note)))) as ArrayRef
    };
    let origin = |of: fn(&Note) -> Option<RowId>| {
        let file = |(_, note): &Row<'_>| Some(files.get(of(note)?.file as usize)?.as_str());
        [
            texts(&mut rows.iter().map(file)),
            integers(&|(_, note)| Some(of(note)?.position)),
            integers(&|(_, note)| Some(of(note)?.line).filter(|line| *line > 0)),
        ]
    };
    let ([file, position, line], [kept_file, kept_position, kept_line]) =
        (origin(|note| note.row), origin(|note| note.stayer));
    let columns =
        [
            ("file", file),
            ("position", position),
            ("line", line),
            ("step", integers(&|(heading, _)| Some(heading.step? as u64))),
            ("op", texts(&mut rows.iter().map(|(heading, _)| Some(heading.op)))),
            (
                "statistic",
                texts(&mut rows.iter().map(|(heading, note)| {
                    heading.gauge?.statistic_of(note.breach.rule.as_deref())
                })),
            ),
            ("value", numbers(|note| note.breach.value)),
            ("bound", numbers(|note| note.breach.bound)),
            ("rule", texts(&mut rows.iter().map(|(_, note)| note.breach.rule.as_deref()))),
            ("kept_file", kept_file),
            ("kept_position", kept_position),
            ("kept_line", kept_line),
        ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
}

fn properties() -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_key_value_metadata(Some(vec![KeyValue::new(VERSION_KEY.into(), VERSION.to_string())]));
    for name in ["position", "line", "kept_position", "kept_line"] {
        properties = properties
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    properties.set_column_dictionary_enabled("value".into(), false).build()
}

impl<'a, W: Write + Send> Table<'a, W> {
    fn add(&mut self, heading: Heading<'a>, note: Note) -> io::Result<()> {
        self.room = self.room.saturating_sub(1);
        self.waiting.push((heading, note));
        if self.waiting.len() < BATCH_ROWS { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let batch = batch(&self.waiting, &self.files).map_err(io::Error::other)?;
        self.waiting.clear();
        Ok(self.writer.write(&batch)?)
    }
}

/// Writes as many rows as the summary counts as dropped, or more if a join has hidden some from it by
/// repeating others. Gives the examples that the job is to trace.
pub fn write(
    job: &Job,
    accounts: &Accounts,
    out: impl Write + Send,
    cancelled: &Arc<AtomicBool>,
) -> io::Result<Vec<Example>> {
    let (paths, schema) = (job.files(), batch(&[], &[]).map_err(io::Error::other)?.schema());
    let mut table = Table {
        writer: ArrowWriter::try_new(out, schema, Some(properties()))?,
        files: paths.iter().map(|path| path.display().to_string()).collect(),
        waiting: Vec::new(),
        room: accounts.summary.dropped,
        cancelled,
    };
    // A row that has joined a group has come to no end of its own.
    let has_residue = job.follows_every_row() && accounts.summary.merged == 0;
    let workspace = job.workspace(SORTING_BYTES, cancelled);
    let mut residue = has_residue.then(|| Residue::new(&paths, workspace));
    let (mut examples, mut traced) = (Vec::new(), HashMap::new());
    let located = |id: Option<RowId>| Some((Path::to_owned(paths.get(id?.file as usize)?), id?));

    // After a join, several rows can stem from one that was read. So those before it come first.
    let mut stages: Vec<_> = accounts.stages.iter().map(|stage| (stage.place(), stage)).collect();
    stages.sort_by_key(|(place, _)| *place);
    let clauses = job.looseness.get().map_or("", |it| &it.clauses);
    let mut headings = vec![Heading { step: None, op: clauses, gauge: None }];
    for (place, stage) in stages.into_iter().filter(|(place, _)| *place != Place::AfterAggregate) {
        let ledger = stage.stage.ledger();
        let (notes, first) = (ledger.entries().notes.take()?, headings.len());
        headings.extend(ledger.steps.iter().zip(&stage.numbers).map(|(step, number)| Heading {
            step: Some(*number),
            op: &step.op,
            gauge: step.gauge.as_deref(),
        }));
        for note in Note::decode_all(notes) {
            let note = note?;
            if matches!(note.kind, Kind::Read | Kind::Settled) {
                residue.iter_mut().try_for_each(|residue| residue.add(&note))?;
                continue;
            }
            let label = first + note.step as usize;
            let heading = *headings.get(label).ok_or(io::ErrorKind::InvalidData)?;
            if job.traced_rows > 0
                && *traced.entry(heading.step).and_modify(|it| *it += 1).or_insert(1)
                    <= job.traced_rows
            {
                let example = |(step, row)| Example { step, row, stayer: located(note.stayer) };
                examples.extend(heading.step.zip(located(note.row)).map(example));
            }
            match (&mut residue, place) {
                _ if note.kind == Kind::Changed => {}
                (Some(residue), Place::AfterJoin) if note.row.is_some() => {
                    residue.suspect(&note, label as u32)?
                }
                (_, Place::AfterJoin) if table.room == 0 => {}
                (residue, _) => {
                    residue.iter_mut().try_for_each(|residue| residue.add(&note))?;
                    table.add(heading, note)?;
                }
            }
        }
    }

    for left in residue.map(Residue::rows).transpose()?.into_iter().flatten() {
        let (label, note) = left?;
        table.add(headings[label as usize], note)?;
    }
    while table.room > 0 {
        table.add(headings[0], Note::default())?;
    }
    table.flush()?;
    table.writer.close()?;
    Ok(examples)
}
