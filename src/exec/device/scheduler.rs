//! Sends one operator's batches to whichever of its partitions is free.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::ArrayRef;
use dj_sql_core::Device;
use dj_sql_wire::RunError;

use super::queue::{Batch, Queue};
use super::recovery::{Attempt, Sequel};
use super::runner::Runner;
use crate::device::Lease;
use crate::lock;
use crate::pool::Pool;
use crate::report::DeviceSummary;

/// How often a device runs a harmless item before a suspect. One that fails only now and then should
/// fail here sooner than get a row blamed.
const TRIALS: u32 = 4;
/// After a device has failed at a harmless item. Another program may be about to let go of it.
const PAUSE: Duration = Duration::from_millis(500);

pub struct Scheduler {
    pub runner: Arc<Runner>,
    /// On the CPU, a thread of the pool waits while one of the worker computes, so that the two
    /// together stay within the thread budget.
    pool: Option<Arc<Pool>>,
    queue: Mutex<Queue>,
    /// Whether it has run batches whose memory the workers may still hold.
    is_untidy: AtomicBool,
}

impl Scheduler {
    /// Without a `pool`, its batches take no part in the thread budget.
    pub fn new(runner: Arc<Runner>, pool: Option<Arc<Pool>>) -> Arc<Self> {
        let queue = Queue::new(runner.placement.partitions.iter().copied()).into();
        let pool = pool.filter(|_| runner.placement.is_cpu());
        Arc::new(Self { pool, runner, queue, is_untidy: AtomicBool::new(false) })
    }

    pub fn submit(self: &Arc<Self>, batches: impl Iterator<Item = Batch>) {
        self.is_untidy.store(true, Ordering::Relaxed);
        lock(&self.queue).batches.extend(batches);
        self.dispatch();
    }

    /// Gives the memory of its batches back to the devices.
    pub fn tidy(&self) {
        self.is_untidy.store(false, Ordering::Relaxed);
        self.runner.tidy();
    }

    fn dispatch(self: &Arc<Self>) {
        let mut queue = lock(&self.queue);
        queue.batches.retain(|batch| !batch.window.is_closed());
        while let Some((seat, batch)) = queue.next() {
            let (scheduler, spare) = (self.clone(), batch.clone());
            let work = move || scheduler.run(seat, batch);
            if let Some(pool) = &self.pool {
                pool.detach(work);
            } else if let Err(error) = thread::Builder::new().name("partition".into()).spawn(work) {
                queue.settle(
                    seat,
                    spare,
                    Attempt::Fatal(format!("cannot start a thread: {error}")),
                );
            }
        }
    }

    fn run(self: Arc<Self>, seat: usize, batch: Batch) {
        let started = Instant::now();
        let attempt = panic::catch_unwind(AssertUnwindSafe(|| self.attempt(seat, &batch)));
        let attempt = attempt.unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            Attempt::Fatal(format!("it panicked: {}", text.unwrap_or("there is no message")))
        });
        let mut queue = lock(&self.queue);
        queue.time += started.elapsed();
        let sequel = queue.settle(seat, batch, attempt);
        drop(queue);
        match sequel {
            Some(Sequel::Excuse(seat)) => self.runner.stations[seat].excuse(),
            Some(Sequel::Notice(text)) => {
                let name = self.runner.call.function.name;
                self.runner.resources.listener.notice(&format!("{name}: {text}"));
            }
            None => {}
        }
        self.dispatch();
    }

    fn attempt(&self, seat: usize, batch: &Batch) -> Attempt {
        let (runner, is_alone) = (&self.runner, batch.history.runs_alone);
        let items = match batch.items.take(&batch.picks) {
            Ok(items) => items,
            Err(error) => return Attempt::Fatal(error.to_string()),
        };
        let mut claim = runner.claim(batch.tokens());
        claim.is_exclusive = is_alone;
        if batch.history.wants_all_memory {
            claim.working = u64::MAX;
        }
        let lease = match runner.stations[seat].claim(claim, runner.patience) {
            Ok(lease) => lease,
            Err(error) => return Attempt::Unsound(error.to_string()),
        };
        let specimen = is_alone.then(|| runner.inference.specimen()).flatten();
        let trial = |specimen| {
            (0..TRIALS).try_for_each(|_| runner.inference.run(specimen, &lease).map(drop))
        };
        match specimen.as_ref().map(trial) {
            None | Some(Ok(())) => self.infer(&items, &lease, is_alone),
            Some(Err(RunError::Fatal(why))) => Attempt::Fatal(why),
            Some(Err(error)) => {
                thread::sleep(PAUSE);
                Attempt::Unsound(match error {
                    RunError::OutOfMemory(why) => {
                        format!("{why}\nFree some memory, or set `dtype` or `accelerator`.")
                    }
                    other => other.to_string(),
                })
            }
        }
    }

    fn infer(&self, items: &ArrayRef, lease: &Lease<'_>, is_alone: bool) -> Attempt {
        let (inference, started) = (&self.runner.inference, Instant::now());
        match inference.run(items, lease) {
            Ok(outputs) if outputs.len() == items.len() => Attempt::Ran(outputs),
            Ok(outputs) => Attempt::Fatal(format!(
                "it gave {} values for {} inputs",
                outputs.len(),
                items.len()
            )),
            // A model that refuses everything would otherwise be bisected over the whole data set.
            Err(RunError::Batch(why)) => {
                match inference.specimen().map(|it| inference.run(&it, lease)) {
                    Some(Err(RunError::Batch(why))) => Attempt::Unsound(why),
                    _ => Attempt::Refused(why),
                }
            }
            Err(RunError::OutOfMemory(why)) => Attempt::OutOfMemory(why),
            Err(RunError::Crashed(why)) => {
                let has_hung = started.elapsed() >= self.runner.patience;
                Attempt::Crashed {
                    why,
                    has_hung,
                    strikes: if is_alone { 0 } else { lease.strike() },
                }
            }
            Err(RunError::Fatal(why)) => Attempt::Fatal(why),
        }
    }

    /// The time spent on batches since this was last called, added up over partitions.
    pub fn take_time(&self) -> Duration {
        std::mem::take(&mut lock(&self.queue).time)
    }

    pub fn busy(&self) -> Vec<(Device, Duration)> {
        lock(&self.queue).seats.iter().map(|seat| (seat.usage.device, seat.usage.busy())).collect()
    }

    pub fn usage(&self) -> Vec<DeviceSummary> {
        let queue = lock(&self.queue);
        let all = || queue.seats.iter().map(|seat| &seat.usage);
        let (first, last) =
            (all().filter_map(|it| it.started).min(), all().filter_map(|it| it.ended).max());
        let span = first.zip(last).map_or(Duration::ZERO, |(first, last)| last - first);
        all().map(|usage| usage.summary(span)).collect()
    }
}

impl Drop for Scheduler {
    /// For a step that a limit, an error or a cancellation has cut short.
    fn drop(&mut self) {
        let runner = self.runner.clone();
        if self.is_untidy.load(Ordering::Relaxed) && !runner.placement.is_cpu() {
            let _ = thread::Builder::new().spawn(move || runner.tidy());
        }
    }
}
