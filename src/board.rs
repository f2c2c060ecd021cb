//! Where long work can be asked how far it is. Unless somebody asks, that costs nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use dj_sql_core::Device;

use crate::lock;

/// How far some work is.
#[derive(Debug, Clone, Default)]
pub struct Standing {
    /// What it is doing. With each new activity, `done` starts again.
    pub activity: String,
    /// The bytes that it has got through, as they are stored, and all of them.
    pub done: Option<u64>,
    pub total: Option<u64>,
    /// The rows that have passed all steps that have begun.
    pub kept: Option<u64>,
    /// For how long each device has had work.
    pub busy: Vec<(Device, Duration)>,
}

type Answer = dyn Fn() -> Standing + Send + Sync;

#[derive(Debug, Default)]
pub struct Board {
    postings: Mutex<BTreeMap<u64, Weak<Answer>>>,
    next: AtomicU64,
}

/// Work is on the board until this is dropped, so it leaves however it ends.
#[must_use]
pub struct Posting {
    _answer: Arc<Answer>,
}

impl Board {
    pub fn post(&self, answer: impl Fn() -> Standing + Send + Sync + 'static) -> Posting {
        let (answer, mut postings): (Arc<Answer>, _) = (Arc::new(answer), lock(&self.postings));
        postings.retain(|_, answer| answer.strong_count() > 0);
        postings.insert(self.next.fetch_add(1, Ordering::Relaxed), Arc::downgrade(&answer));
        Posting { _answer: answer }
    }

    /// The work that began last, and a number that no other has.
    pub fn latest(&self) -> Option<(u64, Standing)> {
        let live = |(number, answer): (&u64, &Weak<Answer>)| Some((*number, answer.upgrade()?));
        let (number, answer) = lock(&self.postings).iter().rev().find_map(live)?;
        Some((number, answer()))
    }
}
