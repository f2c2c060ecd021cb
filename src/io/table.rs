//! Files as a table in a logical plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::{Column, Result, plan_err};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableSource};

use dj_sql_core::Input;
use dj_sql_formats::Kind;

use super::files::{Files, Tag};
use super::format::{Family, Format};
use super::input_file::{InputFile, Surveyor};
use super::json::Shape;
use super::jsonl::{self, JsonlSchema};
use super::listing;
use super::row_id::RowId;
use super::scout::Glimpse;
use super::webdataset::{SampleSchema, Seen};
use super::{Place, ScanColumn, columnar, hive, media};
use crate::board::Standing;
use crate::limits;
use crate::pool;
use crate::report::Listener;
use crate::resources::Resources;

/// How the columns of JSONL and of shards are found.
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
    /// Parquet or Arrow.
    Columns,
    /// The shards of a WebDataset.
    Samples(Arc<SampleSchema>),
    Media,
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
    /// Those that their folders and the tags add.
    added: Vec<ScanColumn>,
    /// All of them, followed by the row id and the record once a plan has asked for them.
    schema: SchemaRef,
}

/// Says how far the search for columns is, until it is dropped: that may read all of a data set.
fn show_progress(
    files: &Arc<[InputFile]>,
    sampling: &Sampling,
    resources: &Resources,
) -> impl Send + use<> {
    let read = |files: &[InputFile]| files.iter().map(|file| file.scale.bytes_read()).sum::<u64>();
    let all = files.iter().map(|file| file.blob.bytes).sum::<u64>();
    let (watched, before, total) =
        (files.clone(), read(files), sampling.bytes.map_or(all, |most| most.min(all)));
    resources.board.post(move || Standing {
        activity: "finding columns".to_owned(),
        done: Some(read(&watched).saturating_sub(before)),
        total: Some(total),
        ..Standing::default()
    })
}

/// What the files show elsewhere, if they must all be read and others can do that.
async fn scouted(
    (wanted, files): (&Files, &Arc<[InputFile]>),
    sampling: &Sampling,
    resources: &Resources,
) -> Result<Option<Vec<Glimpse>>> {
    match resources.scout.get().filter(|_| sampling.bytes.is_none()) {
        Some(scout) => scout.look(wanted, files, resources).await.map(Some),
        None => Ok(None),
    }
}

async fn infer(
    table @ (_, files): (&Files, &Arc<[InputFile]>),
    sampling: &Sampling,
    resources: &Resources,
) -> Result<JsonlSchema> {
    let _progress = show_progress(files, sampling, resources);
    let (mut shapes, mut is_sampled) = Default::default();
    match scouted(table, sampling, resources).await? {
        Some(all) => all.into_iter().for_each(|it| Shape::merge_members(&mut shapes, it.lines)),
        None => {
            let start = Place::default();
            (shapes, is_sampled) =
                jsonl::shapes(files.clone(), start, sampling.bytes, &resources.pool).await?;
        }
    }
    Ok(JsonlSchema::new(shapes, is_sampled, sampling))
}

async fn infer_samples(
    table @ (_, files): (&Files, &Arc<[InputFile]>),
    sampling: &Sampling,
    resources: &Resources,
) -> Result<Arc<SampleSchema>> {
    let _progress = show_progress(files, sampling, resources);
    let (mut seen, mut is_sampled) = (Seen::default(), false);
    match scouted(table, sampling, resources).await? {
        Some(all) => all.into_iter().try_for_each(|it| seen.add(it.samples))?,
        None => {
            (seen, is_sampled) =
                Seen::in_files(files.clone(), sampling.bytes, &resources.pool).await?;
        }
    }
    Ok(Arc::new(SampleSchema::new(seen, is_sampled, sampling)))
}

