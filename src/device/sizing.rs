//! How many batches of an operator run at once, and where.

use std::fmt;

use dj_sql_core::Device;

use super::DeviceInfo;
use crate::size;

/// Partitions share a card's one copy of the weights. A few keep it busy while batches are copied
/// in and out; more only take turns.
const MAX_PARTITIONS_PER_GPU: usize = 4;
/// The rest is for CUDA's own use and for fragmentation.
const USABLE_PERCENT: u64 = 90;

#[derive(Debug, Clone, Copy)]
pub struct Needs {
    /// Bytes for one partition.
    pub memory: u64,
    /// The most partitions over all devices.
    pub max_partitions: Option<usize>,
    /// The thread budget, which limits the partitions on the CPU.
    pub threads: usize,
}

#[derive(Debug, Clone)]
pub struct Placement {
    devices: Vec<DeviceInfo>,
    too_full: Vec<DeviceInfo>,
    /// The least free memory among `devices`, and which of them has it.
    minimum: Option<(u64, Device)>,
    per_device: usize,
    needs: Needs,
}

impl Placement {
    pub fn on_cpu(cpu: DeviceInfo, needs: Needs) -> Self {
        Self::new(vec![cpu], Vec::new(), needs, needs.threads)
    }

    pub fn on_gpus(gpus: Vec<DeviceInfo>, needs: Needs) -> Result<Self, String> {
        // Otherwise one busy card would set the minimum, and throttle all the others.
        let fits = |gpu: &DeviceInfo| gpu.free_bytes.is_none_or(|free| free >= needs.memory);
        let (devices, too_full): (Vec<_>, Vec<_>) = gpus.into_iter().partition(fits);
        if devices.is_empty() {
            return Err(format!(
                "it needs {} on a GPU, but {}. Free some, lower `memory`, or set `accelerator` to 'cpu'.",
                size::display(needs.memory),
                free_memory(&too_full),
            ));
        }
        Ok(Self::new(devices, too_full, needs, MAX_PARTITIONS_PER_GPU))
    }

    fn new(devices: Vec<DeviceInfo>, too_full: Vec<DeviceInfo>, needs: Needs, cap: usize) -> Self {
        let known = devices.iter().filter_map(|info| Some((info.free_bytes?, info.device)));
        let minimum = known.min_by_key(|(free, _)| *free);
        let fitting = match minimum {
            Some((free, _)) => (free / 100 * USABLE_PERCENT / needs.memory.max(1)) as usize,
            None if devices[0].device == Device::Cpu => cap,
            None => 1,
        };
        Self { devices, too_full, minimum, per_device: fitting.clamp(1, cap), needs }
    }

    pub fn is_cpu(&self) -> bool {
        self.devices[0].device == Device::Cpu
    }

    /// The device of each partition. Devices take turns, so that the first batches reach them all.
    pub fn partitions(&self) -> Vec<DeviceInfo> {
        let count = (self.per_device * self.devices.len())
            .min(self.needs.max_partitions.unwrap_or(usize::MAX));
        self.devices.iter().cycle().take(count).cloned().collect()
    }

    /// A sentence about the devices that cannot hold the operator, if there are any.
    pub fn left_out(&self) -> Option<String> {
        let (needed, free) = (size::display(self.needs.memory), free_memory(&self.too_full));
        (!self.too_full.is_empty()).then(|| format!("left out, with less than {needed}: {free}"))
    }
}

fn free_memory(devices: &[DeviceInfo]) -> String {
    let one = |info: &DeviceInfo| {
        format!("{} has {} free", info.device, size::display(info.free_bytes.unwrap_or(0)))
    };
    devices.iter().map(one).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<String> =
            self.devices.iter().map(|info| info.device.to_string()).collect();
        write!(f, "devices=[{}], min_free=", devices.join(", "))?;
        match self.minimum {
            Some((free, device)) => write!(f, "{} on {device}", size::display(free))?,
            None => f.write_str("unknown")?,
        }
        let (memory, partitions) = (size::display(self.needs.memory), self.partitions().len());
        write!(
            f,
            ", memory={memory}, partitions_per_device={}, partitions={partitions}",
            self.per_device
        )?;
        self.left_out().map_or(Ok(()), |left_out| write!(f, " ({left_out})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(free_gib: &[Option<f64>], memory_gib: u64) -> Result<Placement, String> {
        let gpu = |(ordinal, free): (usize, &Option<f64>)| DeviceInfo {
            device: Device::Cuda(ordinal),
            uuid: Some(format!("GPU-{ordinal}")),
            name: "card".to_owned(),
            free_bytes: free.map(|gib| (gib * f64::from(1 << 30)) as u64),
            total_bytes: None,
        };
        let needs = Needs { memory: memory_gib << 30, max_partitions: None, threads: 1 };
        Placement::on_gpus(free_gib.iter().enumerate().map(gpu).collect(), needs)
    }

    #[test]
    fn the_least_free_device_that_fits_sets_the_size() {
        assert_eq!(
            place(&[Some(80.0), Some(40.0), Some(0.5)], 10).unwrap().to_string(),
            "devices=[cuda:0, cuda:1], min_free=40.0 GiB on cuda:1, memory=10.0 GiB, \
             partitions_per_device=3, partitions=6 \
             (left out, with less than 10.0 GiB: cuda:2 has 512.0 MiB free)"
        );
    }

    #[test]
    fn partitions_stay_between_one_and_the_cap() {
        assert_eq!(place(&[Some(10.5)], 10).unwrap().per_device, 1);
        assert_eq!(place(&[Some(80.0)], 1).unwrap().per_device, MAX_PARTITIONS_PER_GPU);
    }

    #[test]
    fn unknown_memory_is_not_zero() {
        assert_eq!(place(&[None, Some(25.0)], 10).unwrap().partitions().len(), 4);
        assert_eq!(place(&[None], 10).unwrap().partitions().len(), 1);
    }

    #[test]
    fn no_room_anywhere_is_an_error() {
        assert!(place(&[Some(0.5)], 1).unwrap_err().contains("cuda:0 has 512.0 MiB free"));
    }
}
