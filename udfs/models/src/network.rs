//! A task for the worker, the memory that it takes, and the numbers that it gives.

use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, Float32Array, Float64Array};
use arrow_schema::{DataType, Field};
use dj_sql_core::{Footprint, OperatorError, Partition};
use dj_sql_wire::{ModelSpec, RunError, Task};

use crate::checkpoint::Checkpoint;
use crate::config::Tower;
use crate::pipeline::Compute;

/// For the libraries' workspaces, and the allocator's rounding.
const MARGIN: u64 = 128 << 20;

/// Of a pass through `tower`.
pub(crate) fn footprint(Checkpoint { weights, bytes }: &Checkpoint, tower: Tower) -> Footprint {
    let (width, inner_width) = (u64::from(tower.width), u64::from(tower.inner_width));
    // One layer is live at a time: its input, norm, query, key, value, attention and output,
    // and a gated block's three products. Norms and pooling also hold two copies in float32.
    let per_token = (7 * width + 3 * inner_width) * weights.dtype.bytes() + 2 * width * 4;
    Footprint { weights: Some((weights.clone(), *bytes)), per_batch: MARGIN, per_token }
}

pub(crate) struct Network {
    model: ModelSpec,
    pub footprint: Footprint,
    /// How many numbers an item gives, if that is known.
    outputs: Option<usize>,
}

impl Network {
    pub fn new(checkpoint: Checkpoint, task: Task, tower: Tower, outputs: Option<usize>) -> Self {
        let footprint = footprint(&checkpoint, tower);
        Self { model: ModelSpec { weights: checkpoint.weights, task }, footprint, outputs }
    }

    pub fn infer(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<Matrix, RunError> {
        let reply = partition.infer(&self.model, items)?;
        let wrong = |problem: String| {
            RunError::Fatal(format!("model `{}`: {problem}", self.model.weights.path.display()))
        };
        let matrix = reply.as_fixed_size_list_opt().and_then(|rows| {
            let numbers = rows.values().as_primitive_opt::<Float32Type>()?.clone();
            let width = rows.value_length() as usize;
            (width > 0 && rows.len() == items.len()).then_some(Matrix { numbers, width })
        });
        let matrix = matrix.ok_or_else(|| wrong("it gives no numbers for an item".to_owned()))?;
        match self.outputs {
            Some(expected) if expected != matrix.width => Err(wrong(format!(
                "it gives {} numbers for an item, but its configuration implies {expected}",
                matrix.width
            ))),
            _ => Ok(matrix),
        }
    }

    /// `read` gives one value for each item.
    pub fn reading<R>(self, read: R) -> impl Compute
    where
        R: Fn(Matrix) -> ArrayRef + Send + Sync + 'static,
    {
        Reading { network: self, read }
    }

    /// `score` gives a `Float64` from each item's numbers.
    pub fn scoring(self, score: impl Fn(&[f32]) -> f64 + Send + Sync + 'static) -> impl Compute {
        self.reading(move |matrix| matrix.scores(&score))
    }
}

struct Reading<R> {
    network: Network,
    read: R,
}

impl<R: Fn(Matrix) -> ArrayRef + Send + Sync + 'static> Compute for Reading<R> {
    fn footprint(&self) -> Footprint {
        self.network.footprint.clone()
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        self.network.infer(items, partition).map(&self.read)
    }

    fn no_outputs(&self) -> ArrayRef {
        let numbers = Float32Array::from_iter_values([]);
        (self.read)(Matrix { numbers, width: self.network.outputs.unwrap_or(1) })
    }
}

/// A row of numbers for each item.
pub(crate) struct Matrix {
    numbers: Float32Array,
    /// At least 1.
    width: usize,
}

impl Matrix {
    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.numbers.values().chunks_exact(self.width)
    }

    pub fn scores(&self, score: impl Fn(&[f32]) -> f64) -> ArrayRef {
        Arc::new(Float64Array::from_iter_values(self.rows().map(score)))
    }

    /// Of the type [`vector_type`].
    pub fn into_vectors(self) -> ArrayRef {
        let field = Arc::new(Field::new_list_field(DataType::Float32, true));
        Arc::new(FixedSizeListArray::new(field, self.width as i32, Arc::new(self.numbers), None))
    }

    /// As `List<Float32>`, whose type does not depend on the width.
    pub fn into_lists(self) -> ArrayRef {
        let widths = vec![self.width; self.rows().len()];
        crate::pipeline::lists(Arc::new(self.numbers), &widths)
    }
}

pub(crate) fn vector_type(dimensions: usize) -> DataType {
    DataType::new_fixed_size_list(DataType::Float32, dimensions.min(1 << 30) as i32, true)
}

pub(crate) fn dot(left: &[f32], right: &[impl Copy + Into<f64>]) -> f64 {
    left.iter().zip(right).map(|(left, right)| f64::from(*left) * (*right).into()).sum()
}

/// A vector's length is asked for many times while a query is planned, and must not change.
pub(crate) fn remembered(
    known: &OnceLock<usize>,
    find: impl FnOnce() -> Result<usize, OperatorError>,
) -> Result<usize, OperatorError> {
    match known.get() {
        Some(dimensions) => Ok(*dimensions),
        None => find().map(|found| *known.get_or_init(|| found)),
    }
}