impl FileTable {
    pub async fn open(
        wanted: &Files,
        sampling: &Sampling,
        resources: &Resources,
        listener: &Listener,
    ) -> Result<Self> {
        let (pool, record_size) = (&resources.pool, limits::record_size(resources.memory_limit));
        let (owned, storage, notified) =
            (wanted.clone(), resources.storage.clone(), listener.clone());
        let (family, files) =
            pool::wait_on(move || listing::list(&owned, &storage, &notified)).await?;
        let texts = sampling.inputs.iter().filter(|(_, input)| **input != Input::Value);
        let mut texts: Vec<_> =
            texts.map(|(name, _)| name.clone()).chain(["text".to_owned()]).collect();
        let mut surveyed =
            Surveyor::new(texts.clone(), record_size, listener.clone()).assign(&files);
        let is_csv =
            |file: &&InputFile| matches!(file.format, Format::Lines(Kind::Csv | Kind::Tsv));
        if files.iter().filter(is_csv).count() > 1 {
            // Each file finds its own types, and a column that is text in one must be so in all.
            let whole = Sampling { bytes: None, ..sampling.clone() };
            let shapes = infer((wanted, &surveyed), &whole, resources).await?.shapes;
            let mixed =
                shapes.into_iter().filter(|(_, shape)| matches!(shape, Shape::Mixed { .. }));
            texts.extend(mixed.map(|(name, _)| name));
            surveyed = Surveyor::new(texts, record_size, Listener::default()).assign(&files);
        }
        let files = surveyed;
        let (source, fields) = match family {
            Family::Lines => {
                let schema = infer((wanted, &files), sampling, resources).await?;
                if schema.is_empty {
                    listener.notice(&format!("{wanted} has no rows, so its columns are unknown"));
                }
                for key in
                    hive::fields(&files).iter().filter(|it| schema.shapes.contains_key(it.name()))
                {
                    listener.notice(&format!(
                        "rows of {wanted} have their own `{}`, so the folders' is not used",
                        key.name()
                    ));
                }
                let fields = schema.to_arrow();
                (Source::Jsonl(Arc::new(schema)), fields)
            }
            Family::Columns => {
                (Source::Columns, columnar::merged_schema(files.clone(), pool).await?)
            }
            Family::Samples => {
                let schema = infer_samples((wanted, &files), sampling, resources).await?;
                if schema.is_empty {
                    listener.notice(&format!("{wanted} has no rows, so its columns are unknown"));
                }
                schema.notices.iter().for_each(|notice| listener.notice(notice));
                (Source::Samples(schema.clone()), schema.to_arrow())
            }
            Family::Media => (Source::Media, media::schema(&files)),
        };
        if wanted.tags.contains(&Tag::Source) && fields.index_of(Tag::Source.column()).is_ok() {
            return plan_err!("{wanted}: the rows already have a column {}", Tag::Source.column());
        }
        Ok(Self::new(wanted.clone(), files, source, fields))
    }

    /// The same files, with the columns of all their rows.
    pub async fn unsampled(self, sampling: &Sampling, resources: &Resources) -> Result<Self> {
        if !self.is_sampled() {
            return Ok(self);
        }
        let sampling = Sampling { bytes: None, ..sampling.clone() };
        if let Source::Samples(sampled) = &self.source {
            let schema = infer_samples((&self.wanted, &self.files), &sampling, resources).await?;
            let new = schema.notices.iter().filter(|notice| !sampled.notices.contains(notice));
            new.for_each(|notice| resources.listener.notice(notice));
            let fields = schema.to_arrow();
            return Ok(Self::new(self.wanted, self.files, Source::Samples(schema), fields));
        }
        let schema = infer((&self.wanted, &self.files), &sampling, resources).await?;
        let fields = schema.to_arrow();
        Ok(Self::new(self.wanted, self.files, Source::Jsonl(Arc::new(schema)), fields))
    }

    pub fn with_tag(mut self, tag: Tag) -> Self {
        self.wanted.tags.retain(|other| *other != tag);
        self.wanted.tags.push(tag);
        Self::new(self.wanted, self.files, self.source, self.fields)
    }

