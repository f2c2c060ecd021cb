//! What one operator has read, kept a while for the next.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Values of any type. Rows pass in order, so the oldest value is the one to go.
pub struct Cache {
    capacity: u64,
    /// What a value counts as at least, which bounds their number.
    least: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    values: HashMap<u128, Arc<dyn Any + Send + Sync>>,
    /// Each key with its bytes, oldest first.
    order: VecDeque<(u128, u64)>,
    bytes: u64,
}

impl Cache {
    /// One that holds up to `capacity` bytes, in up to `count` values.
    pub fn new(capacity: u64, count: u64) -> Self {
        Self { capacity, least: (capacity / count).max(1), state: Mutex::default() }
    }

    /// The most bytes that it holds.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The value under `key`, if it is still there.
    pub fn get<T: Any + Send + Sync>(&self, key: u128) -> Option<Arc<T>> {
        self.state().values.get(&key)?.clone().downcast().ok()
    }

    /// Keeps `value`, which takes `bytes`, unless it could never fit.
    pub fn put<T: Any + Send + Sync>(&self, key: u128, value: Arc<T>, bytes: u64) {
        let (bytes, mut evicted) = (bytes.max(self.least), Vec::new());
        let mut state = self.state();
        if bytes > self.capacity || state.values.contains_key(&key) {
            return;
        }
        state.bytes += bytes;
        while state.bytes > self.capacity
            && let Some((oldest, bytes)) = state.order.pop_front()
        {
            state.bytes -= bytes;
            evicted.extend(state.values.remove(&oldest));
        }
        state.values.insert(key, value);
        state.order.push_back((key, bytes));
        // Freeing them takes a while, in which others should not wait.
        drop(state);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_go_when_bytes_or_count_run_out() {
        let cache = Cache::new(90, 3);
        let kept = || Vec::from_iter((0..6).filter(|key| cache.get::<u8>(*key).is_some()));
        (0..4).for_each(|key| cache.put(key, Arc::new(0_u8), 1));
        assert_eq!(kept(), [1, 2, 3]);
        cache.put(4, Arc::new(0_u8), 60);
        cache.put(5, Arc::new(0_u8), 91);
        assert_eq!(kept(), [3, 4]);
    }
}
