//! The ledger's Parquet file. Its columns are encoded side by side, as the job's threads are idle by then.

use std::io::Write;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::thread;

use arrow::array::{ArrayRef, Float64Array, Int64Array, StringArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::{Gauge, Note};
use crate::io::row_id::RowId;
use crate::lock;

/// The version of its columns, which is in its metadata under this key.
const VERSION: u32 = 1;
const VERSION_KEY: &str = "dj-sql.ledger.version";

const BATCH_ROWS: usize = 1 << 15;
const GROUP_ROWS: usize = 1 << 20;

/// What a note is listed under.
#[derive(Clone, Copy)]
pub struct Heading<'a> {
    pub step: Option<usize>,
    pub op: &'a str,
    pub gauge: Option<&'a Gauge>,
}

struct Rows<'a> {
    files: Vec<String>,
    waiting: Vec<(Heading<'a>, Note)>,
}

type Column = fn(&Rows<'_>) -> ArrayRef;

const COLUMNS: [(&str, Column); 12] = [
    ("file", |rows| rows.file(|note| note.row)),
    ("position", |rows| rows.integers(|_, note| Some(note.row?.position))),
    ("line", |rows| rows.integers(|_, note| line(note.row))),
    ("step", |rows| rows.integers(|heading, _| Some(heading.step? as u64))),
    ("op", |rows| rows.texts(|heading, _| Some(heading.op))),
    ("statistic", |rows| {
        rows.texts(|heading, note| heading.gauge?.statistic_of(note.breach.rule.as_deref()))
    }),
    ("value", |rows| rows.numbers(|note| note.breach.value)),
    ("bound", |rows| rows.numbers(|note| note.breach.bound)),
    ("rule", |rows| rows.texts(|_, note| note.breach.rule.as_deref())),
    ("kept_file", |rows| rows.file(|note| note.stayer)),
    ("kept_position", |rows| rows.integers(|_, note| Some(note.stayer?.position))),
    ("kept_line", |rows| rows.integers(|_, note| line(note.stayer))),
];

fn line(id: Option<RowId>) -> Option<u64> {
    Some(id?.line).filter(|line| *line > 0)
}

impl<'a> Rows<'a> {
    fn texts<'b>(&'b self, of: impl Fn(&'b Heading<'a>, &'b Note) -> Option<&'b str>) -> ArrayRef {
        Arc::new(StringArray::from_iter(
            self.waiting.iter().map(|(heading, note)| of(heading, note)),
        ))
    }

    fn integers(&self, of: impl Fn(&Heading<'_>, &Note) -> Option<u64>) -> ArrayRef {
        let values = self.waiting.iter().map(|(heading, note)| Some(of(heading, note)? as i64));
        Arc::new(Int64Array::from_iter(values))
    }

    fn numbers(&self, of: impl Fn(&Note) -> Option<f64>) -> ArrayRef {
        Arc::new(Float64Array::from_iter(self.waiting.iter().map(|(_, note)| of(note))))
    }

    fn file(&self, of: impl Fn(&Note) -> Option<RowId>) -> ArrayRef {
        self.texts(|_, note| Some(self.files.get(of(note)?.file as usize)?.as_str()))
    }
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

pub struct File<'a, W: Write + Send> {
    out: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    /// Those of the open row group, if there is one.
    writers: Vec<ArrowColumnWriter>,
    rows_in_group: usize,
    rows: Rows<'a>,
    threads: usize,
}

impl<'a, W: Write + Send> File<'a, W> {
    /// `files` are the inputs' paths, by their ordinals.
    pub fn new(out: W, files: Vec<String>, threads: usize) -> Result<Self> {
        let rows = Rows { files, waiting: Vec::new() };
        let fields =
            COLUMNS.map(|(name, of)| Field::new(name, of(&rows).data_type().clone(), true));
        let schema = Arc::new(Schema::new(fields.to_vec()));
        let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties()))?;
        let (out, factory) = writer.into_serialized_writer()?;
        Ok(Self { out, factory, schema, writers: Vec::new(), rows_in_group: 0, rows, threads })
    }

    pub fn add(&mut self, heading: Heading<'a>, note: Note) -> Result<()> {
        self.rows.waiting.push((heading, note));
        if self.rows.waiting.len() == BATCH_ROWS {
            self.encode()?;
        }
        if self.rows_in_group >= GROUP_ROWS { self.close_group() } else { Ok(()) }
    }

    fn encode(&mut self) -> Result<()> {
        if self.writers.is_empty() {
            self.writers =
                self.factory.create_column_writers(self.out.flushed_row_groups().len())?;
        }
        let (rows, columns) = (&self.rows, self.schema.fields().iter().zip(COLUMNS));
        let columns = Mutex::new(columns.zip(&mut self.writers));
        let next = || lock(&columns).next();
        let work = || {
            std::iter::from_fn(next).try_for_each(|((field, (_, column)), writer)| {
                compute_leaves(field, &column(rows))?.iter().try_for_each(|leaf| writer.write(leaf))
            })
        };
        thread::scope(|scope| {
            // Where a thread cannot start, the others do its part.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others = Vec::from_iter((1..self.threads.min(COLUMNS.len())).filter_map(start));
            work()?;
            others.into_iter().try_for_each(|it| it.join().unwrap_or_else(|it| resume_unwind(it)))
        })?;
        self.rows_in_group += self.rows.waiting.len();
        self.rows.waiting.clear();
        Ok(())
    }

    fn close_group(&mut self) -> Result<()> {
        let mut group = self.out.next_row_group()?;
        for writer in self.writers.drain(..) {
            writer.close()?.append_to_row_group(&mut group)?;
        }
        self.rows_in_group = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.rows.waiting.is_empty() {
            self.encode()?;
        }
        if self.rows_in_group > 0 {
            self.close_group()?;
        }
        self.out.close().map(drop)
    }
}