    pub(super) fn new(
        wanted: Files,
        files: Arc<[InputFile]>,
        source: Source,
        fields: SchemaRef,
    ) -> Self {
        let keys = hive::fields(&files).into_iter().map(|field| (ScanColumn::Key, field));
        let tags = wanted.tags.iter().map(|tag| (ScanColumn::Tag(*tag), tag.field()));
        // The rows' own column comes first, as in Data-Juicer.
        let (added, more): (_, Vec<Field>) =
            keys.chain(tags).filter(|(_, field)| fields.index_of(field.name()).is_err()).unzip();
        let all = fields.fields().iter().cloned().chain(more.into_iter().map(Arc::new));
        let schema = Schema::new_with_metadata(all.collect::<Vec<_>>(), fields.metadata().clone());
        Self {
            location: wanted.to_string(),
            wanted,
            files,
            source,
            fields,
            added,
            schema: Arc::new(schema),
        }
    }

    /// Whether `filter` reads columns of Hive partitions, and no others.
    pub fn is_on_keys(&self, filter: &Expr) -> bool {
        let is_key = |column: &&Column| {
            self.schema.index_of(&column.name).is_ok_and(|it| self.column(it) == ScanColumn::Key)
        };
        filter.any_column_refs() && filter.column_refs().iter().all(is_key)
    }

    /// A row for each file, with the columns of its partition.
    pub fn keys(&self) -> Result<RecordBatch> {
        let keys = self
            .schema
            .fields()
            .iter()
            .enumerate()
            .filter(|(index, _)| self.column(*index) == ScanColumn::Key);
        let columns = keys
            .map(|(_, field)| Ok((field.name(), hive::column(field, self.files.iter())?, true)));
        Ok(RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?)?)
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.blob.bytes).sum()
    }

    /// About how many of those lie before `place`, which a scan has reached.
    pub fn bytes_before(&self, place: Place) -> u64 {
        let within = self
            .files
            .get(place.file)
            .map_or(0, |it| it.scale.bytes_before(place.offset).min(it.blob.bytes));
        within + self.files.iter().take(place.file).map(|file| file.blob.bytes).sum::<u64>()
    }

    /// Whether there are rows that were not looked at to find the columns.
    pub fn is_sampled(&self) -> bool {
        matches!(&self.source, Source::Jsonl(schema) if schema.is_sampled)
            || matches!(&self.source, Source::Samples(schema) if schema.is_sampled)
    }

    /// The fields that its rows' records are known to have, if they have records.
    pub fn record_fields(&self) -> Option<Vec<FieldRef>> {
        let fields = self.fields.fields().iter().cloned();
        match self.source {
            Source::Jsonl(_) => Some(fields.collect()),
            Source::Samples(_) => Some(fields.chain([SampleSchema::hidden_field()]).collect()),
            Source::Columns | Source::Media => None,
        }
    }

    /// The table with two more columns of these names: the row id and any record.
    pub fn with_origin(&self, row_id: &str, record: &str) -> Self {
        let mut fields = self.schema.fields().to_vec();
        fields.push(Arc::new(Field::new(row_id, RowId::data_type(), true)));
        if self.record_fields().is_some() {
            fields.push(Arc::new(Field::new(record, DataType::BinaryView, true)));
        }
        let schema = Schema::new_with_metadata(fields, self.fields.metadata().clone());
        Self { schema: Arc::new(schema), ..self.clone() }
    }

    /// What the column with this index in [`TableSource::schema`] holds.
    pub fn column(&self, index: usize) -> ScanColumn {
        match index.checked_sub(self.fields.fields().len()) {
            None => ScanColumn::Field(index),
            Some(added) if added < self.added.len() => self.added[added],
            Some(next) if next == self.added.len() => ScanColumn::RowId,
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
        // A predicate only rules out files and row groups. Rows are filtered, and counted, in the chain.
        let support = |filter: &&Expr| match self.source {
            Source::Columns => TableProviderFilterPushDown::Inexact,
            _ if self.is_on_keys(filter) => TableProviderFilterPushDown::Inexact,
            _ => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }
}
