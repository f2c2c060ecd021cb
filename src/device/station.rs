//! One device as the engine uses it: its worker process, its memory ledger and its record.

use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use arrow::array::ArrayRef;
use dj_sql_core::{Device, Partition};
use dj_sql_wire::{ModelSpec, RunError, Weights, Worker, find_worker};

use super::DeviceInfo;
use super::ledger::{Admission, Claim, Ledger};
use crate::lock;
use crate::size;

/// After this many good batches in a row, a device's crashes are forgotten.
const BATCHES_TO_REDEEM: u32 = 100;

/// A worker starts with the first batch, and stays with its models for the next job.
pub struct Station {
    pub device: Device,
    uuid: Option<String>,
    /// Held while a worker starts or unloads, so that no batch overtakes either.
    state: Mutex<State>,
    changed: Condvar,
    record: Mutex<Record>,
}

#[derive(Default)]
struct State {
    ledger: Ledger,
    /// Others hold back for these, or they would wait for ever.
    waiting_exclusive: usize,
    worker: Option<Arc<Worker>>,
    /// How many workers have been started.
    generation: u64,
}

#[derive(Default)]
struct Record {
    /// The crashes that no row has been found to explain.
    strikes: u32,
    /// The last worker whose end is among them.
    struck: u64,
    streak: u32,
}

impl Station {
    pub fn new(info: &DeviceInfo) -> Self {
        let (state, changed, record) = Default::default();
        Self { device: info.device, uuid: info.uuid.clone(), state, changed, record }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        state.bury();
        state
    }

    /// See [`Ledger::measure`].
    pub fn measure(&self, free: u64, total: u64) -> u64 {
        self.state().ledger.measure(free, total)
    }

    /// Gives the memory that the worker has kept for its next batch back to the device.
    pub fn tidy(&self, patience: Duration) {
        let mut state = self.state();
        if state.ledger.is_idle() {
            state.unload(&[], patience);
        }
    }

    /// Waits until the device has room for `claim`, and makes that room.
    pub fn claim(&self, mut claim: Claim, patience: Duration) -> Result<Lease<'_>, RunError> {
        let mut state = self.state();
        state.waiting_exclusive += usize::from(claim.is_exclusive);
        let evicted = loop {
            let is_turn = claim.is_exclusive || state.waiting_exclusive == 0;
            match if is_turn { state.ledger.admit(&mut claim) } else { Admission::Wait } {
                Admission::Granted(evicted) => break Some(evicted),
                Admission::TooLarge => break None,
                Admission::Wait => {
                    state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                }
            }
        };
        state.waiting_exclusive -= usize::from(claim.is_exclusive);
        self.changed.notify_all();
        let Some(evicted) = evicted else {
            let bytes = size::display(claim.weights.map_or(0, |(_, bytes)| bytes));
            return Err(RunError::OutOfMemory(format!("there is no room for {bytes} of weights")));
        };
        if !evicted.is_empty() {
            state.unload(&evicted, patience);
        }
        let (generation, has_run) = Default::default();
        Ok(Lease { station: self, claim, patience, generation, has_run })
    }

    /// Takes back one crash, which a row has turned out to be the cause of.
    pub fn excuse(&self) {
        let mut record = lock(&self.record);
        record.strikes = record.strikes.saturating_sub(1);
    }
}

impl State {
    fn bury(&mut self) {
        if self.worker.take_if(|worker| !worker.is_alive()).is_some() {
            self.ledger.forget();
        }
    }

    fn unload(&mut self, weights: &[Weights], patience: Duration) {
        // Ending a worker that cannot unload frees its memory too.
        if self.worker.take_if(|worker| worker.release(weights, patience).is_err()).is_some() {
            self.ledger.forget();
        }
    }
}

/// A claim that has been granted. It ends when this is dropped.
pub struct Lease<'a> {
    station: &'a Station,
    claim: Claim,
    patience: Duration,
    /// The worker that it last used.
    generation: Cell<u64>,
    has_run: Cell<bool>,
}

impl Lease<'_> {
    /// Counts the crash that this lease has met against the device, once however many batches met
    /// it. Gives the device's unexplained crashes.
    pub fn strike(&self) -> u32 {
        let mut record = lock(&self.station.record);
        if record.struck < self.generation.get() {
            *record =
                Record { strikes: record.strikes + 1, struck: self.generation.get(), streak: 0 };
        }
        record.strikes
    }

    fn worker(&self) -> Result<Arc<Worker>, RunError> {
        let mut state = self.station.state();
        state.generation += u64::from(state.worker.is_none());
        self.generation.set(state.generation);
        if let Some(worker) = &state.worker {
            return Ok(worker.clone());
        }
        let worker = Worker::spawn(&find_worker()?, self.station.uuid.as_deref(), self.patience)?;
        Ok(state.worker.insert(Arc::new(worker)).clone())
    }
}

impl Partition for Lease<'_> {
    fn device(&self) -> Device {
        self.station.device
    }

    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        let outputs = self.worker()?.infer(model, items, self.patience);
        self.has_run.set(matches!(outputs, Ok(_) | Err(RunError::Batch(_))));
        let outputs = outputs?;
        let mut record = lock(&self.station.record);
        record.streak = record.streak.saturating_add(1);
        if record.streak >= BATCHES_TO_REDEEM {
            record.strikes = 0;
        }
        Ok(outputs)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut state = self.station.state();
        if let Some(weights) = state.ledger.settle(&self.claim, self.has_run.get()) {
            state.unload(&[weights], self.patience);
        }
        self.station.changed.notify_all();
    }
}
