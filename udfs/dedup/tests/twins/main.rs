//! Holds the public API equal to brute force, for any threads, memory and order of adding.

mod clusters;
mod lines;
mod ngrams;
mod saved;
mod spread;

use std::ops::Range;
use std::sync::Arc;

use dj_sql_dedup::Workspace;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use xxhash_rust::xxh3::xxh3_64;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn workspace(memory: usize, threads: usize) -> Workspace {
    Workspace { folder: std::env::temp_dir(), memory, threads, cancelled: Arc::default() }
}

/// A fixed random number for each input.
fn random(inputs: &[u64]) -> u64 {
    xxh3_64(bytemuck::cast_slice(inputs))
}

/// All that must not change a result.
#[derive(Debug, Clone)]
struct Schedule {
    memory: usize,
    threads: usize,
    batch: usize,
    order: u64,
}

impl Schedule {
    fn any() -> impl Strategy<Value = Self> {
        (1..256usize, 0..16, 1..5usize, 1..70usize, any::<u64>()).prop_map(
            |(units, shift, threads, batch, order)| Self {
                memory: units << shift,
                threads,
                batch,
                order,
            },
        )
    }

    fn workspace(&self) -> Workspace {
        workspace(self.memory, self.threads)
    }

    fn batches(&self, rows: Range<usize>) -> Vec<Range<usize>> {
        let end = rows.end;
        rows.step_by(self.batch).map(|start| start..end.min(start + self.batch)).collect()
    }

    /// Adds the batches from several threads, shuffled.
    fn add(&self, rows: Range<usize>, add: impl Fn(Range<usize>) + Sync) {
        let mut batches = self.batches(rows);
        batches.sort_by_key(|batch| random(&[self.order, batch.start as u64]));
        std::thread::scope(|scope| {
            for share in batches.chunks(batches.len().div_ceil(self.threads).max(1)) {
                scope.spawn(|| share.iter().cloned().for_each(&add));
            }
        });
    }

    /// Reads a result back in batches.
    fn read<T>(&self, rows: usize, read: impl Fn(Range<u64>) -> std::io::Result<Vec<T>>) -> Vec<T> {
        let batches = self.batches(0..rows).into_iter();
        batches.flat_map(|batch| read(batch.start as u64..batch.end as u64).unwrap()).collect()
    }
}

#[test]
fn results_can_be_shared_between_threads() {
    use dj_sql_dedup::*;
    fn shared<T: Send + Sync>() {}
    shared::<(Clusterer, Decisions, LineCounter, Removals, NgramIndex, SignatureReader)>();
    shared::<(Dealer, Matcher, Decider)>();
}
