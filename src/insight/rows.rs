//! Finds rows in a job's inputs, and reads them as they are there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt};
use indexmap::IndexMap;
use serde_json::Value;

use super::{Origin, read};
use crate::exec::scan::Reading;
use crate::io::json::Scanner;
use crate::io::jsonl::Layout;
use crate::io::picks::Picks;
use crate::io::row_id::RowId;
use crate::io::storage::Identity;
use crate::io::{FileTable, ScanColumn, Scanned, Source, batch};
use crate::pool::Flow;
use crate::resources::Resources;

/// Each field's value as JSON text, so that numbers keep their digits.
#[derive(Debug, Clone, Default)]
pub struct Row(pub IndexMap<String, String>);

impl Row {
    fn parse(record: &[u8]) -> Self {
        let (text, mut members) = (String::from_utf8_lossy(record), Vec::new());
        // It has been read or written once already.
        _ = Scanner::new(&text).members(&mut members);
        Self(
            members
                .iter()
                .map(|member| (member.key.to_string(), member.value.to_owned()))
                .collect(),
        )
    }

    pub fn json(&self) -> String {
        let members = self.0.iter().map(|(key, value)| format!("{}:{value}", Value::from(&**key)));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    }

    /// The JSON of the field called `name`, in which dots lead into objects and lists.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| {
            let (column, rest) = name.split_once('.')?;
            let whole: Value = serde_json::from_str(self.0.get(column)?).ok()?;
            let part = rest.split('.').try_fold(&whole, |value, key| match value {
                Value::Array(items) => items.get(key.parse::<usize>().ok()?),
                other => other.get(key),
            });
            part.map(Value::to_string)
        })
    }

    fn has_value(&self, name: &str, wanted: &str) -> bool {
        self.get(name).is_some_and(|json| match serde_json::from_str(&json) {
            Ok(Value::String(text)) => text == wanted,
            // Long integers that differ can be one float.
            Ok(Value::Number(number)) if format!("{json}{wanted}").contains('.') => {
                number.as_f64() == wanted.parse().ok()
            }
            _ => json == wanted,
        })
    }

    fn has_text(&self, piece: &str) -> bool {
        fn is_in(value: &Value, piece: &str) -> bool {
            match value {
                Value::String(text) => text.contains(piece),
                Value::Array(items) => items.iter().any(|it| is_in(it, piece)),
                Value::Object(members) => members.values().any(|it| is_in(it, piece)),
                _ => false,
            }
        }
        let has_it = |json: &String| {
            serde_json::from_str(json).map_or_else(|_| json.contains(piece), |it| is_in(&it, piece))
        };
        self.0.values().any(has_it)
    }
}

/// What is said of the rows to find. All of it must hold.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Clues {
    /// The end of the path of their file or of a folder above it, and what that names from here.
    pub file: Option<(PathBuf, Option<Identity>)>,
    pub line: Option<u64>,
    pub position: Option<u64>,
    pub fields: Vec<(String, String)>,
    /// A piece of any of their texts.
    pub text: Option<String>,
}

impl Clues {
    pub fn fits_file(&self, path: &Path) -> bool {
        self.file.as_ref().is_none_or(|(name, identity)| {
            let is_it = |path: &Path| {
                path.ends_with(name) || (identity.is_some() && Identity::of(path) == *identity)
            };
            path.ancestors().any(is_it)
        })
    }

    fn fits_place(&self, id: RowId) -> bool {
        self.line.is_none_or(|it| it == id.line) && self.position.is_none_or(|it| it == id.position)
    }

    fn needs_record(&self) -> bool {
        !self.fields.is_empty() || self.text.is_some()
    }

    /// Whether it must see this column.
    fn needs(&self, column: &str) -> bool {
        let leads_into = |name: &str| {
            name.strip_prefix(column).is_some_and(|it| it.is_empty() || it.starts_with('.'))
        };
        self.text.is_some() || self.fields.iter().any(|(name, _)| leads_into(name))
    }

