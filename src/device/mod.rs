//! Finds the devices, sizes partitions on them, and keeps their worker processes.

mod discovery;
mod sizing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once};

use arrow::array::ArrayRef;
use dj_sql_core::{Accelerator, Device, Partition};
use dj_sql_wire::{ModelSpec, RunError, Worker, find_worker};

pub use discovery::{DeviceInfo, cpu, gpus};
pub use sizing::{Needs, Placement};

use crate::lock::lock;
use crate::report::Listener;

type WorkerSlot = Arc<Mutex<Option<Arc<Worker>>>>;

/// The worker of each device, by UUID. A worker starts with its first batch and stays, with its
/// models, for the next job.
pub struct Devices {
    workers: Mutex<HashMap<Option<String>, WorkerSlot>>,
    fallback_notice: Once,
}

impl Default for Devices {
    fn default() -> Self {
        Self { workers: Mutex::default(), fallback_notice: Once::new() }
    }
}

impl std::fmt::Debug for Devices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Devices")
    }
}

impl Devices {
    /// Where an operator with this `tag` runs, given the accelerator that the user `asked` for.
    pub fn place(
        &self,
        tag: Accelerator,
        asked: Option<Accelerator>,
        needs: Needs,
        listener: &Listener,
    ) -> Result<Placement, String> {
        if asked.unwrap_or(tag) == Accelerator::Cpu {
            return Ok(Placement::on_cpu(cpu(), needs));
        }
        match gpus() {
            Ok(gpus) => {
                let placement = Placement::on_gpus(gpus, needs)?;
                if let Some(left_out) = placement.left_out() {
                    listener.notice(&left_out);
                }
                Ok(placement)
            }
            Err(why) if asked.is_some() => Err(format!("`accelerator` is 'cuda', but {why}")),
            Err(why) => {
                let notice = format!("{why}, so CUDA-tagged operators run on the CPU");
                self.fallback_notice.call_once(|| listener.notice(&notice));
                Ok(Placement::on_cpu(cpu(), needs))
            }
        }
    }

    /// A handle through which a batch runs on `device`.
    pub fn partition<'a>(&'a self, device: &'a DeviceInfo) -> impl Partition + 'a {
        Share { devices: self, device }
    }

    /// The device's worker, started if there is none or it has died.
    fn worker(&self, device: &DeviceInfo) -> Result<Arc<Worker>, RunError> {
        let slot = lock(&self.workers).entry(device.uuid.clone()).or_default().clone();
        // Held while the process starts, so that a device gets one. Other devices do not wait.
        let mut slot = lock(&slot);
        if let Some(worker) = slot.as_ref().filter(|worker| worker.is_alive()) {
            return Ok(worker.clone());
        }
        let worker = Worker::spawn(&find_worker()?, device.uuid.as_deref())?;
        Ok(slot.insert(Arc::new(worker)).clone())
    }
}

struct Share<'a> {
    devices: &'a Devices,
    device: &'a DeviceInfo,
}

impl Partition for Share<'_> {
    fn device(&self) -> Device {
        self.device.device
    }

    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        self.devices.worker(self.device)?.infer(model, items)
    }
}
