//! Turns rows into samples. All that is no file is first encoded as a line of JSONL would be, so
//! what a query has not touched keeps its spelling.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Schema;
use datafusion::common::{Result, internal_datafusion_err};
use dj_sql_core::{Access, Media};
use dj_sql_formats::webdataset::{Draft, Holds, KEY};
use indexmap::IndexMap;

use super::files::{self, Given};
use super::record::{self, MEMBERS};
use crate::io::batch;
use crate::io::json::{Member, Scanner, field_of, unescape};
use crate::io::jsonl::{Layout, Value};

/// The member that takes all the columns which have none of their own.
const JSON: &str = "json";
/// The columns that are members even in a table that does not come from shards.
const USUAL: [&str; 3] = ["txt", "cls", JSON];

pub struct Packer {
    /// What goes into the line.
    layout: Layout,
    /// The name and the batch's index of each column of files.
    files: Vec<(String, usize, Given)>,
    /// The columns of the line that are members: the suffix of each, and whether it is untouched.
    members: HashMap<String, (String, bool)>,
    is_from_shards: bool,
}

/// A batch that is ready to give its samples.
pub struct Rows {
    batch: RecordBatch,
    lines: Vec<String>,
    /// For each column of files, the paths in its structs.
    paths: Vec<Option<ArrayRef>>,
}

/// Rows, and the sample of each.
pub struct Packed {
    pub batch: RecordBatch,
    pub drafts: Vec<Draft>,
}

impl Packer {
    /// For batches with this `schema`.
    pub fn new(mut layout: Layout, schema: &Schema) -> Self {
        let of_files = |(name, index): (&str, usize)| {
            Some((name.to_owned(), index, Given::of(name, schema.field(index))?))
        };
        let files: Vec<_> =
            layout.computed().filter(|it| it.0 != KEY).filter_map(of_files).collect();
        layout.columns.retain(|it| {
            !files.iter().any(|(name, _, given)| *name == it.name && *given == Given::Bytes)
        });
        let was_read =
            |name: &str| layout.record.iter().flat_map(|it| &it.fields).any(|it| it.name() == name);
        let is_from_shards = was_read(MEMBERS);
        let has_txt = layout.columns.iter().any(|it| it.name == "txt");
        let members = layout.columns.iter().filter_map(|column| {
            let name = column.name.as_str();
            let is_usual = name.rsplit('.').next().is_some_and(|last| USUAL.contains(&last));
            let suffix = match Holds::of(name) {
                Holds::Bytes => return None,
                _ if is_usual || (is_from_shards && was_read(name)) => name,
                _ if name == "text" && !has_txt => "txt",
                _ => return None,
            };
            let is_untouched = matches!(&column.value, Value::Untouched(field) if field == name);
            Some((name.to_owned(), (suffix.to_owned(), is_untouched)))
        });
        Self { members: members.collect(), layout, files, is_from_shards }
    }

    /// Whether a row can be far smaller than its sample.
    pub fn reads_files(&self) -> bool {
        self.files.iter().any(|(.., given)| *given != Given::Bytes)
    }

