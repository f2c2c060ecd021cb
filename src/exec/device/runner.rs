//! An operator that has been loaded and given its devices.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, internal_err};
use dj_sql_core::{Accelerator, Device, Footprint, Inference, Kernel, Reach, Setup};

use super::batching::Limits;
use crate::device::{Claim, Needs, Placement, Request, Station};
use crate::operators::{Call, Tuning};
use crate::resources::Resources;
use crate::settings::Settings;

/// With no `memory` given, a partition is sized for a batch of this many tokens.
const USUAL_TOKENS: u64 = 8192;

pub struct Runner {
    pub call: Arc<Call>,
    pub value_type: DataType,
    pub inference: Arc<dyn Inference>,
    pub placement: Placement,
    /// Those of the placement's devices, in their order.
    pub stations: Vec<Arc<Station>>,
    pub limits: Limits,
    /// How long a worker may show no progress.
    pub patience: Duration,
    pub resources: Arc<Resources>,
    footprint: Footprint,
    needs: Needs,
}

struct Loaded {
    call: Arc<Call>,
    value_type: DataType,
    inference: Arc<dyn Inference>,
    tuning: Tuning,
}

impl Loaded {
    fn new(call: Arc<Call>, settings: &Settings, resources: &Resources) -> Result<Self> {
        let Kernel::Device(kernel) = call.kernel.clone() else {
            return internal_err!("{call:?} does not run on a device");
        };
        let definition = &call.function.definition;
        if definition.reach == Reach::Python && !resources.rights.runs_python {
            return Err(call.function.error(
                "it runs Python, which this program has not allowed. See \
                 `EngineBuilder::allow_python`, or an executor's --allow-python.",
            ));
        }
        definition
            .notice
            .filter(|_| call.signer.is_none())
            .inspect(|it| resources.listener.notice(&format!("{}: {it}", call.operator())));
        let is_tagged = call.function.definition.accelerator == Accelerator::Cuda;
        let defaults = if is_tagged { settings.tuning() } else { Tuning::default() };
        let (value_type, tuning) = (call.value_type()?, call.tuning.or(&defaults));
        let setup = Setup { dtype: tuning.dtype, progress: &resources.listener };
        let inference = kernel.load(&setup).map_err(|error| call.function.error(error))?;
        Ok(Self { call, value_type, inference, tuning })
    }

    fn request(&self) -> Request {
        let Tuning { accelerator, memory, num_gpus, num_proc, .. } = self.tuning;
        let Footprint { weights, per_batch, per_token } = self.inference.footprint();
        let usual = weights.iter().map(|(_, bytes)| *bytes);
        let usual = usual.chain([per_batch, per_token.saturating_mul(USUAL_TOKENS)]);
        let memory = memory.unwrap_or(usual.fold(0, u64::saturating_add)).max(1);
        // A user who gives less than the weights' size knows better.
        let weights = weights.map(|(weights, bytes)| (weights, bytes.min(memory)));
        let num_gpus = num_gpus.filter(|_| accelerator != Some(Accelerator::Cpu));
        let insists = match accelerator {
            Some(Accelerator::Cuda) => Some("`accelerator` is 'cuda'"),
            _ => num_gpus.map(|_| "`num_gpus` is set"),
        };
        let tag = insists.map_or(self.call.function.definition.accelerator, |_| Accelerator::Cuda);
        let needs = Needs { memory, weights, num_proc, num_gpus };
        Request { needs, accelerator: accelerator.unwrap_or(tag), insists }
    }
}

impl Runner {
    /// Fetches the models of one plan's operators, and shares the devices out among them. This may
    /// wait for the network.
    pub fn load(
        calls: Vec<Arc<Call>>,
        settings: &Settings,
        resources: &Arc<Resources>,
    ) -> Result<Vec<Arc<Self>>> {
        let loaded = calls.into_iter().map(|call| Loaded::new(call, settings, resources));
        let loaded = loaded.collect::<Result<Vec<_>>>()?;
        let requests: Vec<Request> = loaded.iter().map(Loaded::request).collect();
        let (threads, patience) = (resources.pool.threads(), settings.worker_timeout);
        let placed = resources.devices.place(&requests, threads, patience, &resources.listener);
        let placed = placed.map_err(|(index, why)| loaded[index].call.function.error(why))?;
        let runners =
            loaded.into_iter().zip(requests).zip(placed).map(|((loaded, request), placed)| {
                let (Loaded { call, value_type, inference, tuning }, (placement, stations)) =
                    (loaded, placed);
                let (kind, footprint) =
                    (call.function.definition.input.kind, inference.footprint());
                let rows =
                    tuning.batch_size.or(placement.is_cpu().then(|| inference.cpu_batch_rows()));
                let mut limits = Limits::new(kind, rows, &footprint, &placement, resources);
                if tuning.batch_size.is_some() {
                    limits.tokens = u64::MAX;
                }
                let (needs, resources) = (request.needs, resources.clone());
                Arc::new(Self {
                    call,
                    value_type,
                    inference,
                    placement,
                    stations,
                    limits,
                    patience,
                    resources,
                    footprint,
                    needs,
                })
            });
        Ok(runners.collect())
    }

    /// What a batch of this many tokens needs: its estimate, or what `memory` promises if that is
    /// more.
    pub fn claim(&self, tokens: u64) -> Claim {
        let Footprint { per_batch, per_token, .. } = self.footprint;
        let weights = self.needs.weights.clone();
        let promised = self.needs.memory - weights.as_ref().map_or(0, |(_, bytes)| *bytes);
        let estimate = per_batch.saturating_add(per_token.saturating_mul(tokens));
        Claim { weights, working: estimate.max(promised), is_exclusive: false }
    }

    /// The bytes that it is sized for on each of its devices.
    pub fn promised(&self) -> impl Iterator<Item = (Device, u64)> {
        let bytes = |count: usize| self.needs.memory.saturating_mul(count as u64);
        self.placement.partitions.iter().map(move |(device, count)| (*device, bytes(*count)))
    }

    /// The folder or the file of its network.
    pub fn weights(&self) -> Option<PathBuf> {
        self.footprint.weights.as_ref().map(|(weights, _)| weights.path.clone())
    }

    /// See [`Station::tidy`].
    pub fn tidy(&self) {
        self.stations.iter().for_each(|station| station.tidy(self.patience));
    }

    pub fn error(&self, message: impl std::fmt::Display) -> DataFusionError {
        exec_datafusion_err!("{}: {message}", self.call.function.name)
    }
}
