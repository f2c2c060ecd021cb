//! Images, videos and sounds as a table with a row for each file. None of them is opened.

use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Int64Array, ListBuilder, StringViewArray, StringViewBuilder, new_empty_array,
};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::Result;
use dj_sql_formats::{Content, Kind, Layout, Medium};
use futures::{StreamExt, stream};

use super::blob::Blob;
use super::format::Format;
use super::input_file::InputFile;
use super::row_id::RowId;
use super::storage::address;
use super::{Place, ScanColumn, Scanned, Wanted, batch, hive};
use crate::pool::{BATCH_BYTES, Flow, Pool};

/// Operators work on batches in parallel, and each row here stands for a file to decode.
const BATCH_FILES: usize = 256;

const PATH: &str = "path";
const NAME: &str = "name";
const SIZE: &str = "size";
const TEXT: &str = "text";

pub fn schema(files: &[InputFile]) -> SchemaRef {
    let text = |name| Field::new(name, DataType::Utf8View, true);
    let lists = Medium::ALL
        .into_iter()
        .filter(|medium| files.iter().any(|file| file.format == Format::Media(*medium)))
        .map(|it| Field::new(it.column(), DataType::new_list(DataType::Utf8View, true), true));
    let fields = [text(PATH), text(NAME), Field::new(SIZE, DataType::Int64, true)];
    Arc::new(Schema::new(fields.into_iter().chain(lists).chain([text(TEXT)]).collect::<Vec<_>>()))
}

/// Reads the rows from `start` on. They are cut into the same batches from any start.
pub fn scan(wanted: Wanted, start: Place, pool: &Arc<Pool>) -> Flow<Scanned> {
    let (files, picks) = (wanted.files.clone(), wanted.picks.clone());
    let is_read =
        |index: &usize| picks.as_ref().is_none_or(|it| !it.of(&files[*index].path).is_empty());
    let (mut runs, mut bytes) = (Vec::<Vec<usize>>::new(), 0);
    for index in (start.file..files.len()).filter(is_read) {
        match runs.last_mut() {
            Some(run) if run.len() < BATCH_FILES && bytes < BATCH_BYTES as u64 => run.push(index),
            _ => {
                runs.push(vec![index]);
                bytes = 0;
            }
        }
        bytes += files[index].caption.as_ref().map_or(0, |caption| caption.bytes);
    }
    pool.map(stream::iter(runs).map(Ok).boxed(), |_| BATCH_BYTES, move |run| read(&wanted, &run))
}

struct Row<'a> {
    file: &'a InputFile,
    ordinal: u32,
    path: String,
    text: String,
}

fn read(wanted: &Wanted, run: &[usize]) -> Result<Scanned> {
    let Wanted { files, first_file, columns, schema, .. } = wanted;
    let captions =
        |index: &usize| files[*index].caption.as_ref().filter(|_| schema.index_of(TEXT).is_ok());
    run.iter().filter_map(captions).for_each(Blob::prefetch);
    let (mut rows, mut unreadable) = (Vec::new(), Vec::new());
    for index in run {
        let (file, ordinal) = (&files[*index], first_file + *index as u32);
        let text =
            captions(index).map_or(Ok(Ok(String::new())), |it| caption(it, file.record_size()));
        let in_caption =
            |error: io::Error| io::Error::new(error.kind(), format!("its caption: {error}"));
        let text = text.map_err(|error| file.error(in_caption(error)))?;
        // An operator would take a relative path from the file's own folder.
        let whole = match address(&file.path) {
            Some(_) => file.path.clone(),
            None => std::path::absolute(&file.path).map_err(|error| file.error(error))?,
        };
        let path =
            whole.into_os_string().into_string().map_err(|_| "its name is not UTF-8".to_owned());
        match path.and_then(|path| Ok((path, text.map_err(|why| format!("its caption: {why}"))?))) {
            Ok((path, text)) => rows.push(Row { file, ordinal, path, text }),
            Err(reason) => unreadable.push((RowId { file: ordinal, ..RowId::default() }, reason)),
        }
    }
    let arrays = columns.iter().zip(schema.fields()).map(|(column, field)| {
        let each = |value: &dyn Fn(&Row<'_>) -> ArrayRef| {
            let values: Vec<_> =
                rows.iter().map(value).chain([new_empty_array(field.data_type())]).collect();
            Ok(concat(&values.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
        };
        match column {
            ScanColumn::RowId => each(&|row| RowId::column(row.ordinal, vec![0], vec![0])),
            ScanColumn::Tag(tag) => each(&|row| tag.values(row.file, &[0], &[0])),
            ScanColumn::Key => hive::column(field, rows.iter().map(|row| row.file)),
            ScanColumn::Field(_) | ScanColumn::Record => Ok(values(field.name(), &rows)),
        }
    });
    let batch = batch::assemble(schema.clone(), arrays.collect::<Result<_>>()?, rows.len())?;
    Ok(Scanned { batch, unreadable, next: Place::start_of(run.last().map_or(0, |last| last + 1)) })
}

fn values(column: &str, rows: &[Row<'_>]) -> ArrayRef {
    let texts = |text: fn(&Row<'_>) -> String| {
        Arc::new(StringViewArray::from_iter_values(rows.iter().map(text)))
    };
    match column {
        PATH => texts(|row| row.path.clone()),
        TEXT => texts(|row| row.text.clone()),
        NAME => texts(|Row { file, .. }| {
            file.path.iter().skip(file.named).collect::<PathBuf>().display().to_string()
        }),
        SIZE => {
            Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it.file.blob.bytes as i64)))
        }
        _ => {
            let mut lists = ListBuilder::new(StringViewBuilder::new());
            for row in rows {
                let is_listed =
                    matches!(row.file.format, Format::Media(it) if it.column() == column);
                lists.append_value(is_listed.then_some(Some(&row.path)));
            }
            Arc::new(lists.finish())
        }
    }
}

/// A caption as any file of plain text is read, or why it cannot be.
fn caption(blob: &Blob, most_bytes: usize) -> io::Result<Result<String, String>> {
    if blob.bytes > most_bytes as u64 {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is too long."));
    }
    let mut bytes = Vec::new();
    blob.reader(0)?.take(blob.bytes).read_to_end(&mut bytes)?;
    let bytes: Arc<[u8]> = bytes.into();
    let open = || Ok(Box::new(Cursor::new(bytes.clone())) as Content);
    let mut line = String::new();
    let read = Layout::survey(Kind::Text, &open, &[], most_bytes)
        .and_then(|layout| layout.convert(open()?).read_to_string(&mut line));
    Ok(read.map_err(|error| error.to_string()).and_then(|_| {
        let record = line.splitn(3, ' ').nth(2).unwrap_or_default();
        match serde_json::from_str::<serde_json::Value>(record) {
            Ok(record) => Ok(record[TEXT].as_str().unwrap_or_default().to_owned()),
            Err(_) => Err(record.trim_start_matches('!').trim_end().to_owned()),
        }
    }))
}