    pub fn prepare(&self, batch: RecordBatch) -> Result<Rows> {
        let (mut fields, mut columns) =
            (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
        let mut paths = Vec::new();
        for (_, index, given) in &self.files {
            let found = (*given == Given::Structs).then(|| files::paths(batch.column(*index)));
            if let Some(found) = paths.push_mut(found.transpose()?) {
                (fields[*index], columns[*index]) = (field_of(found), found.clone());
            }
        }
        let plain = batch::assemble(Arc::new(Schema::new(fields)), columns, batch.num_rows())?;
        let lines = self.layout.encode(&plain)?;
        let lines =
            String::from_utf8_lossy(&lines).split_terminator('\n').map(str::to_owned).collect();
        Ok(Rows { batch, lines, paths })
    }

    /// The sample of a row whose relative paths start at `folder`, or why it can have none.
    pub fn draft(
        &self,
        rows: &Rows,
        row: usize,
        folder: Option<&Path>,
        access: &Access,
    ) -> Result<Result<Draft, String>> {
        let mut draft = Draft::default();
        for ((name, index, _), paths) in self.files.iter().zip(&rows.paths) {
            let media = Media { column: rows.batch.column(*index), row, folder, access };
            if let Err(reason) = files::add(name, &media, paths.as_ref(), &mut draft) {
                return Ok(Err(reason));
            }
        }
        let record = self.layout.record.as_ref().filter(|_| self.is_from_shards);
        let record = record.map(|it| rows.batch.column(it.column).as_binary_view().value(row));
        let record = String::from_utf8_lossy(record.unwrap_or(b"{}"));
        let listed = record::fields(&record).and_then(|fields| {
            fields
                .iter()
                .find(|it| it.key == MEMBERS)
                .map_or(Ok(Vec::new()), |it| record::fields(it.value))
        });
        let listed =
            listed.map_err(|why| internal_datafusion_err!("a record has changed: {why}"))?;
        Ok(record::fields(&rows.lines[row]).map(|fields| {
            self.add_fields(&fields, &listed, &mut draft);
            draft.arrange_as(listed.iter().map(|it| &*it.key));
            draft
        }))
    }

    /// `listed` are the members that the row was read from.
    fn add_fields(&self, fields: &[Member<'_>], listed: &[Member<'_>], draft: &mut Draft) {
        // Of repeated keys the last counts.
        let fields: IndexMap<&str, &str> = fields.iter().map(|it| (&*it.key, it.value)).collect();
        let (mut json, mut others) = (None, Vec::new());
        for (name, value) in fields {
            let Some((suffix, is_untouched)) = self.members.get(name) else {
                match name {
                    KEY => draft.key = text(value),
                    _ => others.push((name, value)),
                }
                continue;
            };
            let as_read = listed.iter().find(|it| *is_untouched && it.key.to_lowercase() == name);
            let content =
                as_read.and_then(|it| text(it.value)).or_else(|| match Holds::of(suffix) {
                    Holds::Json => (value != "null").then(|| value.to_owned()),
                    _ => text(value),
                });
            match content {
                Some(content) if suffix == JSON => json = Some((value, content)),
                Some(content) => draft.add(suffix, content.into()),
                None => {}
            }
        }
        match json {
            Some((_, content)) if others.is_empty() => draft.add(JSON, content.into()),
            // A row of nulls must still be there.
            None if others.is_empty() && !draft.is_empty() => {}
            json => draft.add(JSON, merged(json.map(|(value, _)| value), &others)),
        }
    }
}

/// A string's text, or else the JSON of any value but null.
fn text(value: &str) -> Option<String> {
    match value {
        "null" => None,
        _ if value.starts_with('"') => Some(unescape(value, &mut String::new()).to_owned()),
        _ => Some(value.to_owned()),
    }
}

/// The object `json` with the `others`, each in the place of any member with its name.
fn merged(json: Option<&str>, others: &[(&str, &str)]) -> Vec<u8> {
    let (mut own, mut all) = (Vec::new(), IndexMap::new());
    match json.filter(|it| *it != "null") {
        Some(json) if Scanner::new(json).members(&mut own).is_err() => _ = all.insert(JSON, json),
        _ => all.extend(own.iter().map(|it| (&*it.key, it.value))),
    }
    all.extend(others.iter().copied());
    let mut object = Vec::new();
    for (name, value) in all {
        record::key(name, &mut object).extend_from_slice(value.as_bytes());
    }
    object.extend_from_slice(if object.is_empty() { b"{}" } else { b"}" });
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_columns_join_the_json_whatever_that_is() {
        let merged = |json| String::from_utf8(merged(json, &[("a", "2")])).unwrap();
        assert_eq!(merged(Some(r#"{"a": 1, "b": 1.50}"#)), r#"{"a":2,"b":1.50}"#);
        assert_eq!(merged(Some("[1]")), r#"{"json":[1],"a":2}"#);
        assert_eq!(merged(None), r#"{"a":2}"#);
    }
}
