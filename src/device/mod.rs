//! Finds the devices, sizes partitions on them, and keeps their worker processes.

mod discovery;
mod driver;
mod host;
mod ledger;
mod portion;
mod sizing;
mod smi;
mod station;
mod visibility;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dj_sql_core::{Accelerator, Device};
use dj_sql_wire::{check_driver, find_worker};

pub use discovery::{DeviceInfo, Survey, cpu};
pub use ledger::Claim;
pub use portion::Portion;
pub use sizing::{Needs, Placement};
pub use station::{Lease, Station};

use crate::lock;
use crate::report::Listener;

/// One operator's wishes.
pub struct Request {
    pub needs: Needs,
    /// Where it would rather run.
    pub accelerator: Accelerator,
    /// What the user said, if that rules out the CPU.
    pub insists: Option<&'static str>,
}

/// A placement, and the stations of its devices in their order.
pub type Placed = (Placement, Vec<Arc<Station>>);

/// The devices that an engine has used.
#[derive(Default)]
pub struct Devices {
    /// What is its own of them, if the engine is a cluster's executor.
    pub portion: Option<Portion>,
    stations: Mutex<HashMap<Device, Arc<Station>>>,
    notices: Mutex<Vec<String>>,
}

impl std::fmt::Debug for Devices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Devices")
    }
}

impl Survey {
    /// Why the installed worker cannot use these devices, if it cannot.
    pub fn outdated_driver(&self) -> Option<String> {
        check_driver(&find_worker().ok()?, self.driver_version?).err()
    }
}

impl Devices {
    pub fn within(portion: Portion) -> Self {
        Self { portion: Some(portion), ..Self::default() }
    }

    /// The GPUs that it may use, each with the memory that it may have.
    pub fn survey(&self) -> Survey {
        let mut survey = Survey::take();
        survey.gpus = survey.gpus.into_iter().filter_map(|gpu| self.own(gpu)).collect();
        survey
    }

    fn own(&self, device: DeviceInfo) -> Option<DeviceInfo> {
        match &self.portion {
            Some(portion) => portion.of(device),
            None => Some(device),
        }
    }

    /// Where the operators of one plan run. The error has the index of the one that cannot.
    pub fn place(
        &self,
        requests: &[Request],
        threads: usize,
        patience: Duration,
        listener: &Listener,
    ) -> Result<Vec<Placed>, (usize, String)> {
        self.tidy(patience);
        let wants_gpu = |request: &Request| request.accelerator == Accelerator::Cuda;
        let mut gpus = Vec::new();
        if requests.iter().any(wants_gpu) {
            gpus = self.usable_gpus(requests, listener)?;
        }
        let (on_gpus, on_cpu): (Vec<usize>, Vec<usize>) =
            (0..requests.len()).partition(|index| wants_gpu(&requests[*index]) && !gpus.is_empty());
        let mut placed = Vec::new();
        let cpu = Vec::from_iter(self.own(cpu()));
        for (indices, devices, cap) in
            [(on_gpus, gpus, sizing::MAX_PARTITIONS_PER_GPU), (on_cpu, cpu, threads)]
        {
            let stations: Vec<Arc<Station>> =
                devices.iter().map(|info| self.station(info)).collect();
            let room = |(info, station): (&DeviceInfo, &Arc<Station>)| {
                (info.device, info.memory.map(|memory| station.measure(memory.free, memory.total)))
            };
            let rooms: Vec<_> = devices.iter().zip(&stations).map(room).collect();
            let needs: Vec<Needs> = indices.iter().map(|at| requests[*at].needs.clone()).collect();
            let placements =
                sizing::place(&needs, &rooms, cap).map_err(|(at, why)| (indices[at], why))?;
            for (index, placement) in indices.into_iter().zip(placements) {
                placement.left_out().inspect(|left_out| listener.notice(left_out));
                let is_used = |station: &&Arc<Station>| {
                    placement.partitions.iter().any(|(device, _)| *device == station.device)
                };
                let used = stations.iter().filter(is_used).cloned().collect();
                placed.push((index, (placement, used)));
            }
        }
        placed.sort_by_key(|(index, _)| *index);
        Ok(placed.into_iter().map(|(_, placed)| placed).collect())
    }

    fn usable_gpus(
        &self,
        requests: &[Request],
        listener: &Listener,
    ) -> Result<Vec<DeviceInfo>, (usize, String)> {
        let (survey, mut requests) = (self.survey(), requests.iter().enumerate());
        if survey.gpus.is_empty() {
            let why = survey.why_none();
            if let Some((index, said)) = requests.find_map(|(at, it)| Some((at, it.insists?))) {
                return Err((index, format!("{said}, but {why}")));
            }
            self.notice_once(format!("{why}, so CUDA-tagged operators run on the CPU"), listener);
            return Ok(Vec::new());
        }
        // To fall back would turn an hour's job into a week's.
        let needs_worker = |(_, request): &(usize, &Request)| {
            request.accelerator == Accelerator::Cuda && request.needs.weights.is_some()
        };
        if let Some(((index, _), why)) = requests.find(needs_worker).zip(survey.outdated_driver()) {
            return Err((index, format!("{why}. Or set `accelerator` to 'cpu'.")));
        }
        survey.problems.into_iter().for_each(|problem| self.notice_once(problem, listener));
        Ok(survey.gpus)
    }

    fn notice_once(&self, notice: String, listener: &Listener) {
        let mut notices = lock(&self.notices);
        if !notices.contains(&notice) {
            listener.notice(notices.push_mut(notice));
        }
    }

    fn station(&self, info: &DeviceInfo) -> Arc<Station> {
        let new = || Arc::new(Station::new(info));
        lock(&self.stations).entry(info.device).or_insert_with(new).clone()
    }

    /// See [`Station::tidy`].
    fn tidy(&self, patience: Duration) {
        let stations: Vec<Arc<Station>> = lock(&self.stations).values().cloned().collect();
        stations.iter().for_each(|station| station.tidy(patience));
    }
}
