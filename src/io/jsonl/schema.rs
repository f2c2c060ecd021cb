//! Finds the columns of JSONL files.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;
use futures::TryStreamExt;

use super::chunks::{Chunk, chunks};
use crate::io::Sampling;
use crate::io::json::{Members, Shape};
use crate::io::listing::InputFile;
use crate::pool::Pool;

#[derive(Debug)]
pub struct JsonlSchema {
    /// The fields, in the order in which they first appear.
    pub shapes: Members,
    /// The fields that are text whatever else a row holds there. Such a row is rejected when the
    /// field is read, so that one stray number does not turn a corpus into JSON strings.
    pub text_fields: BTreeSet<String>,
    /// Whether there are rows that were not looked at.
    pub is_sampled: bool,
}

impl JsonlSchema {
    pub async fn infer(
        files: Arc<[InputFile]>,
        sampling: &Sampling,
        pool: &Arc<Pool>,
    ) -> Result<Self> {
        let observe = |chunk: Chunk| Ok((chunk.bytes.len() as u64, observe(&chunk)));
        let mut observed = pool.map(chunks(files, pool), |chunk| chunk.bytes.len(), observe);
        let (mut shapes, mut read, mut is_sampled) = (Members::default(), 0, false);
        while let Some((bytes, more)) = observed.try_next().await? {
            if sampling.bytes.is_some_and(|limit| read >= limit) && !shapes.is_empty() {
                is_sampled = true;
                break;
            }
            Shape::merge_members(&mut shapes, more);
            read += bytes;
        }
        // Data without a single row has whichever columns are asked of it.
        if shapes.is_empty() {
            shapes.extend(sampling.text_fields.iter().map(|name| (name.clone(), Shape::Unknown)));
            shapes.entry("text".to_owned()).or_default();
        }
        let mut text_fields = BTreeSet::new();
        for (name, shape) in &mut shapes {
            let is_read_as_text = name == "text" || sampling.text_fields.contains(name);
            if is_read_as_text && (shape.has_text() || *shape == Shape::Unknown) {
                *shape = Shape::Text;
                text_fields.insert(name.clone());
            }
        }
        Ok(Self { shapes, text_fields, is_sampled })
    }

    pub fn to_arrow(&self) -> SchemaRef {
        Arc::new(Schema::new(Shape::fields(&self.shapes)))
    }
}

fn observe(chunk: &Chunk) -> Members {
    let (mut shapes, mut members) = (Members::default(), Vec::new());
    for line in chunk.lines() {
        // The scan reports a bad line.
        if line.parse(&mut members).is_ok() {
            Shape::observe_members(&mut shapes, &members, 0);
        }
    }
    shapes
}
