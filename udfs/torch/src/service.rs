//! Answers requests from the networks that are loaded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ArrayRef;
use dj_sql_wire::{ModelSpec, RunError};

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::{self, Network};
use crate::tasks;

/// Locked while its network loads, so that it loads once and holds up no other.
type Slot = Arc<Mutex<Option<Arc<Network>>>>;

pub struct Service {
    backend: Backend,
    networks: Mutex<HashMap<PathBuf, Slot>>,
}

impl Service {
    pub fn new(backend: Backend) -> Self {
        Self { backend, networks: Mutex::default() }
    }

    /// [`RunError::Crashed`] means that this process is of no more use.
    pub fn infer(
        &self,
        model: &ModelSpec,
        items: &ArrayRef,
    ) -> std::result::Result<ArrayRef, RunError> {
        // libtorch keeps both of these for each thread.
        let _no_grad = tch::no_grad_guard();
        if tch::get_num_threads() != 1 {
            tch::set_num_threads(1);
        }
        let explain = |error: Error, loading: bool| match error {
            _ if error.is_device_fault() => RunError::Crashed(error.to_string()),
            _ if loading || matches!(error, Error::Model(_)) => {
                let folder = model.folder.display();
                RunError::Fatal(format!("cannot use the model in {folder}: {error}"))
            }
            _ if error.is_out_of_memory() => RunError::OutOfMemory(error.to_string()),
            _ => RunError::Batch(error.to_string()),
        };
        let network = self.network(&model.folder).map_err(|error| explain(error, true))?;
        tasks::run(&network, &model.task, items, self.backend)
            .map_err(|error| explain(error, false))
    }

    fn network(&self, folder: &Path) -> Result<Arc<Network>> {
        let mut networks = self.networks.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = networks.entry(folder.to_owned()).or_default().clone();
        drop(networks);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(network) = &*slot {
            return Ok(network.clone());
        }
        Ok(slot.insert(Arc::new(families::load(folder, self.backend)?)).clone())
    }
}
