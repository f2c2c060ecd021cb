//! Lets many rows wait for the network, each on a thread of its own, while only a few compute.

use std::cell::Cell;

use futures::executor::block_on;
use tokio::sync::Semaphore;

/// One for each of the engine's threads. They are given in the order in which they are asked for.
#[derive(Debug)]
pub struct Turns(Semaphore);

thread_local! {
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

/// Gives back the thread's turn, if it has one, however its work ends.
struct Turn<'a>(&'a Turns);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.0.add_permits(usize::from(HAS_TURN.replace(false)));
    }
}

impl Turns {
    pub fn new(threads: usize) -> Self {
        Self(Semaphore::new(threads.min(Semaphore::MAX_PERMITS)))
    }

    fn take(&self) {
        HAS_TURN.set(block_on(self.0.acquire()).map(|turn| turn.forget()).is_ok());
    }

    /// Runs `work` once a turn is free.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        self.take();
        let _turn = Turn(self);
        work()
    }

    /// Lets others have this thread's turn, if it has one, for as long as `wait` takes.
    pub fn lend<T>(&self, wait: impl FnOnce() -> T) -> T {
        if !HAS_TURN.get() {
            return wait();
        }
        drop(Turn(self));
        let result = wait();
        self.take();
        result
    }
}
