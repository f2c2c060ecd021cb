//! The layers on top of a base model, which a checkpoint need not have.

use tch::Tensor;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::layers::{Activation, Bias, Linear};

/// A linear layer's name, its number of outputs, and what follows it.
pub type Step<'a> = (&'a str, i64, Activation);

/// The layers, or why there are none. That matters only to the tasks that need them.
pub struct Head(std::result::Result<Vec<(Linear, Activation)>, String>);

impl Head {
    /// Keeps a fault of the checkpoint for later, but not a lack of memory.
    pub fn new(purpose: &str, layers: Result<Vec<(Linear, Activation)>>) -> Result<Self> {
        match layers {
            Err(Error::Model(why)) => Ok(Self(Err(format!("it has no {purpose} head: {why}")))),
            other => Ok(Self(Ok(other?))),
        }
    }

    pub fn classifier(checkpoint: &Checkpoint, mut width: i64, steps: &[Step]) -> Result<Self> {
        let layers = steps.iter().map(|&(name, outputs, activation)| {
            let linear = Linear::load(checkpoint, name, width, outputs, Bias::With)?;
            width = outputs;
            Ok((linear, activation))
        });
        Self::new("classification", layers.collect())
    }

    /// The head applied to what `base` gives. If there is no head, `base` is not run.
    pub fn apply(&self, base: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
        let layers = self.0.as_ref().map_err(|why| Error::Model(why.clone()))?;
        let mut layers = layers.iter();
        layers
            .try_fold(base()?, |input, (linear, activation)| linear.apply_then(&input, *activation))
    }
}
