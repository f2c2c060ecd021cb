//! Scores the labels from a text's mean vector. Where a step is in double precision, so is
//! fastText's.

use super::header::Loss;
use super::matrix::Matrix;
use super::tree::Tree;
use crate::{Result, require};

/// More than any classifier has. A small quantised file could otherwise claim all memory.
const MAX_BYTES: usize = 1 << 31;

/// fastText's logarithm, which stays finite at 0.
pub fn log(probability: f32) -> f32 {
    (f64::from(probability) + 1e-5).ln() as f32
}

pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The sigmoid as fastText reads it from a table, in steps of 1/32 from -8 to 8.
fn stepped_sigmoid(logit: f32) -> f32 {
    match logit {
        ..-8.0 => 0.0,
        -8.0..=8.0 => {
            let step = ((logit + 8.0) * 32.0).floor() / 32.0 - 8.0;
            (1.0 / (1.0 + f64::from((-step).exp()))) as f32
        }
        _ => 1.0,
    }
}

fn softmax(logits: &mut [f32]) {
    let most = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    logits.iter_mut().for_each(|logit| *logit = f64::from(*logit - most).exp() as f32);
    let total: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|logit| *logit /= total);
}

pub struct Output {
    /// The matrix by columns, so that all the labels' sums advance together.
    columns: Vec<f32>,
    /// What each row's product is scaled by.
    factors: Vec<f32>,
    loss: Loss,
    tree: Option<Tree>,
}

impl Output {
    pub fn new(bytes: &[u8], matrix: &Matrix, loss: Loss, label_counts: &[i64]) -> Result<Self> {
        require(matrix.rows == label_counts.len(), "its labels lack vectors")?;
        require(matrix.dense_bytes() <= MAX_BYTES, "its labels' vectors are impossibly large")?;
        let mut columns = vec![0.0; matrix.rows * matrix.dimension];
        let (mut factors, mut vector) = (Vec::new(), vec![0.0; matrix.dimension]);
        for row in 0..matrix.rows {
            factors.push(matrix.unpack(bytes, row, &mut vector));
            for (column, value) in columns.chunks_mut(matrix.rows).zip(&vector) {
                column[row] = *value;
            }
        }
        let tree = matches!(loss, Loss::Hierarchical).then(|| Tree::new(label_counts));
        Ok(Self { columns, factors, loss, tree })
    }

    /// The best label, and the logarithm of its score. Of equals it is the last.
    pub fn best(&self, mean: &[f32]) -> Result<Option<(usize, f32)>> {
        if let Some(tree) = &self.tree {
            return tree.best(|row| self.logit(mean, row));
        }
        let scores = self.probabilities(mean)?.into_iter().map(log).enumerate();
        Ok(scores.max_by(|(_, one), (_, other)| one.total_cmp(other)))
    }

    /// The logarithm of a label's score, if there is such a label.
    pub fn log_score(&self, mean: &[f32], label: usize) -> Result<Option<f32>> {
        match &self.tree {
            _ if label >= self.factors.len() => Ok(None),
            Some(tree) => tree.log_score(label, |row| self.logit(mean, row)).map(Some),
            None => Ok(Some(log(self.probabilities(mean)?[label]))),
        }
    }

    fn logit(&self, mean: &[f32], row: usize) -> Result<f32> {
        let values = self.columns[row..].iter().step_by(self.factors.len());
        let product: f32 = values.zip(mean).map(|(value, weight)| value * weight).sum();
        finite(product * self.factors[row])
    }

    fn probabilities(&self, mean: &[f32]) -> Result<Vec<f32>> {
        let mut logits = vec![0.0; self.factors.len()];
        for (column, weight) in self.columns.chunks(self.factors.len()).zip(mean) {
            logits.iter_mut().zip(column).for_each(|(logit, value)| *logit += value * weight);
        }
        for (logit, factor) in logits.iter_mut().zip(&self.factors) {
            *logit = finite(*logit * factor)?;
        }
        match self.loss {
            Loss::Softmax => softmax(&mut logits),
            _ => logits.iter_mut().for_each(|logit| *logit = stepped_sigmoid(*logit)),
        }
        Ok(logits)
    }
}

fn finite(logit: f32) -> Result<f32> {
    require(logit.is_finite(), "a weight is not a finite number").map(|()| logit)
}
