//! The small blocks that were fetched last, since a file's start and footer are read repeatedly.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::background::Pending;

pub(crate) const BLOCK: u64 = 256 << 10;
const CAPACITY: u64 = 32 << 20;
/// What even the smallest block is charged, for its key and its task.
const LEAST_COST: u64 = 4 << 10;

/// What identifies an object's content, and the block's offset.
pub(crate) type Key = (u128, u64);

#[derive(Default)]
pub(crate) struct Blocks {
    held: HashMap<Key, Arc<Pending>>,
    /// The keys with their costs, oldest first.
    ages: VecDeque<(Key, u64)>,
    cost: u64,
}

impl Blocks {
    pub fn get(&mut self, key: Key, length: u64, fetch: impl FnOnce() -> Pending) -> Arc<Pending> {
        if let Some(block) = self.held.get(&key).filter(|block| !block.has_failed()) {
            return block.clone();
        }
        let block = Arc::new(fetch());
        if self.held.insert(key, block.clone()).is_none() {
            self.ages.push_back((key, length.max(LEAST_COST)));
            self.cost += length.max(LEAST_COST);
        }
        while self.cost > CAPACITY
            && let Some((oldest, cost)) = self.ages.pop_front()
        {
            self.held.remove(&oldest);
            self.cost -= cost;
        }
        block
    }
}
