//! Asks the CUDA driver which devices are visible, and finds how much memory they have free.

use std::cell::LazyCell;

use dj_sql_core::Device;
use nvml_wrapper::Nvml;

use super::driver::{self, Card};
use super::{host, smi, visibility};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceInfo {
    pub device: Device,
    /// As `CUDA_VISIBLE_DEVICES` takes it. The CPU has none.
    pub uuid: Option<String>,
    pub name: String,
    /// `None` is unknown, which is not the same as zero.
    pub memory: Option<Memory>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Memory {
    pub free: u64,
    pub total: u64,
    /// Who said so.
    pub source: &'static str,
}

impl Memory {
    /// A device with unified memory may report success and a size of zero.
    fn reported(source: &'static str, bytes: Option<(u64, u64)>) -> Option<Self> {
        bytes.filter(|(_, total)| *total > 0).map(|(free, total)| Self { free, total, source })
    }

    fn of_host() -> Option<Self> {
        Self::reported("the kernel", host::memory())
    }
}

impl DeviceInfo {
    /// As `dj-sql devices` prints it.
    pub fn record(&self) -> serde_json::Value {
        serde_json::json!({
            "ordinal": if let Device::Cuda(ordinal) = self.device { Some(ordinal) } else { None },
            "uuid": self.uuid,
            "name": self.name,
            "free_bytes": self.memory.map(|memory| memory.free),
            "total_bytes": self.memory.map(|memory| memory.total),
            "memory_source": self.memory.map(|memory| memory.source),
        })
    }
}

pub fn cpu() -> DeviceInfo {
    DeviceInfo { device: Device::Cpu, uuid: None, name: host::name(), memory: Memory::of_host() }
}

/// The CUDA devices.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// In the driver's order.
    pub gpus: Vec<DeviceInfo>,
    /// Why there are none, or why some that the driver shows are not among them.
    pub problems: Vec<String>,
    /// What `CUDA_VISIBLE_DEVICES` leaves out.
    pub hidden: Option<String>,
    pub driver_version: Option<u32>,
}

impl Survey {
    pub fn take() -> Self {
        let mut survey = Self { driver_version: driver::version(), ..Self::default() };
        let cards = match driver::cards() {
            Ok(cards) => cards,
            Err(why) => {
                let is_for_the_variable_to_explain = why == driver::NONE_VISIBLE;
                survey.problems.push(why);
                if !is_for_the_variable_to_explain {
                    return survey;
                }
                Vec::new()
            }
        };
        let (nvml, report) = (Nvml::init().ok(), LazyCell::new(smi::query as fn() -> String));
        let installed = nvml.as_ref().and_then(|nvml| Some(nvml.device_count().ok()? as usize));
        survey.hidden = std::env::var_os("CUDA_VISIBLE_DEVICES").and_then(|variable| {
            visibility::explain(&variable.to_string_lossy(), cards.len(), installed)
        });
        for (ordinal, card) in cards.into_iter().enumerate() {
            let device = Device::Cuda(ordinal);
            match card {
                Ok(card) => survey.gpus.push(describe(device, card, nvml.as_ref(), &report)),
                Err(why) => survey.problems.push(format!("{device} is left out: {why}")),
            }
        }
        survey
    }

    /// Why there are no GPUs.
    pub fn why_none(&self) -> String {
        let problems = self.problems.join("; ");
        self.hidden.as_ref().map_or(problems.clone(), |hidden| format!("{problems} ({hidden})"))
    }
}

fn describe(
    device: Device,
    card: Card,
    nvml: Option<&Nvml>,
    report: &LazyCell<String>,
) -> DeviceInfo {
    // By UUID and never by index: NVML numbers the devices in its own way.
    let prefixes = if card.is_mig_slice { ["MIG", "GPU"] } else { ["GPU", "MIG"] };
    let candidates = prefixes.map(|prefix| format!("{prefix}-{}", card.id));
    let managed =
        candidates.iter().find_map(|uuid| Some((uuid, nvml?.device_by_uuid(&**uuid).ok()?)));
    let uuid = managed.as_ref().map_or(&candidates[0], |(uuid, _)| uuid);
    let from_nvml = managed.as_ref().and_then(|(_, device)| device.memory_info().ok());
    let memory = Memory::reported("NVML", from_nvml.map(|memory| (memory.free, memory.total)))
        // For such a device the driver counts the kernel's file cache as used.
        .or_else(|| card.is_integrated().then(Memory::of_host)?)
        .or_else(|| Memory::reported("cuMemGetInfo", card.memory()))
        .or_else(|| Memory::reported("nvidia-smi", smi::memory(report, uuid)));
    DeviceInfo { device, uuid: Some(uuid.clone()), name: card.name, memory }
}
