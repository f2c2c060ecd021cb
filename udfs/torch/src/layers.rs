//! The parts that all families are made of.

use serde::Deserialize;
use tch::Tensor;

use crate::backend::Backend;
use crate::checkpoint::{Checkpoint, Weight};
use crate::error::Result;
use crate::onednn;

/// The `hidden_act` of a configuration.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    Relu,
}

pub struct Linear {
    weight: Weight,
    bias: Weight,
    is_packed: bool,
}

impl Linear {
    /// `weight` has a row for each output.
    pub fn new(weight: Tensor, bias: Tensor, backend: Backend) -> Result<Self> {
        let is_packed = backend.packs_weights;
        let weight = if is_packed { onednn::pack(&weight)? } else { weight };
        Ok(Self { weight: weight.into(), bias: bias.into(), is_packed })
    }

    pub fn load(checkpoint: &Checkpoint, name: &str, inputs: i64, outputs: i64) -> Result<Self> {
        let weight = checkpoint.tensor(&format!("{name}.weight"), &[outputs, inputs])?;
        let bias = checkpoint.tensor(&format!("{name}.bias"), &[outputs])?;
        Self::new(weight, bias, checkpoint.backend)
    }

    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (weight, bias) = (self.weight.get(), self.bias.get());
        Ok(match self.is_packed {
            true => onednn::linear(input, &weight, &bias, false)?,
            false => input.f_linear(&weight, Some(&bias))?,
        })
    }

    pub fn apply_then(&self, input: &Tensor, activation: Activation) -> Result<Tensor> {
        Ok(match activation {
            Activation::Gelu if self.is_packed => {
                onednn::linear(input, &self.weight.get(), &self.bias.get(), true)?
            }
            Activation::Gelu => self.apply(input)?.f_gelu_("none")?,
            Activation::GeluNew => self.apply(input)?.f_gelu_("tanh")?,
            Activation::Relu => self.apply(input)?.f_relu_()?,
        })
    }
}

pub struct LayerNorm {
    weight: Weight,
    bias: Weight,
    width: i64,
    epsilon: f64,
}

impl LayerNorm {
    pub fn load(checkpoint: &Checkpoint, name: &str, width: i64, epsilon: f64) -> Result<Self> {
        let weight = checkpoint.tensor(&format!("{name}.weight"), &[width])?.into();
        let bias = checkpoint.tensor(&format!("{name}.bias"), &[width])?.into();
        Ok(Self { weight, bias, width, epsilon })
    }

    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (weight, bias) = (Some(self.weight.get()), Some(self.bias.get()));
        Ok(input.f_layer_norm([self.width], weight, bias, self.epsilon, false)?)
    }
}
