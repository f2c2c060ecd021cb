//! Adds up rows of the input matrix, which is where prediction spends its time.

use memmap2::MmapMut;

use super::matrix::Matrix;
use crate::Result;
use crate::bytes::{self, prefetch};

/// A quantised matrix up to this size is unpacked when it is read, and a larger one row by row.
const MAX_UNPACKED_BYTES: usize = 256 << 20;

/// The size of the rows that are added together. They stay in the cache from column to column.
const BATCH_BYTES: usize = 128 << 10;

/// How many rows before its turn a row is prefetched.
const AHEAD: usize = 32;

pub struct Input {
    matrix: Matrix,
    unpacked: Option<MmapMut>,
}

impl Input {
    pub fn new(bytes: &[u8], matrix: Matrix) -> Result<Self> {
        if matrix.dense(bytes).is_some() || matrix.dense_bytes() > MAX_UNPACKED_BYTES {
            return Ok(Self { matrix, unpacked: None });
        }
        let mut unpacked = bytes::zeroed(matrix.dense_bytes())?;
        let mut vector = vec![0.0; matrix.dimension];
        for (row, floats) in unpacked.as_chunks_mut().0.chunks_mut(matrix.dimension).enumerate() {
            let factor = matrix.unpack(bytes, row, &mut vector);
            for (float, value) in floats.iter_mut().zip(&vector) {
                *float = (factor * value).to_le_bytes();
            }
        }
        Ok(Self { matrix, unpacked: Some(unpacked) })
    }

    #[cfg(test)]
    pub fn leave_packed(&mut self) {
        self.unpacked = None;
    }

    fn add(&self, bytes: &[u8], rows: &[u32], sum: &mut [f32]) {
        if let Some(dense) = self.unpacked.as_deref().or_else(|| self.matrix.dense(bytes)) {
            return add_dense(dense, rows, sum);
        }
        let mut vector = vec![0.0; sum.len()];
        for row in rows {
            let factor = self.matrix.unpack(bytes, *row as usize, &mut vector);
            sum.iter_mut().zip(&vector).for_each(|(sum, value)| *sum += factor * value);
        }
    }
}

fn add_dense(dense: &[u8], rows: &[u32], sum: &mut [f32]) {
    let done = add_columns::<16>(dense, rows, sum, 0);
    let done = add_columns::<4>(dense, rows, sum, done);
    add_columns::<1>(dense, rows, sum, done);
}

/// Adds the columns from `first` on, `N` at a time so that their sums stay in registers. Returns
/// the first column that is left.
#[inline(always)]
fn add_columns<const N: usize>(dense: &[u8], rows: &[u32], sum: &mut [f32], first: usize) -> usize {
    let (floats, dimension) = (dense.as_chunks().0, sum.len());
    let (blocks, left) = sum[first..].as_chunks_mut::<N>();
    for (index, block) in blocks.iter_mut().enumerate() {
        let start = |row: &u32| *row as usize * dimension + first + index * N;
        let mut sums = *block;
        for (at, row) in rows.iter().enumerate() {
            // A file's floats can start at any byte, so a block lies on two cache lines.
            if let Some(later) = rows.get(at + AHEAD) {
                prefetch(dense, 4 * start(later));
                prefetch(dense, 4 * (start(later) + N) - 1);
            }
            for (sum, value) in sums.iter_mut().zip(&floats[start(row)..start(row) + N]) {
                *sum += f32::from_le_bytes(*value);
            }
        }
        *block = sums;
    }
    dimension - left.len()
}

/// A running sum of rows.
pub struct Sum<'a> {
    input: &'a Input,
    bytes: &'a [u8],
    pending: Vec<u32>,
    batch: usize,
    count: usize,
    sum: Vec<f32>,
}

impl<'a> Sum<'a> {
    pub fn new(input: &'a Input, bytes: &'a [u8]) -> Self {
        let sum = vec![0.0; input.matrix.dimension];
        let batch = BATCH_BYTES / (4 * sum.len());
        Self { input, bytes, pending: Vec::with_capacity(batch + 64), batch, count: 0, sum }
    }

    #[inline(always)]
    pub fn extend(&mut self, rows: &[u32]) {
        self.pending.extend_from_slice(rows);
        if self.pending.len() >= self.batch {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.input.add(self.bytes, &self.pending, &mut self.sum);
        self.count += self.pending.len();
        self.pending.clear();
    }

    /// The mean of the rows, if there were any.
    pub fn mean(mut self) -> Option<Vec<f32>> {
        self.flush();
        let factor = (1.0 / self.count as f64) as f32;
        self.sum.iter_mut().for_each(|sum| *sum *= factor);
        (self.count > 0).then_some(self.sum)
    }
}
