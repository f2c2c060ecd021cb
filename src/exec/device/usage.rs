//! What one operator has done on one device.

use std::time::{Duration, Instant};

use dj_sql_core::Device;

use crate::report::DeviceSummary;

pub struct Usage {
    pub device: Device,
    pub retries: u64,
    /// Why it gets no more batches.
    pub retired: Option<String>,
    rows: u64,
    batches: u64,
    /// The items in its smallest and its largest batch.
    sizes: Option<(usize, usize)>,
    running: usize,
    busy: Duration,
    /// When it first had a batch, when it last began to have any, and when one last ended.
    pub started: Option<Instant>,
    busy_since: Instant,
    pub ended: Option<Instant>,
}

impl Usage {
    pub fn new(device: Device) -> Self {
        let (retries, retired, rows, batches, sizes, running, busy, started, ended) =
            Default::default();
        let busy_since = Instant::now();
        Self {
            device,
            retries,
            retired,
            rows,
            batches,
            sizes,
            running,
            busy,
            started,
            busy_since,
            ended,
        }
    }

    pub fn running(&self) -> usize {
        self.running
    }

    pub fn batches(&self) -> u64 {
        self.batches
    }

    /// With the batches that are still running.
    pub fn busy(&self) -> Duration {
        self.busy + if self.running > 0 { self.busy_since.elapsed() } else { Duration::ZERO }
    }

    pub fn begin(&mut self) {
        if self.running == 0 {
            self.busy_since = Instant::now();
            self.started.get_or_insert(self.busy_since);
        }
        self.running += 1;
    }

    pub fn end(&mut self) {
        let now = *self.ended.insert(Instant::now());
        self.busy += now - std::mem::replace(&mut self.busy_since, now);
        self.running -= 1;
    }

    /// Counts a batch that has run.
    pub fn count(&mut self, rows: u64, items: usize) {
        let (least, most) = self.sizes.unwrap_or((items, items));
        self.sizes = Some((least.min(items), most.max(items)));
        self.rows += rows;
        self.batches += 1;
    }

    /// `span` is the time from the operator's first batch on any device to its last.
    pub fn summary(&self, span: Duration) -> DeviceSummary {
        let (least, most) = self.sizes.unwrap_or_default();
        DeviceSummary {
            device: self.device.to_string(),
            rows: self.rows,
            batches: self.batches,
            min_batch_size: least as u64,
            max_batch_size: most as u64,
            retries: self.retries,
            busy_seconds: self.busy.as_secs_f64(),
            starved_seconds: match self.retired {
                Some(_) => 0.0,
                None => span.saturating_sub(self.busy).as_secs_f64(),
            },
            retired: self.retired.clone(),
        }
    }
}
