//! Finds the columns of shards.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result;
use dj_sql_formats::webdataset::{Holds, KEY, MOST_SUFFIXES};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::chunks::{Chunk, chunks};
use super::record;
use crate::io::input_file::InputFile;
use crate::io::json::{Members, Shape, as_pairs};
use crate::io::{Place, Sampling, read_error};
use crate::pool::Pool;

#[derive(Debug, Serialize, Deserialize)]
pub struct SampleSchema {
    /// The key, and the suffixes in the order in which they first appear. One of bytes has no shape
    /// that counts.
    #[serde(with = "as_pairs")]
    pub shapes: Members,
    /// Whether there are samples that were not looked at.
    pub is_sampled: bool,
    pub is_empty: bool,
    pub notices: Vec<String>,
}

/// What some samples show.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    #[serde(with = "as_pairs")]
    shapes: Members,
    /// For each column that should have integers, how many more of its values are than are not.
    integers: HashMap<String, i64>,
    /// A file, and a key that is there again after another.
    scattered: Option<(String, String)>,
    /// How many members belong to no sample, and the name and the file of the first.
    strays: Option<(u64, String, String)>,
    /// The last file that was looked at.
    last: String,
}

impl Seen {
    fn of(chunk: &Chunk, path: &Path) -> Self {
        let last = path.display().to_string();
        let strays = chunk.strays.clone().map(|(count, name)| (count, name, last.clone()));
        let (mut seen, mut keys) = (Self { strays, last, ..Self::default() }, HashSet::new());
        for (_, sample) in &chunk.samples {
            if !keys.insert(&sample.key) {
                seen.scattered.get_or_insert_with(|| (seen.last.clone(), sample.key.clone()));
            }
            seen.shapes.entry(KEY.to_owned()).or_insert(Shape::Text);
            for member in &sample.members {
                seen.shapes.entry(member.column.clone()).or_default();
                if Holds::of(&member.column) == Holds::Integer {
                    *seen.integers.entry(member.column.clone()).or_default() +=
                        record::integer(&member.content).map_or(-1, |_| 1);
                }
            }
            // The scan reports a bad sample.
            if let Ok(record) = record::of(sample, |_| false, false) {
                let fields = record::fields(&record).unwrap_or_default();
                Shape::observe_members(&mut seen.shapes, &fields, 0);
            }
        }
        seen
    }

    pub fn add(&mut self, more: Self) -> Result<()> {
        Shape::merge_members(&mut self.shapes, more.shapes);
        for (column, lead) in more.integers {
            *self.integers.entry(column).or_default() += lead;
        }
        self.scattered = self.scattered.take().or(more.scattered);
        if let Some((count, name, path)) = more.strays {
            self.strays.get_or_insert((0, name, path)).0 += count;
        }
        self.last = more.last;
        if self.shapes.len() > MOST_SUFFIXES + 1 {
            let why = format!(
                "its files have over {MOST_SUFFIXES} suffixes, each of which would be a column. A \
                 suffix is all that follows the first dot of a name."
            );
            return Err(read_error(self.last.as_ref(), why));
        }
        Ok(())
    }

    /// Of about `most_bytes` of `files`, and whether there is more.
    pub async fn in_files(
        files: Arc<[InputFile]>,
        most_bytes: Option<u64>,
        pool: &Arc<Pool>,
    ) -> Result<(Self, bool)> {
        let chunks = chunks(files.clone(), Arc::default(), None, Place::default(), pool);
        let observe = move |chunk: Chunk| {
            let members = chunk.samples.iter().flat_map(|(_, sample)| &sample.members);
            let bytes = members.fold(0_u64, |bytes, member| bytes.saturating_add(member.size));
            Ok((bytes, Self::of(&chunk, &files[chunk.file].path)))
        };
        let mut observed = pool.map(chunks, |chunk| chunk.bytes, observe);
        let (mut seen, mut read) = (Self::default(), 0_u64);
        while let Some((bytes, more)) = observed.try_next().await? {
            if most_bytes.is_some_and(|limit| read >= limit) && !seen.shapes.is_empty() {
                return Ok((seen, true));
            }
            seen.add(more)?;
            read = read.saturating_add(bytes);
        }
        Ok((seen, false))
    }
}

impl SampleSchema {
    pub fn new(seen: Seen, is_sampled: bool, sampling: &Sampling) -> Self {
        let Seen { mut shapes, integers, scattered, strays, .. } = seen;
        let scattered = scattered.map(|(path, key)| {
            format!(
                "{path}: files with the key `{key}` are not neighbours, so they make several rows. \
                 `tar --sort=name` packs them in order."
            )
        });
        let strays = strays.map(|(count, name, path)| {
            let more = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!("not read, as part of no sample: `{name}` in {path}{more}")
        });
        let notices = scattered.into_iter().chain(strays).collect();
        // An `id` is often a hash, and one stray label must not make text of all the others.
        for (column, _) in integers.into_iter().filter(|(_, lead)| *lead >= 0) {
            shapes.insert(column, Shape::of(&DataType::Int64));
        }
        let is_empty = shapes.is_empty();
        if is_empty {
            let asked = [KEY].into_iter().chain(sampling.inputs.keys().map(String::as_str));
            shapes.extend(asked.map(|name| (name.to_owned(), Shape::Text)));
        }
        Self { shapes, is_sampled, is_empty, notices }
    }

    pub fn is_binary(&self, column: &str) -> bool {
        column != KEY && !self.is_empty && Holds::of(column) == Holds::Bytes
    }

    pub fn to_arrow(&self) -> SchemaRef {
        let field = |(name, shape): (&String, &Shape)| match self.is_binary(name) {
            true => Field::new(name, DataType::BinaryView, true),
            false => shape.field(name),
        };
        Arc::new(Schema::new(self.shapes.iter().map(field).collect::<Vec<_>>()))
    }

    /// The field of a record that is no column.
    pub fn hidden_field() -> FieldRef {
        Arc::new(Field::new(record::MEMBERS, DataType::Null, true))
    }
}
