//! An amount that threads take shares of, in the order in which they ask.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// So many bytes, or turns. A thread must hold no share of it when it asks for one.
#[derive(Debug)]
pub struct Gate {
    capacity: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    taken: u64,
    /// How many have asked, and how many of those have been served.
    asked: u64,
    served: u64,
}

/// Goes back to its [`Gate`] when it is dropped.
#[must_use]
pub struct Share<'a>(&'a Gate, u64);

impl Gate {
    /// A gate of which nothing is taken.
    pub fn new(capacity: u64) -> Self {
        Self { capacity, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits until `amount` is free, or all if it is more than there is.
    pub fn take(&self, amount: u64) -> Share<'_> {
        let amount = amount.min(self.capacity);
        let mut state = self.state();
        let place = state.asked;
        state.asked += 1;
        let must_wait = |it: &mut State| it.served != place || amount > self.capacity - it.taken;
        state = self.changed.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        state.taken += amount;
        state.served += 1;
        self.changed.notify_all();
        Share(self, amount)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.taken = state.taken.saturating_sub(self.1);
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[test]
    fn shares_never_add_up_to_more_than_there_is() {
        let (gate, held) = (&Gate::new(10), &AtomicU64::new(0));
        std::thread::scope(|scope| {
            for amount in [3, 4, 6, 25] {
                scope.spawn(move || {
                    for _ in 0..200 {
                        let (_share, amount) = (gate.take(amount), amount.min(10));
                        assert!(held.fetch_add(amount, SeqCst) + amount <= 10);
                        std::thread::yield_now();
                        held.fetch_sub(amount, SeqCst);
                    }
                });
            }
        });
    }
}
