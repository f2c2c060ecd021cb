//! How large batches are, and which items go together.
//!
//! Nothing here depends on timing, so the same job on the same devices makes the same batches, and
//! gives the same last digits.

use std::cmp::Reverse;
use std::fmt;

use dj_sql_core::{Footprint, Input};

use crate::device::Placement;
use crate::resources::Resources;

/// Data-Juicer's batch size for CUDA-tagged operators.
const FIRST_ROWS: usize = 10;
/// Beyond these a GPU is no faster, and batches only take more of the host's memory.
const MOST_TEXTS: usize = 1024;
const MOST_IMAGES: usize = 256;
const MOST_TOKENS: u64 = 1 << 16;
/// A batch is at most one part in this many of what a device has had. The input may end at any
/// time, and the device that got the last batch then keeps the others waiting that little.
const BATCHES_BEHIND: usize = 16;
/// Texts are sorted within this many batches' worth.
const SORTED_BATCHES: usize = 8;
/// A window holds this much at most: on a GPU, enough for [`MOST_IMAGES`] and their files.
const GPU_WINDOW_BYTES: usize = 64 << 20;
const CPU_WINDOW_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Items in a batch: at first, and once it has grown.
    pub first_rows: usize,
    pub most_rows: usize,
    /// Tokens in a batch, padding included. One item may have more.
    pub tokens: u64,
    pub batches_per_window: usize,
    pub window_bytes: usize,
    /// How many windows are prepared or run at once.
    pub windows: usize,
    devices: usize,
}

impl Limits {
    /// Batches of `fixed_rows`, or else ones that grow.
    pub fn new(
        kind: Input,
        fixed_rows: Option<usize>,
        footprint: &Footprint,
        placement: &Placement,
        resources: &Resources,
    ) -> Self {
        // Images are all of one size, so there is nothing to sort.
        let (most_rows, batches_per_window) =
            if kind.is_media() { (MOST_IMAGES, 1) } else { (MOST_TEXTS, SORTED_BATCHES) };
        let room = placement.share.saturating_sub(footprint.per_batch);
        let tokens = room.checked_div(footprint.per_token).unwrap_or(u64::MAX);
        // A batch on each partition and the next one ready. Long texts fill a window sooner.
        let windows = (2 * placement.total()).div_ceil(batches_per_window.div_ceil(2)) + 1;
        let bytes = if placement.is_cpu() { CPU_WINDOW_BYTES } else { GPU_WINDOW_BYTES };
        Self {
            first_rows: fixed_rows.unwrap_or(FIRST_ROWS),
            most_rows: fixed_rows.unwrap_or(most_rows),
            tokens: tokens.clamp(1, MOST_TOKENS),
            batches_per_window,
            window_bytes: resources.budget(bytes, 4 * windows),
            windows,
            devices: placement.partitions.len(),
        }
    }

    /// The most items in a batch that comes after `seen` others.
    pub fn rows(&self, seen: usize) -> usize {
        (seen / (BATCHES_BEHIND * self.devices)).clamp(self.first_rows, self.most_rows)
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batch_size={}", self.first_rows)?;
        if self.most_rows > self.first_rows {
            write!(f, " growing to {} or {} tokens", self.most_rows, self.tokens)?;
        }
        Ok(())
    }
}

/// The items with these `tokens` in batches, the longest first, so that little is padding.
pub fn cut(tokens: &[u32], most_rows: usize, most_tokens: u64) -> Vec<Vec<u32>> {
    let mut order: Vec<u32> = (0..tokens.len() as u32).collect();
    order.sort_by_key(|item| Reverse(tokens[*item as usize]));
    let (mut batches, mut rest) = (Vec::new(), &order[..]);
    while let Some(first) = rest.first() {
        let rows = fitting(tokens[*first as usize], most_tokens).min(most_rows).min(rest.len());
        batches.extend(rest.split_off(..rows).map(<[u32]>::to_vec));
    }
    batches
}

/// How many items go in a batch whose longest has `longest` tokens.
pub fn fitting(longest: u32, most_tokens: u64) -> usize {
    (most_tokens / u64::from(longest.max(1))).max(1) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_lengths_go_together_within_both_limits() {
        let tokens = [5, 900, 5, 40, 5, 50, 5, 30];
        let expected = [vec![1], vec![5, 3], vec![7, 0, 2], vec![4, 6]];
        assert_eq!(cut(&tokens, 3, 100), expected);
    }
}
