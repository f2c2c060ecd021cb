//! Sound as items.

use std::sync::Arc;

use arrow_array::builder::{Float32Builder, LargeListBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, LargeListArray};
use dj_sql_core::{OperatorError, Rows};
use dj_sql_media::files;
use dj_sql_wire::{RunError, SAMPLE_RATE};

use super::cutter::Cutter;
use super::sizes::POSITIONS;
use crate::pipeline::{Feed, Item, struct_of};
use crate::stash::{Stash, Stashed};

/// Of each row. A clip then needs no file, and an hour no more memory than a clip.
const WINDOWS_IN_MEMORY: usize = 1;

/// At most 30 seconds of a file.
pub(crate) struct Window {
    samples: Stashed,
    /// Whether the file ends with it.
    is_last: bool,
}

impl Window {
    /// Of an array of windows: the samples, as the worker takes them, and `is_last`.
    pub fn read(items: &ArrayRef) -> Result<(LargeListArray, ArrayRef), RunError> {
        let stashed = Stashed::read(items.as_struct().column(0))?;
        let stashed = stashed.as_binary::<i64>();
        let total = stashed.values().len() / size_of::<f32>();
        let mut samples = LargeListBuilder::new(Float32Builder::with_capacity(total));
        for bytes in stashed.iter().flatten() {
            samples
                .append_value(bytes.as_chunks().0.iter().map(|it| Some(f32::from_ne_bytes(*it))));
        }
        Ok((samples.finish(), items.as_struct().column(1).clone()))
    }
}

impl Item for Window {
    /// A step of the decoder reads all its weights, for one text as for several. But with the
    /// default model each window holds 140 MB, and every core has a batch.
    const CPU_BATCH: usize = 4;

    fn tokens(&self) -> usize {
        POSITIONS
    }

    fn to_array(items: &[Self]) -> ArrayRef {
        let samples = Stashed::array(items.iter().map(|window| &window.samples));
        let is_last = BooleanArray::from(Vec::from_iter(items.iter().map(|it| it.is_last)));
        struct_of([("samples", samples), ("is_last", Arc::new(is_last))])
    }
}

/// Makes one item or more of each file in a row.
pub(crate) struct Windows;

impl Feed for Windows {
    type Item = Window;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Window>, OperatorError> {
        let (mut stash, mut windows) = (Stash::new(rows.access, WINDOWS_IN_MEMORY), Vec::new());
        let mut add = |samples: Vec<f32>, is_last| {
            let bytes = Vec::from_iter(samples.into_iter().map(f32::to_ne_bytes));
            stash.put(bytes.as_flattened()).map(|samples| windows.push(Window { samples, is_last }))
        };
        for file in files(&rows.media(row))? {
            let mut cutter = Cutter::default();
            file.listen(Some(SAMPLE_RATE), |_, mono| cutter.push(mono, |full| add(full, false)))?;
            add(cutter.finish(), true)?;
        }
        Ok(windows)
    }

    fn specimen(&self) -> Window {
        Window { samples: Stashed::in_memory(&[]), is_last: true }
    }
}
