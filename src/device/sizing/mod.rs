//! How the operators of a plan share the devices: how many batches run at once, where, and in how
//! much memory.

use std::cmp::Reverse;
use std::fmt;

use dj_sql_core::Device;
use dj_sql_wire::Weights;

use crate::size;

/// Partitions share a card's one copy of the weights. A few keep it busy while batches are copied
/// in and out; more only take turns.
pub const MAX_PARTITIONS_PER_GPU: usize = 4;
/// The rest is for CUDA's own use and for fragmentation.
const USABLE: f64 = 0.9;

/// A device, and the bytes that the engine may use on it. `None` is unknown.
pub type Room = (Device, Option<u64>);

/// What one operator asks for.
#[derive(Debug, Clone)]
pub struct Needs {
    /// Bytes for one partition, the weights included.
    pub memory: u64,
    /// Its network, and the bytes of `memory` that are that.
    pub weights: Option<(Weights, u64)>,
    /// The most partitions over all devices.
    pub num_proc: Option<usize>,
    /// The share of a GPU that one partition takes.
    pub num_gpus: Option<f64>,
}

#[derive(Debug, Clone)]
pub struct Placement {
    /// Each device, with its partitions.
    pub partitions: Vec<(Device, usize)>,
    /// The bytes that one partition's batch may take, beside the weights.
    pub share: u64,
    /// Whether the plan's operators do not fit together.
    pub takes_turns: bool,
    too_full: Vec<Room>,
    /// The device that sets the size, the bytes free on it, and the `memory` of all its operators.
    tightest: Option<(Device, u64, u64)>,
    per_device: usize,
    memory: u64,
}

impl Needs {
    fn weight_bytes(&self) -> u64 {
        self.weights.as_ref().map_or(0, |(_, bytes)| *bytes)
    }

    /// The devices that it runs on, and those that cannot hold it.
    fn choose(&self, devices: &[Room]) -> Result<(Vec<Room>, Vec<Room>), String> {
        // Otherwise one busy card would set the minimum, and throttle all the others.
        let fits = |(device, free): &Room| {
            *device == Device::Cpu || free.is_none_or(|free| free >= self.memory)
        };
        let (mut chosen, too_full): (Vec<Room>, Vec<Room>) =
            devices.iter().copied().partition(fits);
        if chosen.is_empty() {
            return Err(format!(
                "it needs {} on a GPU, but {}. Free some, lower `memory`, or set `accelerator` to 'cpu'.",
                size::display(self.memory),
                free_memory(&too_full),
            ));
        }
        let mut roomiest = chosen.clone();
        roomiest.sort_by_key(|(_, free)| Reverse(*free));
        roomiest.truncate(self.most_partitions(chosen.len()));
        chosen.retain(|room| roomiest.contains(room));
        Ok((chosen, too_full))
    }

    fn most_partitions(&self, devices: usize) -> usize {
        let by_gpus = self.num_gpus.map_or(usize::MAX, |share| (devices as f64 / share) as usize);
        self.num_proc.unwrap_or(usize::MAX).min(by_gpus).max(1)
    }
}

