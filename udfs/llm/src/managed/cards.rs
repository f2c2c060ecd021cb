//! Shares the GPUs among a job's vLLM servers.

use dj_sql_core::{Gpu, OperatorError};

/// Of what is spare. vLLM's own CUDA context comes out of the rest.
const USABLE: f64 = 0.9;
/// No model starts in a smaller share of a card.
const LEAST_SHARE: f64 = 0.05;

/// Each card's id, and the share of its memory that no server has been given.
///
/// It is read once, because later readings would count a running server twice.
pub(super) struct Cards(Vec<(String, f64)>);

/// What a server gets.
pub(super) struct Allotment {
    pub ids: Vec<String>,
    /// Of each card's whole memory.
    pub share: f64,
}

impl Cards {
    pub fn new(gpus: Vec<Gpu>) -> Self {
        let card = |it: Gpu| (it.id, it.spare_bytes as f64 / it.total_bytes.max(1) as f64);
        Self(gpus.into_iter().map(card).collect())
    }

    /// How many could take a server that asks for this `share`, or for all that is left.
    pub fn with_room(&self, share: Option<f64>) -> usize {
        let needed = share.unwrap_or(LEAST_SHARE / USABLE);
        self.0.iter().filter(|(_, left)| *left + 1e-9 >= needed).count()
    }

    /// The `count` cards that have the most left.
    pub fn take(&mut self, count: usize, share: Option<f64>) -> Result<Allotment, OperatorError> {
        if count > self.with_room(share) {
            let left = self.0.iter().map(|(id, left)| format!("{left:.2} of GPU {id}"));
            return Err(OperatorError::fatal(format!(
                "it needs room on {count} of the GPUs, and what is left is {}. A server takes all \
                 that is spare unless `model_params` has a `gpu_memory_utilization`. For several \
                 models in one job, give each a share, or a `tensor_parallel_size` that leaves \
                 cards for the others.",
                left.collect::<Vec<_>>().join(", ")
            )));
        }
        self.0.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        let chosen = &mut self.0[..count];
        let least = chosen.last().map_or(0.0, |(_, left)| *left);
        for (_, left) in chosen.iter_mut() {
            *left = (*left - share.unwrap_or(least)).max(0.0);
        }
        Ok(Allotment {
            ids: chosen.iter().map(|(id, _)| id.clone()).collect(),
            share: share.unwrap_or((least * USABLE * 100.0 + 1e-6).floor() / 100.0),
        })
    }
}
