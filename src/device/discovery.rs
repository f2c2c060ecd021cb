//! Asks the CUDA driver which devices are visible, and NVML how much memory they have free.

use std::fs;

use cudarc::driver::{DriverError, result as cuda, sys};
use dj_sql_core::Device;
use nvml_wrapper::Nvml;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeviceInfo {
    pub device: Device,
    /// As `CUDA_VISIBLE_DEVICES` takes it. The CPU has none.
    pub uuid: Option<String>,
    pub name: String,
    /// `None` is unknown, which is not the same as zero.
    pub free_bytes: Option<u64>,
    pub total_bytes: Option<u64>,
}

pub fn cpu() -> DeviceInfo {
    let value = |file: &str, key: &str| {
        let text = fs::read_to_string(file).ok()?;
        let (_, value) = text.lines().find(|line| line.starts_with(key))?.split_once(':')?;
        Some(value.trim().to_owned())
    };
    let bytes =
        |key| Some(value("/proc/meminfo", key)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10);
    DeviceInfo {
        device: Device::Cpu,
        uuid: None,
        name: value("/proc/cpuinfo", "model name").unwrap_or_else(|| "CPU".to_owned()),
        free_bytes: bytes("MemAvailable"),
        total_bytes: bytes("MemTotal"),
    }
}

/// The visible CUDA devices in the driver's order, or why there are none.
///
/// The driver itself applies `CUDA_VISIBLE_DEVICES`. No call here creates a context, so the engine
/// takes no memory on any card.
pub fn gpus() -> Result<Vec<DeviceInfo>, String> {
    const NONE_VISIBLE: &str = "no CUDA device is visible";
    // SAFETY: this only tries to load the driver. Without it, every other call would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err("no CUDA driver was found".to_owned());
    }
    let failed = |DriverError(code)| match code {
        sys::CUresult::CUDA_ERROR_NO_DEVICE => NONE_VISIBLE.to_owned(),
        sys::CUresult::CUDA_ERROR_STUB_LIBRARY => {
            "the libcuda that was found is the toolkit's stub, not a driver".to_owned()
        }
        code => format!("the CUDA driver failed with {code:?}"),
    };
    cuda::init().map_err(failed)?;
    let count = cuda::device::get_count().map_err(failed)?;
    if count <= 0 {
        return Err(NONE_VISIBLE.to_owned());
    }
    let nvml = Nvml::init().ok();
    (0..count).map(|ordinal| describe(ordinal, nvml.as_ref()).map_err(failed)).collect()
}

fn describe(ordinal: i32, nvml: Option<&Nvml>) -> Result<DeviceInfo, DriverError> {
    let handle = cuda::device::get(ordinal)?;
    let id = uuid(handle)?;
    // By UUID and never by index: NVML numbers the devices in its own way.
    let candidates = [format!("GPU-{id}"), format!("MIG-{id}")];
    let managed =
        candidates.iter().find_map(|uuid| Some((uuid, nvml?.device_by_uuid(&**uuid).ok()?)));
    let memory = managed.as_ref().and_then(|(_, device)| device.memory_info().ok());
    // A device with unified memory may report success and a size of zero.
    let memory = memory.filter(|memory| memory.total > 0);
    Ok(DeviceInfo {
        device: Device::Cuda(ordinal as usize),
        uuid: Some(managed.as_ref().map_or(&candidates[0], |(uuid, _)| uuid).clone()),
        name: cuda::device::get_name(handle)?,
        free_bytes: memory.as_ref().map(|memory| memory.free),
        total_bytes: memory.as_ref().map(|memory| memory.total),
    })
}

/// The device's UUID, in groups of 8, 4, 4, 4 and 12 digits.
fn uuid(handle: sys::CUdevice) -> Result<String, DriverError> {
    let mut uuid = sys::CUuuid { bytes: [0; 16] };
    // SAFETY: `uuid` is writable, and `handle` came from the driver. cudarc's own wrapper calls
    // the first version of this function, which gives all the MIG slices of a card one UUID.
    unsafe { sys::cuDeviceGetUuid_v2(&mut uuid, handle) }.result()?;
    let digits: String = uuid.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Ok([0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"))
}