    fn fits_record(&self, record: &[u8]) -> bool {
        // JSON has a word of ASCII letters as it is, unless it escapes more than it must.
        let words =
            self.text.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphabetic()));
        let has = |word: &str| memchr::memmem::find(record, word.as_bytes()).is_some();
        if words.max_by_key(|word| word.len()).is_some_and(|word| !has(word) && !has("\\u00")) {
            return false;
        }
        let row = Row::parse(record);
        self.fields.iter().all(|(name, value)| row.has_value(name, value))
            && self.text.as_ref().is_none_or(|piece| row.has_text(piece))
    }
}

/// What `look` makes of each row of `table` and its record, which has at least the `needed` columns.
/// An unreadable row has no record.
fn scan<T: Send + 'static>(
    table: &FileTable,
    needed: impl Fn(&str) -> bool,
    picks: Option<Arc<Picks>>,
    resources: &Resources,
    look: impl Fn(RowId, Option<&[u8]>) -> Option<T> + Send + Sync + 'static,
) -> Result<Flow<Vec<(Origin, T)>>> {
    let is_lines = matches!(table.source, Source::Jsonl(_));
    let fields =
        table.fields.fields().iter().enumerate().filter(|(_, it)| !is_lines && needed(it.name()));
    let (columns, names): (Vec<_>, Vec<_>) =
        fields.map(|(index, it)| (index, it.name().clone())).unzip();
    let mut reading = Reading::of(table).project(&columns)?.picking(picks).with_ids();
    if is_lines {
        reading =
            reading.with(ScanColumn::Record, Field::new("record", DataType::BinaryView, true));
    }
    let (layout, files) = (Layout::plain(names), table.files.clone());
    let each = move |Scanned { batch, unreadable, .. }| {
        let encoded = if is_lines { Vec::new() } else { layout.encode(&batch)? };
        let records: Vec<&[u8]> = match is_lines {
            true => batch.column(1).as_binary_view().iter().flatten().collect(),
            false => encoded.split(|byte| *byte == b'\n').collect(),
        };
        let ids = (0..batch.num_rows())
            .filter_map(|row| RowId::at(Some(batch.column(columns.len())), row));
        let rows = ids
            .zip(records.into_iter().map(Some))
            .chain(unreadable.iter().map(|(id, _)| (*id, None)));
        let seen = |(id, record)| {
            look(id, record).map(|it| (Origin::new(&files[id.file as usize].path, id), it))
        };
        Ok(rows.filter_map(seen).collect())
    };
    Ok(resources
        .pool
        .map(read(&reading, "searching", resources), |it| batch::bytes(&it.batch), each)
        .boxed())
}

/// The first rows that fit, and no more than `most`.
pub async fn find(
    tables: &[FileTable],
    clues: &Clues,
    most: usize,
    resources: &Resources,
) -> Result<Vec<Origin>> {
    let mut found = indexmap::IndexSet::new();
    for mut table in tables.iter().cloned() {
        table.files =
            table.files.iter().filter(|file| clues.fits_file(&file.path)).cloned().collect();
        let owned = clues.clone();
        let fits = move |id, record: Option<&[u8]>| {
            let fits_record =
                || !owned.needs_record() || record.is_some_and(|it| owned.fits_record(it));
            (owned.fits_place(id) && fits_record()).then_some(())
        };
        let mut batches = scan(&table, |column| clues.needs(column), None, resources, fits)?;
        while found.len() < most
            && let Some(batch) = batches.try_next().await?
        {
            found.extend(batch.into_iter().map(|(origin, ())| origin));
        }
    }
    Ok(found.into_iter().take(most).collect())
}

/// Those of the rows at `origins` that can be read.
pub async fn fetch<'a>(
    tables: &[FileTable],
    origins: impl IntoIterator<Item = &'a Origin>,
    resources: &Resources,
) -> Result<HashMap<Origin, Row>> {
    let (picks, mut rows) = (Origin::picks(origins), HashMap::new());
    for table in tables {
        let mut batches = scan(
            table,
            |_| true,
            Some(picks.clone()),
            resources,
            |_, record| record.map(Row::parse),
        )?;
        while let Some(batch) = batches.try_next().await? {
            rows.extend(batch);
        }
    }
    Ok(rows)
}
