//! Hierarchical softmax: the labels are the leaves of a Huffman tree, and each fork has a row of the
//! output matrix that gives the odds of its second branch.

use super::output::{log, sigmoid};
use crate::Result;

/// Nodes are numbered labels first, then forks. The last is the root.
pub struct Tree {
    labels: usize,
    branches: Vec<[usize; 2]>,
    /// For every node but the root, its fork and which branch of that it is.
    parents: Vec<(usize, usize)>,
}

/// The logarithms of the probabilities of a fork's branches.
fn log_odds(logit: f32) -> [f32; 2] {
    let second = sigmoid(logit);
    [log(1.0 - second), log(second)]
}

impl Tree {
    /// The file has only the counts, most frequent first. In a tie a fork goes before a label.
    pub fn new(label_counts: &[i64]) -> Self {
        let labels = label_counts.len();
        let mut counts = label_counts.to_vec();
        let mut parents = vec![(0, 0); 2 * (labels - 1)];
        let mut branches = Vec::new();
        let (mut labels_left, mut next_fork) = (labels, labels);
        for fork in 0..labels - 1 {
            let pair = [0, 1].map(|branch| {
                let is_rarer = |count: &i64| counts[labels_left - 1] < *count;
                let node = if labels_left > 0 && counts.get(next_fork).is_none_or(is_rarer) {
                    labels_left -= 1;
                    labels_left
                } else {
                    next_fork += 1;
                    next_fork - 1
                };
                parents[node] = (fork, branch);
                node
            });
            counts.push(counts[pair[0]].saturating_add(counts[pair[1]]));
            branches.push(pair);
        }
        Self { labels, branches, parents }
    }

    /// The best label and the logarithm of its score, unless all are negligible.
    ///
    /// A step down can raise a score a little, so the order of the search can decide a near tie.
    pub fn best(&self, logit: impl Fn(usize) -> Result<f32>) -> Result<Option<(usize, f32)>> {
        let (mut best, mut floor) = (None, log(0.0));
        let mut stack = vec![(self.parents.len(), 0.0)];
        while let Some((node, score)) = stack.pop() {
            match node.checked_sub(self.labels) {
                _ if score < floor => {}
                None => (best, floor) = (Some((node, score)), score),
                Some(fork) => {
                    let branches = self.branches[fork].into_iter().zip(log_odds(logit(fork)?));
                    stack.extend(branches.rev().map(|(node, odds)| (node, score + odds)));
                }
            }
        }
        Ok(best)
    }

    /// The logarithm of a label's score.
    pub fn log_score(&self, label: usize, logit: impl Fn(usize) -> Result<f32>) -> Result<f32> {
        let above = |(fork, _): &&(usize, usize)| self.parents.get(self.labels + fork);
        let path: Vec<_> = std::iter::successors(self.parents.get(label), above).collect();
        let mut steps = path.into_iter().rev();
        steps.try_fold(0.0, |score, (fork, branch)| Ok(score + log_odds(logit(*fork)?)[*branch]))
    }
}
