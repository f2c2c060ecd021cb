//! Finds the columns of JSONL files.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Result;
use dj_sql_core::Input;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::chunks::{Chunk, chunks};
use crate::io::input_file::InputFile;
use crate::io::json::{Members, Shape, as_pairs};
use crate::io::{Place, Sampling};
use crate::pool::Pool;

#[derive(Debug, Serialize, Deserialize)]
pub struct JsonlSchema {
    /// The fields, in the order in which they first appear.
    #[serde(with = "as_pairs")]
    pub shapes: Members,
    /// The fields that are text, or lists of paths, whatever else a row holds there. Such a row is
    /// rejected when the field is read, so that one stray number does not turn a corpus into JSON.
    pub inputs: BTreeMap<String, Input>,
    pub watched: Vec<String>,
    /// Whether there are rows that were not looked at.
    pub is_sampled: bool,
    /// Whether no line has a field.
    pub is_empty: bool,
}

/// The fields in about `most_bytes` of `files` from `start` on, and whether there is more.
pub async fn shapes(
    files: Arc<[InputFile]>,
    start: Place,
    most_bytes: Option<u64>,
    pool: &Arc<Pool>,
) -> Result<(Members, bool)> {
    let observe = |chunk: Chunk| Ok((chunk.bytes.len() as u64, observe(&chunk)));
    let mut observed =
        pool.map(chunks(files, None, start, pool), |chunk| chunk.bytes.len(), observe);
    let (mut shapes, mut read) = (Members::default(), 0);
    while let Some((bytes, more)) = observed.try_next().await? {
        if most_bytes.is_some_and(|limit| read >= limit) && !shapes.is_empty() {
            return Ok((shapes, true));
        }
        Shape::merge_members(&mut shapes, more);
        read += bytes;
    }
    Ok((shapes, false))
}

impl JsonlSchema {
    pub fn new(mut shapes: Members, is_sampled: bool, sampling: &Sampling) -> Self {
        let mut inputs = sampling.inputs.clone();
        inputs.entry("text".to_owned()).or_insert(Input::Text);
        // Data without a single row has whichever columns are asked of it.
        let is_empty = shapes.is_empty();
        if is_empty {
            shapes.extend(inputs.keys().map(|name| (name.clone(), Shape::Unknown)));
        }
        inputs.retain(|name, input| {
            // A list of messages is left as it is.
            if *input == Input::Dialogue {
                *input = Input::Text;
            }
            shapes.get_mut(name).is_some_and(|shape| narrow(shape, *input))
        });
        Self { shapes, inputs, watched: sampling.watched.clone(), is_sampled, is_empty }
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

/// Makes `shape` what an operator reads, if that is among its kinds.
fn narrow(shape: &mut Shape, input: Input) -> bool {
    let is_mixed = |shape: &Shape| matches!(shape, Shape::Mixed { .. });
    *shape = match (input, &*shape) {
        (Input::Text, Shape::Unknown | Shape::Text | Shape::Mixed { has_text: true }) => {
            Shape::Text
        }
        (_, Shape::List(item)) if input.is_media() && is_mixed(item) => {
            Shape::List(Box::new(Shape::Text))
        }
        (_, Shape::Mixed { .. }) if input.is_media() => Shape::List(Box::new(Shape::Text)),
        _ => return false,
    };
    true
}
