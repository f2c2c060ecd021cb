//! Measures and cuts batches by their bytes.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, GenericByteViewArray, RecordBatch, RecordBatchOptions,
};
use arrow::datatypes::{ByteViewType, DataType, SchemaRef};
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use crate::pool::{BATCH_BYTES, Flow};

/// A batch that knows its number of rows even when it has no columns.
pub fn assemble(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// The bytes of each value of a string or binary column.
fn value_lengths(column: &dyn Array) -> Option<Box<dyn Iterator<Item = usize> + '_>> {
    Some(match column.data_type() {
        DataType::Utf8View => Box::new(column.as_string_view().lengths().map(|n| n as usize)),
        DataType::BinaryView => Box::new(column.as_binary_view().lengths().map(|n| n as usize)),
        DataType::Utf8 => Box::new(column.as_string::<i32>().offsets().lengths()),
        DataType::LargeUtf8 => Box::new(column.as_string::<i64>().offsets().lengths()),
        DataType::Binary => Box::new(column.as_binary::<i32>().offsets().lengths()),
        DataType::LargeBinary => Box::new(column.as_binary::<i64>().offsets().lengths()),
        _ => return None,
    })
}

/// The bytes of the column's own rows, whatever larger buffers it is a slice or a view of.
pub fn column_bytes(column: &dyn Array) -> usize {
    if let Some(lengths) = value_lengths(column) {
        return lengths.sum::<usize>() + 4 * column.len();
    }
    match column.data_type() {
        DataType::Struct(_) => column.as_struct().columns().iter().map(|c| column_bytes(c)).sum(),
        DataType::Dictionary(..) => {
            let values = column.as_any_dictionary().values();
            column.len() * column_bytes(values).div_ceil(values.len().max(1))
        }
        DataType::Map(..) => {
            let map = column.as_map();
            let (first, last) = (map.offsets()[0], map.offsets()[map.len()]);
            column_bytes(&map.entries().slice(first as usize, (last - first) as usize))
        }
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            let (first, last) = (list.offsets()[0], list.offsets()[list.len()]);
            column_bytes(&list.values().slice(first as usize, (last - first) as usize))
        }
        // Whether it has a buffer for nulls must not count: a checkpoint does not keep an unused one.
        DataType::Boolean => column.len().div_ceil(8),
        DataType::FixedSizeList(..) => column_bytes(column.as_fixed_size_list().values()),
        other if let Some(width) = other.primitive_width() => width * column.len(),
        _ => column.to_data().get_slice_memory_size().unwrap_or(column.get_array_memory_size()),
    }
}

pub fn bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| column_bytes(column)).sum()
}

/// Slices of `batch` of about [`BATCH_BYTES`] each.
pub fn cut(batch: RecordBatch) -> Vec<RecordBatch> {
    let rows = batch.num_rows();
    // JSONL holds its text twice, as a field and in the record, and is already the right size.
    if rows <= 1 || bytes(&batch) <= 3 * BATCH_BYTES {
        return vec![batch];
    }
    let mut sizes = vec![0; rows];
    for column in batch.columns() {
        let average = || Box::new(std::iter::repeat(column_bytes(column).div_ceil(rows))) as _;
        let lengths = value_lengths(column).unwrap_or_else(average);
        sizes.iter_mut().zip(lengths).for_each(|(size, length)| *size += length);
    }
    let (mut slices, mut start, mut filled) = (Vec::new(), 0, 0);
    for (row, size) in sizes.into_iter().enumerate() {
        if filled > 0 && filled + size > BATCH_BYTES {
            slices.push(batch.slice(start, row - start));
            (start, filled) = (row, 0);
        }
        filled += size;
    }
    slices.push(batch.slice(start, rows - start));
    slices
}

/// The batches in runs of at least `least_bytes`. A batch without rows changes no run's end.
pub fn gather(batches: Flow<RecordBatch>, least_bytes: usize) -> Flow<Vec<RecordBatch>> {
    if least_bytes == 0 {
        return batches.map_ok(|batch| vec![batch]).boxed();
    }
    let runs = stream::try_unfold(batches.fuse(), move |mut batches| async move {
        let (mut run, mut bytes) = (Vec::new(), 0);
        while bytes < least_bytes
            && let Some(batch) = batches.try_next().await?
        {
            if batch.num_rows() > 0 {
                bytes += self::bytes(&batch).max(4096);
                run.push(batch);
            } else if run.is_empty() {
                return Ok(Some((run, batches)));
            }
        }
        Ok((!run.is_empty()).then_some((run, batches)))
    });
    runs.boxed()
}

/// Copies the strings of a view column that uses less than one part in `parts` of the buffers that
/// it keeps alive. Otherwise the few rows that pass a filter would hold on to all the rest.
pub fn release(batch: RecordBatch, parts: usize) -> Result<RecordBatch> {
    fn sparse<T: ByteViewType>(views: &GenericByteViewArray<T>, parts: usize) -> Option<ArrayRef> {
        let held: usize = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
        (views.total_buffer_bytes_used() * parts < held).then(|| Arc::new(views.gc()) as ArrayRef)
    }
    let columns = batch.columns().iter().map(|column| {
        let copied = match column.data_type() {
            DataType::Utf8View => sparse(column.as_string_view(), parts),
            DataType::BinaryView => sparse(column.as_binary_view(), parts),
            _ => None,
        };
        copied.unwrap_or_else(|| column.clone())
    });
    assemble(batch.schema(), columns.collect(), batch.num_rows())
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;

    use super::*;

    fn texts(lengths: &[usize]) -> RecordBatch {
        let texts = StringViewArray::from_iter_values(lengths.iter().map(|n| "x".repeat(*n)));
        RecordBatch::try_from_iter([("text", Arc::new(texts) as ArrayRef)]).unwrap()
    }

    #[test]
    fn an_oversize_row_gets_a_batch_of_its_own() {
        let slices = cut(texts(&[10, 10, 4 * BATCH_BYTES, 10, BATCH_BYTES / 2, BATCH_BYTES / 2]));
        assert_eq!(slices.iter().map(RecordBatch::num_rows).collect::<Vec<_>>(), [2, 1, 2, 1]);
    }

    #[test]
    fn a_few_rows_let_go_of_the_rest() {
        let few = texts(&[100, BATCH_BYTES]).slice(0, 1);
        let released = release(few.clone(), 4).unwrap();
        assert_eq!(released, few);
        assert!(released.get_array_memory_size() < 1000);
    }
}
