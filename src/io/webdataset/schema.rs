//! Finds the columns of shards.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::Result;
use dj_sql_formats::webdataset::{Holds, KEY, MOST_SUFFIXES};
use futures::TryStreamExt;

use super::chunks::{Chunk, chunks};
use super::record;
use crate::io::input_file::InputFile;
use crate::io::json::{Members, Shape};
use crate::io::{Place, Sampling, read_error};
use crate::pool::Pool;

#[derive(Debug)]
pub struct SampleSchema {
    /// The key, and the suffixes in the order in which they first appear. One of bytes has no shape
    /// that counts.
    pub shapes: Members,
    /// Whether there are samples that were not looked at.
    pub is_sampled: bool,
    pub is_empty: bool,
    pub notices: Vec<String>,
}

/// What some samples show.
#[derive(Default)]
struct Seen {
    shapes: Members,
    /// For each column that should have integers, how many more of its values are than are not.
    integers: HashMap<String, i64>,
    /// A key that is there again after another.
    scattered: Option<String>,
}

impl Seen {
    fn of(chunk: &Chunk) -> Self {
        let (mut seen, mut keys) = (Self::default(), HashSet::new());
        for (_, sample) in &chunk.samples {
            if !keys.insert(&sample.key) {
                seen.scattered.get_or_insert_with(|| sample.key.clone());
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

    fn add(&mut self, more: Self) {
        Shape::merge_members(&mut self.shapes, more.shapes);
        for (column, lead) in more.integers {
            *self.integers.entry(column).or_default() += lead;
        }
        self.scattered = self.scattered.take().or(more.scattered);
    }
}

impl SampleSchema {
    pub async fn infer(
        files: Arc<[InputFile]>,
        sampling: &Sampling,
        pool: &Arc<Pool>,
    ) -> Result<Self> {
        let observe = |mut chunk: Chunk| {
            let members = chunk.samples.iter().flat_map(|(_, sample)| &sample.members);
            let bytes = members.fold(0_u64, |bytes, member| bytes.saturating_add(member.size));
            Ok((chunk.file, bytes, chunk.strays.take(), Seen::of(&chunk)))
        };
        let chunks = chunks(files.clone(), Arc::default(), None, Place::default(), pool);
        let mut observed = pool.map(chunks, |chunk| chunk.bytes, observe);
        let (mut seen, mut read, mut is_sampled) = (Seen::default(), 0_u64, false);
        let (mut strays, mut notices) = (None, Vec::new());
        while let Some((file, bytes, more_strays, more)) = observed.try_next().await? {
            if sampling.bytes.is_some_and(|limit| read >= limit) && !seen.shapes.is_empty() {
                is_sampled = true;
                break;
            }
            let path = &files[file].path;
            if let Some(key) = more.scattered.as_ref().filter(|_| seen.scattered.is_none()) {
                notices.push(format!(
                    "{}: files with the key `{key}` are not neighbours, so they make several \
                     rows. `tar --sort=name` packs them in order.",
                    path.display()
                ));
            }
            if let Some((count, name)) = more_strays {
                strays.get_or_insert((0, name, path)).0 += count;
            }
            seen.add(more);
            read = read.saturating_add(bytes);
            if seen.shapes.len() > MOST_SUFFIXES + 1 {
                let why = format!(
                    "its files have over {MOST_SUFFIXES} suffixes, each of which would be a \
                     column. A suffix is all that follows the first dot of a name."
                );
                return Err(read_error(path, why));
            }
        }
        notices.extend(strays.map(|(count, name, path)| {
            let more = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!("not read, as part of no sample: `{name}` in {}{more}", path.display())
        }));
        let Seen { mut shapes, integers, .. } = seen;
        // An `id` is often a hash, and one stray label must not make text of all the others.
        for (column, _) in integers.into_iter().filter(|(_, lead)| *lead >= 0) {
            shapes.insert(column, Shape::of(&DataType::Int64));
        }
        let is_empty = shapes.is_empty();
        if is_empty {
            let asked = [KEY].into_iter().chain(sampling.inputs.keys().map(String::as_str));
            shapes.extend(asked.map(|name| (name.to_owned(), Shape::Text)));
        }
        Ok(Self { shapes, is_sampled, is_empty, notices })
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
