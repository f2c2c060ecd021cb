//! Gathers rows into windows: enough of them for a few batches, however the input was cut.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use dj_sql_core::{Definition, Input};
use futures::{StreamExt, TryStreamExt, stream};

use super::batching::Limits;
use super::runner::Runner;
use crate::exec::operands::Operands;
use crate::io::batch;
use crate::pool::Flow;

/// The size of an image of 224 × 224, which is what most networks take.
const IMAGE_BYTES: usize = 224 * 224 * 3;
/// The frames of a video, and the bytes of a sound, that wait in memory. The rest wait on the disk.
const FRAMES: usize = 8;
const SOUND_BYTES: usize = 30 * 16_000 * 4;

/// A run of rows from one input batch.
pub struct Part {
    pub rows: RecordBatch,
    pub operands: Operands<ArrayRef>,
    /// The rows that need the operator, each with a guess at its number of items.
    pub wanted: Vec<(u32, usize)>,
}

pub struct Window {
    pub parts: Vec<Part>,
    /// The most items in one of its batches.
    pub batch_rows: usize,
    /// How far it is over the size of a window, as it is when one row is huge.
    pub excess_bytes: usize,
}

impl Part {
    pub fn new(rows: RecordBatch, operands: Operands<ArrayRef>, definition: &Definition) -> Self {
        let is_required = definition.second.is_some_and(|second| !second.is_optional);
        let second = operands.second.as_ref().filter(|_| is_required).and_then(|it| it.nulls());
        let nulls = NullBuffer::union(operands.input.logical_nulls().as_ref(), second);
        let mask = operands.guards.first().map(|mask| mask.as_boolean());
        let is_wanted = |row: &usize| {
            nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row))
                && mask.is_none_or(|mask| mask.value(*row))
                && operands.known.as_ref().is_none_or(|known| known.is_null(*row))
        };
        let input = &operands.input;
        let kind = definition.input.kind;
        let files = |row: usize| match input.data_type() {
            _ if !kind.is_media() => 1,
            DataType::List(_) => input.as_list::<i32>().value_length(row) as usize,
            DataType::LargeList(_) => input.as_list::<i64>().value_length(row) as usize,
            DataType::FixedSizeList(_, length) => *length as usize,
            _ => 1,
        };
        let items = |row| files(row) * if kind == Input::Videos { FRAMES } else { 1 };
        let wanted = (0..rows.num_rows()).filter(is_wanted).map(|row| (row as u32, items(row)));
        Self { wanted: wanted.collect(), rows, operands }
    }

    /// Removes the first `rows` rows, and gives them.
    fn take_front(&mut self, rows: usize) -> Result<Self> {
        let rest = self.rows.num_rows() - rows;
        let count = self.wanted.partition_point(|(row, _)| (*row as usize) < rows);
        let front = Self {
            rows: self.rows.slice(0, rows),
            operands: self.operands.try_map(|column| Ok(column.slice(0, rows)))?,
            wanted: self.wanted.drain(..count).collect(),
        };
        self.rows = self.rows.slice(rows, rest);
        self.operands = self.operands.try_map(|column| Ok(column.slice(rows, rest)))?;
        self.wanted.iter_mut().for_each(|(row, _)| *row -= rows as u32);
        Ok(front)
    }
}

struct Gatherer {
    input: stream::Fuse<Flow<Part>>,
    /// What is left of the last part.
    rest: Option<Part>,
    limits: Limits,
    item_bytes: usize,
    /// The items of the windows so far.
    seen: usize,
}

pub fn gather(parts: Flow<Part>, runner: &Runner) -> Flow<Window> {
    let (limits, definition) = (runner.limits, &runner.call.function.definition);
    let item_bytes = match (definition.input.kind, &runner.value_type) {
        (Input::Images | Input::Videos, _) => IMAGE_BYTES,
        (Input::Audios, _) => SOUND_BYTES,
        (_, DataType::FixedSizeList(_, width)) => 4 * *width as usize,
        _ => 0,
    };
    let (input, rest) = (parts.fuse(), None);
    stream::try_unfold(Gatherer { input, rest, limits, item_bytes, seen: 0 }, Gatherer::next)
        .boxed()
}

impl Gatherer {
    async fn next(mut self) -> Result<Option<(Window, Self)>> {
        let (batch_rows, most_bytes) = (self.limits.rows(self.seen), self.limits.window_bytes);
        let most_items = batch_rows.saturating_mul(self.limits.batches_per_window);
        let (mut parts, mut items, mut bytes) = (Vec::new(), 0, 0);
        while items < most_items && bytes < most_bytes {
            if self.rest.is_none() {
                self.rest = self.input.try_next().await?;
            }
            let Some(mut part) = self.rest.take() else { break };
            let mut end = part.rows.num_rows();
            for (row, count) in &part.wanted {
                if items >= most_items || bytes >= most_bytes {
                    end = *row as usize;
                    break;
                }
                items += count;
                bytes += count * self.item_bytes;
            }
            if end < part.rows.num_rows() {
                let front = part.take_front(end)?;
                self.rest = Some(std::mem::replace(&mut part, front));
            }
            // Even a batch without rows or columns takes some.
            bytes += batch::bytes(&part.rows) + 4096;
            parts.push(part);
        }
        self.seen += items;
        let excess_bytes = bytes.saturating_sub(most_bytes.saturating_mul(2));
        Ok((!parts.is_empty()).then_some((Window { parts, batch_rows, excess_bytes }, self)))
    }
}
