//! Answers requests from the networks that are loaded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use dj_sql_wire::lock;
use dj_sql_wire::{ModelSpec, RunError, Service, Weights};

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::{self, Network};
use crate::tasks;

/// Locked while its network loads, so that it loads once and holds up no other.
type Slot = Arc<Mutex<Option<Arc<Network>>>>;

/// From its calls, [`RunError::Crashed`] means that this process is of no more use.
pub struct Networks {
    backend: Backend,
    slots: Mutex<HashMap<Weights, Slot>>,
}

impl Networks {
    pub fn new(backend: Backend) -> Self {
        Self { backend, slots: Mutex::default() }
    }

    fn get(&self, weights: &Weights, backend: Backend) -> Result<Arc<Network>> {
        backend.prepare_thread()?;
        let slot = lock(&self.slots).entry(weights.clone()).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(network) = &*slot {
            return Ok(network.clone());
        }
        let network = families::load(&weights.path, backend);
        backend.wait()?;
        // That is the copies made on the way, and after a failure the weights too.
        backend.return_memory()?;
        Ok(slot.insert(Arc::new(network?)).clone())
    }

    fn run(
        network: Arc<Network>,
        model: &ModelSpec,
        items: &ArrayRef,
        backend: Backend,
    ) -> Result<ArrayRef> {
        let outputs = tasks::run(&network, &model.task, items, backend);
        // After a failure, kernels that read the weights may still be queued.
        backend.wait()?;
        if let Some(released) = Arc::into_inner(network) {
            drop(released);
            backend.return_memory()?;
        }
        outputs
    }
}

impl Service for Networks {
    fn infer(
        &self,
        model: &ModelSpec,
        items: &ArrayRef,
    ) -> std::result::Result<ArrayRef, RunError> {
        let _no_grad = tch::no_grad_guard();
        let backend = self.backend.with_dtype(model.weights.dtype);
        let path = model.weights.path.display();
        let explain = |error: Error, loading: bool| match error {
            _ if error.is_device_fault() => RunError::Crashed(error.to_string()),
            _ if error.is_out_of_memory() && loading => {
                RunError::OutOfMemory(format!("the model in {path} does not fit: {error}"))
            }
            _ if error.is_out_of_memory() => RunError::OutOfMemory(error.to_string()),
            _ if loading || matches!(error, Error::Model(_)) => {
                RunError::Fatal(format!("cannot use the model in {path}: {error}"))
            }
            _ => RunError::Batch(error.to_string()),
        };
        let network = self.get(&model.weights, backend).map_err(|error| explain(error, true))?;
        Self::run(network, model, items, backend).map_err(|error| explain(error, false))
    }

    fn release(&self, weights: &[Weights]) -> std::result::Result<(), RunError> {
        for weights in weights {
            let slot = lock(&self.slots).remove(weights);
            // Freeing takes a while, so it is done outside the lock.
            drop(slot);
            dj_sql_wire::pulse();
        }
        self.backend.return_memory().map_err(|error| RunError::Crashed(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_wire::{Dtype, Task};

    use super::*;
    use crate::tests::{model, texts};

    #[test]
    fn equal_weights_share_a_network_until_they_are_released() {
        let networks = Networks::new(Backend::cpu());
        let get = |weights: &Weights| networks.get(weights, networks.backend).unwrap();
        let weights = model("bert", Task::ClassifyText).weights;
        let (first, newer) = (get(&weights), Weights { stamp: 1, ..weights.clone() });
        assert!(Arc::ptr_eq(&first, &get(&weights)));
        assert!(!Arc::ptr_eq(&first, &get(&Weights { dtype: Dtype::Float16, ..weights.clone() })));
        let kept = get(&newer);
        networks.release(std::slice::from_ref(&weights)).unwrap();
        assert!(!Arc::ptr_eq(&first, &get(&weights)));
        assert!(Arc::ptr_eq(&kept, &get(&newer)));
    }

    #[test]
    fn a_running_request_keeps_its_network_and_then_frees_it() {
        let (backend, model) = (Backend::cpu(), model("bert", Task::ClassifyText));
        let (networks, items) = (Networks::new(backend), texts(&[vec![3, 4]]));
        let expected = networks.infer(&model, &items).unwrap();
        let network = networks.get(&model.weights, backend).unwrap();
        let watcher = Arc::downgrade(&network);
        networks.release(std::slice::from_ref(&model.weights)).unwrap();
        assert_eq!(&Networks::run(network, &model, &items, backend).unwrap(), &expected);
        assert_eq!(watcher.strong_count(), 0);
    }
}
