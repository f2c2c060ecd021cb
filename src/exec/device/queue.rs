//! One operator's waiting batches, and which device takes the next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::ArrayRef;
use dj_sql_core::Device;
use futures::channel::mpsc::UnboundedSender;

use super::batching;
use super::items::Items;
use super::usage::Usage;

/// What a window hears of its items.
pub enum News {
    Outputs(Vec<u32>, ArrayRef),
    Rejected(u32, String),
    /// The job cannot go on. It has the item that is the cause, if one is.
    Failed(Option<u32>, String),
}

#[derive(Clone)]
pub struct Batch {
    pub items: Arc<Items>,
    /// The longest first.
    pub picks: Vec<u32>,
    pub history: History,
    pub window: UnboundedSender<News>,
}

/// What has gone wrong with a batch so far. Devices are named by their place in the queue.
#[derive(Clone, Default)]
pub struct History {
    /// Whether it runs with nothing beside it, so that a failure is its own or the device's.
    pub runs_alone: bool,
    /// Whether other models are unloaded for it.
    pub wants_all_memory: bool,
    /// The device whose record has the crash that made it a suspect, and a share of its
    /// [`Seat::accusers`].
    pub accuses: Option<(usize, Arc<()>)>,
    /// How often it has killed a worker as a single item.
    pub kills: u32,
    /// Where it last crashed. Another device is better.
    pub avoids: Option<usize>,
    /// The devices whose whole memory is too little for it.
    pub too_small: Vec<usize>,
}

impl Batch {
    fn longest(&self) -> u32 {
        self.items.tokens[self.picks[0] as usize]
    }

    /// With padding.
    pub fn tokens(&self) -> u64 {
        u64::from(self.longest()) * self.picks.len() as u64
    }

    /// Keeps the first `count` items, and gives a batch of the others.
    pub fn split_off(&mut self, count: usize) -> Self {
        let picks = self.picks.split_off(count);
        Self { picks, ..self.clone() }
    }

    pub fn tell(&self, news: News) {
        // The window may have been cancelled.
        let _ = self.window.unbounded_send(news);
    }
}

/// One device, as one operator sees it.
pub struct Seat {
    partitions: usize,
    pub usage: Usage,
    /// The most tokens that are tried since it ran out of memory.
    pub ceiling: u64,
    /// Good batches since that was set, and how many raise it.
    pub calm: u32,
    pub calm_needed: u32,
    /// How often in a row it has failed to run a harmless item.
    pub failed_trials: u32,
    /// Shared with each batch that it has crashed on, until it is known which was to blame.
    pub accusers: Arc<()>,
    pub has_crashed: bool,
}

pub struct Queue {
    pub batches: VecDeque<Batch>,
    pub seats: Vec<Seat>,
    /// Items that were rejected for killing workers, since a batch last ran.
    pub killers_in_a_row: u32,
    /// Why no batch can run any more.
    pub failure: Option<String>,
    /// Spent on batches, and not yet reported.
    pub time: Duration,
}

impl Queue {
    pub fn new(partitions: impl Iterator<Item = (Device, usize)>) -> Self {
        let seat = |(device, partitions)| Seat {
            partitions,
            usage: Usage::new(device),
            ceiling: u64::MAX,
            calm: 0,
            calm_needed: 32,
            failed_trials: 0,
            accusers: Arc::default(),
            has_crashed: false,
        };
        let seats = partitions.map(seat).collect();
        Self {
            batches: VecDeque::new(),
            seats,
            killers_in_a_row: 0,
            failure: None,
            time: Duration::ZERO,
        }
    }

    /// The devices that are not retired.
    pub fn live(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.seats.len()).filter(|seat| self.seats[*seat].usage.retired.is_none())
    }

    /// The devices that may be given this batch.
    pub fn candidates(&self, history: &History) -> Vec<usize> {
        let mut seats: Vec<usize> =
            self.live().filter(|it| !history.too_small.contains(it)).collect();
        if seats.len() > 1 {
            seats.retain(|seat| Some(*seat) != history.avoids);
            // Or bad rows could fill a sound device's record before any of them is found out.
            seats.retain(|seat| {
                history.runs_alone || Arc::strong_count(&self.seats[*seat].accusers) == 1
            });
        }
        seats
    }

    /// The first batch for which there is a free partition, and the least busy device with one.
    pub fn next(&mut self) -> Option<(usize, Batch)> {
        if let Some(failure) = &self.failure {
            self.batches
                .drain(..)
                .for_each(|batch| batch.tell(News::Failed(None, failure.clone())));
        }
        let running = |seat: &usize| self.seats[*seat].usage.running();
        let is_free = |seat: &usize| running(seat) < self.seats[*seat].partitions;
        self.live().find(is_free)?;
        let (index, seat) = self.batches.iter().enumerate().find_map(|(index, batch)| {
            let mut candidates = self.candidates(&batch.history);
            // Those that it was waiting for have retired since. Another try ends in the right error.
            if candidates.is_empty() && batch.history.runs_alone {
                candidates.extend(self.live());
            }
            let free = candidates.into_iter().filter(is_free);
            Some((
                index,
                free.min_by_key(|seat| (running(seat), self.seats[*seat].usage.batches()))?,
            ))
        })?;
        let mut batch = self.batches.remove(index)?;
        let fitting = batching::fitting(batch.longest(), self.seats[seat].ceiling);
        if batch.picks.len() > fitting {
            self.batches.insert(index, batch.split_off(fitting));
        }
        self.seats[seat].usage.begin();
        Some((seat, batch))
    }
}
