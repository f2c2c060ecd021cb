//! Files as a table in a logical plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableSource};

use dj_sql_core::Input;
use dj_sql_formats::Kind;

use super::files::{Files, Tag};
use super::input_file::{Format, InputFile, Surveyor};
use super::json::Shape;
use super::jsonl::JsonlSchema;
use super::listing;
use super::row_id::RowId;
use super::{ScanColumn, parquet};
use crate::pool::Pool;
use crate::report::Listener;

/// How the columns of JSONL are found.
#[derive(Debug, Clone, Default)]
pub struct Sampling {
    /// How many bytes to read. `None` is all of them.
    pub bytes: Option<u64>,
    /// The fields that operators read, and what they read them as.
    pub inputs: BTreeMap<String, Input>,
    /// Fields that must not turn up unseen after the sample.
    pub watched: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Source {
    Jsonl(Arc<JsonlSchema>),
    Parquet,
}

/// The files of one `FROM 'location'`, fixed when the query is planned.
#[derive(Debug, Clone)]
pub struct FileTable {
    pub wanted: Files,
    /// A name that no other table has.
    pub location: String,
    pub files: Arc<[InputFile]>,
    pub source: Source,
    /// The columns that are in the files.
    pub fields: SchemaRef,
    tags: Vec<Tag>,
    /// Those and the tags, followed by the row id and the record once a plan has asked for them.
    schema: SchemaRef,
}

impl FileTable {
    pub async fn open(
        wanted: &Files,
        sampling: &Sampling,
        pool: &Arc<Pool>,
        listener: &Listener,
    ) -> Result<Self> {
        let (owned, notified) = (wanted.clone(), listener.clone());
        let (is_parquet, files) = pool.run(move || listing::list(&owned, &notified)).await?;
        let texts = sampling.inputs.iter().filter(|(_, input)| **input != Input::Value);
        let mut texts: Vec<_> =
            texts.map(|(name, _)| name.clone()).chain(["text".to_owned()]).collect();
        let mut surveyed = Surveyor::assign(&files, texts.clone(), listener.clone());
        let is_csv =
            |file: &&InputFile| matches!(file.format, Format::Lines(Kind::Csv | Kind::Tsv));
        if files.iter().filter(is_csv).count() > 1 {
            // Each file finds its own types, and a column that is text in one must be so in all.
            let whole = Sampling { bytes: None, ..sampling.clone() };
            let shapes = JsonlSchema::infer(surveyed.clone(), &whole, pool).await?.shapes;
            let mixed =
                shapes.into_iter().filter(|(_, shape)| matches!(shape, Shape::Mixed { .. }));
            texts.extend(mixed.map(|(name, _)| name));
            surveyed = Surveyor::assign(&files, texts, Listener::default());
        }
        let files = surveyed;
        let (source, fields) = match is_parquet {
            false => {
                let schema = JsonlSchema::infer(files.clone(), sampling, pool).await?;
                if schema.is_empty {
                    listener.notice(&format!("{wanted} has no rows, so its columns are unknown"));
                }
                let fields = schema.to_arrow();
                (Source::Jsonl(Arc::new(schema)), fields)
            }
            true => (Source::Parquet, parquet::merged_schema(files.clone(), pool).await?),
        };
        if wanted.tags.contains(&Tag::Source) && fields.index_of(Tag::Source.column()).is_ok() {
            return plan_err!("{wanted}: the rows already have a column {}", Tag::Source.column());
        }
        Ok(Self::new(wanted.clone(), files, source, fields))
    }

    /// The same files, with the columns of all their rows.
    pub async fn unsampled(self, sampling: &Sampling, pool: &Arc<Pool>) -> Result<Self> {
        if !self.is_sampled() {
            return Ok(self);
        }
        let sampling = Sampling { bytes: None, ..sampling.clone() };
        let schema = JsonlSchema::infer(self.files.clone(), &sampling, pool).await?;
        let fields = schema.to_arrow();
        Ok(Self::new(self.wanted, self.files, Source::Jsonl(Arc::new(schema)), fields))
    }

    pub fn with_tag(mut self, tag: Tag) -> Self {
        self.wanted.tags.retain(|other| *other != tag);
        self.wanted.tags.push(tag);
        Self::new(self.wanted, self.files, self.source, self.fields)
    }

    fn new(wanted: Files, files: Arc<[InputFile]>, source: Source, fields: SchemaRef) -> Self {
        let (location, mut tags) = (wanted.to_string(), wanted.tags.clone());
        // The rows' own column comes first, as in Data-Juicer.
        tags.retain(|tag| fields.index_of(tag.column()).is_err());
        let all = fields.fields().iter().cloned().chain(tags.iter().map(|tag| tag.field().into()));
        let schema = Schema::new_with_metadata(all.collect::<Vec<_>>(), fields.metadata().clone());
        Self { wanted, location, files, source, fields, tags, schema: Arc::new(schema) }
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    /// Whether there are rows that were not looked at to find the columns.
    pub fn is_sampled(&self) -> bool {
        matches!(&self.source, Source::Jsonl(schema) if schema.is_sampled)
    }

    /// The table with two more columns of these names: the row id and, for JSONL, the record.
    pub fn with_origin(&self, row_id: &str, record: &str) -> Self {
        let mut fields = self.schema.fields().to_vec();
        fields.push(Arc::new(Field::new(row_id, RowId::data_type(), true)));
        if matches!(self.source, Source::Jsonl(_)) {
            fields.push(Arc::new(Field::new(record, DataType::BinaryView, true)));
        }
        let schema = Schema::new_with_metadata(fields, self.fields.metadata().clone());
        Self { schema: Arc::new(schema), ..self.clone() }
    }

    /// What the column with this index in [`TableSource::schema`] holds.
    pub fn column(&self, index: usize) -> ScanColumn {
        match index.checked_sub(self.fields.fields().len()) {
            None => ScanColumn::Field(index),
            Some(tag) if tag < self.tags.len() => ScanColumn::Tag(self.tags[tag]),
            Some(next) if next == self.tags.len() => ScanColumn::RowId,
            Some(_) => ScanColumn::Record,
        }
    }
}

impl TableSource for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        // A predicate only rules out row groups. Rows are filtered, and counted, in the chain.
        let support = match self.source {
            Source::Parquet => TableProviderFilterPushDown::Inexact,
            Source::Jsonl(_) => TableProviderFilterPushDown::Unsupported,
        };
        Ok(vec![support; filters.len()])
    }
}