/// A placement for each of `operators` on `devices`, with at most `cap` partitions on each. The
/// error has the index of an operator that fits nowhere.
pub fn place(
    operators: &[Needs],
    devices: &[Room],
    cap: usize,
) -> Result<Vec<Placement>, (usize, String)> {
    let choose =
        |(index, needs): (usize, &Needs)| needs.choose(devices).map_err(|why| (index, why));
    let choices = operators.iter().enumerate().map(choose).collect::<Result<Vec<_>, _>>()?;
    let on = |room: Room| {
        let is_there = move |(_, (chosen, _)): &(_, &(Vec<Room>, _))| chosen.contains(&room);
        operators.iter().zip(&choices).filter(is_there).map(|(needs, _)| needs)
    };
    let demand = |room: Room| {
        let mut networks = Vec::new();
        on(room).fold(0u64, |sum, needs| {
            let network = needs.weights.as_ref().map(|(weights, _)| weights);
            let shared = if networks.contains(&network) { needs.weight_bytes() } else { 0 };
            networks.push(network);
            sum.saturating_add(needs.memory - shared)
        })
    };
    let takes_turns = devices.iter().any(|room| {
        on(*room).count() > 1 && room.1.is_some_and(|free| times(free, demand(*room)) < 1.0)
    });
    let place = |(needs, (chosen, too_full)): (&Needs, &(Vec<Room>, Vec<Room>))| {
        let known = chosen.iter().filter_map(|room| {
            Some((room.0, room.1?, if takes_turns { needs.memory } else { demand(*room) }))
        });
        let tightest = known.min_by(|a, b| times(a.1, a.2).total_cmp(&times(b.1, b.2)));
        let fits = tightest.map_or(1.0, |(_, free, demand)| times(free, demand)).max(1.0);
        let is_unlimited = tightest.is_none() && chosen[0].0 == Device::Cpu;
        let per_device = if is_unlimited { cap } else { (fits as usize).min(cap) };
        let by_gpus = needs.num_gpus.map_or(usize::MAX, |share| (1.0 / share) as usize).max(1);
        let per_device = per_device.min(by_gpus);
        let total = (per_device * chosen.len()).min(needs.num_proc.unwrap_or(usize::MAX));
        let count = |index: usize| (total + chosen.len() - 1 - index) / chosen.len();
        let working = needs.memory - needs.weight_bytes();
        // Every byte that it adds to the demand entitles it to `fits` of them.
        let is_sharing = |other: &&Needs| other.weights.is_some() && other.weights == needs.weights;
        let sharers = if takes_turns { 1 } else { operators.iter().filter(is_sharing).count() };
        let spare_weights = (fits - 1.0) * needs.weight_bytes() as f64 / sharers.max(1) as f64;
        Placement {
            partitions: chosen.iter().enumerate().map(|(at, room)| (room.0, count(at))).collect(),
            share: ((fits * working as f64 + spare_weights) / count(0) as f64) as u64,
            takes_turns,
            too_full: too_full.clone(),
            tightest,
            per_device: count(0),
            memory: needs.memory,
        }
    };
    Ok(operators.iter().zip(&choices).map(place).collect())
}

/// How many times `demand` fits in the usable part of `free`.
fn times(free: u64, demand: u64) -> f64 {
    USABLE * free as f64 / demand.max(1) as f64
}

impl Placement {
    pub fn is_cpu(&self) -> bool {
        self.partitions[0].0 == Device::Cpu
    }

    pub fn total(&self) -> usize {
        self.partitions.iter().map(|(_, count)| count).sum()
    }

    /// A sentence about the devices that cannot hold the operator, if there are any.
    pub fn left_out(&self) -> Option<String> {
        let (needed, free) = (size::display(self.memory), free_memory(&self.too_full));
        (!self.too_full.is_empty()).then(|| format!("left out, with less than {needed}: {free}"))
    }
}

fn free_memory(devices: &[Room]) -> String {
    let one =
        |(device, free): &Room| format!("{device} has {} free", size::display(free.unwrap_or(0)));
    devices.iter().map(one).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<String> =
            self.partitions.iter().map(|(device, _)| device.to_string()).collect();
        write!(f, "devices=[{}], min_free=", devices.join(", "))?;
        match self.tightest {
            Some((device, free, _)) => write!(f, "{} on {device}", size::display(free))?,
            None => f.write_str("unknown")?,
        }
        write!(f, ", memory={}", size::display(self.memory))?;
        if let Some((.., demand)) = self.tightest.filter(|(.., demand)| *demand != self.memory) {
            write!(f, " of {} for all operators", size::display(demand))?;
        }
        write!(f, ", partitions_per_device={}, partitions={}", self.per_device, self.total())?;
        write!(f, ", share={}", size::display(self.share))?;
        if self.takes_turns {
            f.write_str(", takes turns with the other models")?;
        }
        self.left_out().map_or(Ok(()), |left_out| write!(f, " ({left_out})"))
    }
}

#[cfg(test)]
mod tests;
