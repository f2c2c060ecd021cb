//! A table as another machine gets it: where its files are, and the columns that were found in them.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::common::{Result, exec_err, internal_datafusion_err, plan_err};
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::input_file::{InputFile, Surveyor, digest};
use super::jsonl::JsonlSchema;
use super::storage::is_pipe;
use super::webdataset::SampleSchema;
use super::{FileTable, Source, listing, media};
use crate::report::Listener;
use crate::resources::Resources;
use crate::{limits, pool};

/// There may be millions of files, so each machine lists them, and checks that it has the same.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inventory {
    wanted: Files,
    digest: String,
    /// The columns that stay text.
    texts: Vec<String>,
}

impl Inventory {
    pub fn of(wanted: &Files, files: &[InputFile]) -> Result<Self> {
        if let Some(pipe) = wanted.locations.iter().find(|it| is_pipe(it.as_ref())) {
            return plan_err!("a cluster cannot read {pipe}, which is a pipe of this machine");
        }
        let texts = files.first().map(|file| file.texts().to_vec()).unwrap_or_default();
        Ok(Self { wanted: wanted.clone(), digest: digest(files), texts })
    }

    pub async fn list(&self, resources: &Resources) -> Result<Arc<[InputFile]>> {
        let (wanted, storage) = (self.wanted.clone(), resources.storage.clone());
        let list = move || listing::list(&wanted, &storage, &Listener::default());
        let (_, files) = pool::wait_on(list).await?;
        if digest(&files) != self.digest {
            return exec_err!(
                "{} is not as the client has seen it. It has changed, or it is not on storage that \
                 both share.",
                self.wanted
            );
        }
        let record_size = limits::record_size(resources.memory_limit);
        Ok(Surveyor::new(self.texts.clone(), record_size, resources.listener.clone())
            .assign(&files))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Columns {
    Jsonl(Arc<JsonlSchema>),
    /// An Arrow stream without rows, in Base64.
    Stored(String),
    Samples(Arc<SampleSchema>),
    Media,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outline {
    inventory: Inventory,
    columns: Columns,
}

impl Outline {
    pub fn of(table: &FileTable) -> Result<Self> {
        let columns = match &table.source {
            Source::Jsonl(schema) => Columns::Jsonl(schema.clone()),
            Source::Columns => Columns::Stored(
                STANDARD.encode(StreamWriter::try_new(Vec::new(), &table.fields)?.into_inner()?),
            ),
            Source::Samples(schema) => Columns::Samples(schema.clone()),
            Source::Media => Columns::Media,
        };
        Ok(Self { inventory: Inventory::of(&table.wanted, &table.files)?, columns })
    }

    /// Reads none of the files.
    pub async fn open(&self, resources: &Resources) -> Result<FileTable> {
        let files = self.inventory.list(resources).await?;
        let (source, fields) = match &self.columns {
            Columns::Jsonl(schema) => (Source::Jsonl(schema.clone()), schema.to_arrow()),
            Columns::Stored(stream) => (Source::Columns, stored_schema(stream)?),
            Columns::Samples(schema) => (Source::Samples(schema.clone()), schema.to_arrow()),
            Columns::Media => (Source::Media, media::schema(&files)),
        };
        Ok(FileTable::new(self.inventory.wanted.clone(), files, source, fields))
    }
}

fn stored_schema(stream: &str) -> Result<SchemaRef> {
    let bytes = STANDARD.decode(stream).map_err(|it| internal_datafusion_err!("{it}"))?;
    Ok(StreamReader::try_new(&bytes[..], None)?.schema())
}
