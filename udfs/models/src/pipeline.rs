//! The three stages of every operator here: rows to items, items to outputs, outputs to values.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use dj_sql_core::{Footprint, Inference, OperatorError, Partition, Prepared, Rows};
use dj_sql_wire::RunError;

/// Turns a row into items, on the CPU.
pub(crate) trait Feed: Send + Sync + 'static {
    type Item: Item;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Self::Item>, OperatorError>;

    /// See [`Inference::specimen`].
    fn specimen(&self) -> Self::Item;
}

/// The least that can run alone.
pub(crate) trait Item: Sized {
    /// See [`Inference::cpu_batch_rows`].
    const CPU_BATCH: usize;

    /// The positions that the network sees.
    fn tokens(&self) -> usize;

    fn to_array(items: &[Self]) -> ArrayRef;
}

/// For items of two parts. The columns must be equally long.
pub(crate) fn struct_of(columns: [(&str, ArrayRef); 2]) -> ArrayRef {
    let with_field = |(name, column): (&str, ArrayRef)| {
        (Arc::new(Field::new(name, column.data_type().clone(), false)), column)
    };
    Arc::new(StructArray::from(Vec::from(columns.map(with_field))))
}

/// Turns items into one output each, on a device.
pub(crate) trait Compute: Send + Sync + 'static {
    fn footprint(&self) -> Footprint;

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError>;

    /// An empty array of the outputs' type.
    fn no_outputs(&self) -> ArrayRef;
}

/// Gives one value for each row, from the outputs and how many of them each row has.
type Gather = Box<dyn Fn(ArrayRef, &[usize]) -> ArrayRef + Send + Sync>;

/// For rows of one item each.
pub(crate) fn each(outputs: ArrayRef, _: &[usize]) -> ArrayRef {
    outputs
}

/// Gives each row the list of its outputs.
pub(crate) fn lists(outputs: ArrayRef, counts: &[usize]) -> ArrayRef {
    let field = Arc::new(Field::new_list_field(outputs.data_type().clone(), true));
    Arc::new(ListArray::new(field, OffsetBuffer::from_lengths(counts.to_vec()), outputs, None))
}

/// The type of [`lists`] of this type.
pub(crate) fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub(crate) fn pipeline(
    feed: impl Feed,
    compute: impl Compute,
    gather: impl Fn(ArrayRef, &[usize]) -> ArrayRef + Send + Sync + 'static,
) -> Arc<dyn Inference> {
    Arc::new(Pipeline { feed, compute, gather: Box::new(gather) })
}

struct Pipeline<F, C> {
    feed: F,
    compute: C,
    gather: Gather,
}

impl<F: Feed, C: Compute> Inference for Pipeline<F, C> {
    fn footprint(&self) -> Footprint {
        self.compute.footprint()
    }

    fn cpu_batch_rows(&self) -> usize {
        F::Item::CPU_BATCH
    }

    fn specimen(&self) -> Option<ArrayRef> {
        Some(F::Item::to_array(&[self.feed.specimen()]))
    }

    fn prepare(&self, rows: &Rows<'_>) -> Prepared {
        let mut items = Vec::new();
        let counts = (0..rows.input.len()).map(|row| {
            let own = self.feed.items(rows, row)?;
            let count = own.len();
            items.extend(own);
            Ok(count)
        });
        let rows = counts.collect();
        let tokens = items.iter().map(|item| item.tokens().try_into().unwrap_or(u32::MAX));
        Prepared { items: F::Item::to_array(&items), tokens: tokens.collect(), rows }
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        self.compute.run(items, partition)
    }

    fn finish(
        &self,
        outputs: Option<&ArrayRef>,
        counts: &[usize],
    ) -> Result<ArrayRef, OperatorError> {
        Ok((self.gather)(outputs.cloned().unwrap_or_else(|| self.compute.no_outputs()), counts))
    }
}
