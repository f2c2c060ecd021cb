//! The parts that all families are made of.

use std::sync::Mutex;

use dj_sql_wire::lock;
use serde::Deserialize;
use tch::{Device, Kind, Tensor};

use crate::backend::Backend;
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::native::onednn;

/// A tensor on the device that threads share and never write to. tch's own handle is not `Sync`.
pub struct Weight(Mutex<Tensor>);

impl Weight {
    pub fn new(tensor: Tensor, backend: Backend) -> Result<Self> {
        Ok(Self(tensor.f_to_device(backend.device)?.into()))
    }

    pub fn load(checkpoint: &Checkpoint, name: &str, shape: &[i64]) -> Result<Self> {
        Self::new(checkpoint.tensor(name, shape)?, checkpoint.backend)
    }

    /// A handle of this thread's own to the same memory.
    pub fn get(&self) -> Tensor {
        lock(&self.0).shallow_clone()
    }

    pub fn rows(&self, indices: &Tensor) -> Result<Tensor> {
        Ok(self.get().f_index_select(0, indices)?)
    }
}

/// The `hidden_act` of a configuration.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh", alias = "gelu_fast")]
    GeluNew,
    QuickGelu,
    Relu,
    #[serde(alias = "swish")]
    Silu,
    Tanh,
    Linear,
}

impl Activation {
    /// Overwrites `input`.
    pub fn apply(self, mut input: Tensor) -> Result<Tensor> {
        Ok(match self {
            Self::Gelu => input.f_gelu_("none")?,
            Self::GeluNew => input.f_gelu_("tanh")?,
            Self::QuickGelu => input.f_mul_(&input.f_mul_scalar(1.702)?.f_sigmoid_()?)?,
            Self::Relu => input.f_relu_()?,
            Self::Silu => input.f_silu_()?,
            Self::Tanh => input.f_tanh_()?,
            Self::Linear => input,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bias {
    With,
    Without,
    /// Of joined layers, all have one but the layer whose name ends so.
    Except(&'static str),
}

impl From<bool> for Bias {
    fn from(has_bias: bool) -> Self {
        if has_bias { Self::With } else { Self::Without }
    }
}

pub struct Linear {
    weight: Weight,
    bias: Option<Weight>,
    is_packed: bool,
}

impl Linear {
    /// `weight` has a row for each output.
    pub fn new(weight: Tensor, bias: Option<Tensor>, backend: Backend) -> Result<Self> {
        let is_packed = backend.packs_weights;
        let weight = if is_packed { onednn::pack(&weight)? } else { weight };
        let bias = bias.map(|bias| Weight::new(bias, backend)).transpose()?;
        Ok(Self { weight: Weight::new(weight, backend)?, bias, is_packed })
    }

    pub fn load(
        checkpoint: &Checkpoint,
        name: &str,
        inputs: i64,
        outputs: i64,
        bias: Bias,
    ) -> Result<Self> {
        Self::load_joined(checkpoint, &[(name.to_owned(), outputs)], inputs, bias)
    }

    /// Layers that share an input, as one product. Each part is a name and its number of outputs.
    pub fn load_joined(
        checkpoint: &Checkpoint,
        parts: &[(String, i64)],
        inputs: i64,
        bias: Bias,
    ) -> Result<Self> {
        let join = |suffix: &str, rank: usize| -> Result<Tensor> {
            let tensors = parts.iter().map(|(name, outputs)| {
                if rank == 1 && matches!(bias, Bias::Except(part) if name.ends_with(part)) {
                    return Ok(Tensor::f_zeros(
                        [*outputs],
                        (checkpoint.backend.kind, Device::Cpu),
                    )?);
                }
                checkpoint.tensor(&format!("{name}.{suffix}"), &[*outputs, inputs][..rank])
            });
            match &tensors.collect::<Result<Vec<_>>>()?[..] {
                [only] => Ok(only.shallow_clone()),
                all => Ok(Tensor::f_cat(all, 0)?),
            }
        };
        let weight = join("weight", 2)?;
        let bias = (bias != Bias::Without).then(|| join("bias", 1)).transpose()?;
        Self::new(weight, bias, checkpoint.backend)
    }

    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        self.apply_then(input, Activation::Linear)
    }

    pub fn apply_then(&self, input: &Tensor, activation: Activation) -> Result<Tensor> {
        dj_sql_wire::pulse();
        let (weight, bias) = (self.weight.get(), self.bias.as_ref().map(Weight::get));
        match (self.is_packed, activation) {
            (true, Activation::Gelu) => onednn::linear(input, &weight, bias.as_ref(), true),
            (true, _) => activation.apply(onednn::linear(input, &weight, bias.as_ref(), false)?),
            (false, _) => activation.apply(input.f_linear(&weight, bias)?),
        }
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
        let weight = Weight::load(checkpoint, &format!("{name}.weight"), &[width])?;
        let bias = Weight::load(checkpoint, &format!("{name}.bias"), &[width])?;
        Ok(Self { weight, bias, width, epsilon })
    }

    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        let (weight, bias) = (Some(self.weight.get()), Some(self.bias.get()));
        Ok(input.f_layer_norm([self.width], weight, bias, self.epsilon, false)?)
    }
}

pub struct RmsNorm {
    weight: Weight,
    width: i64,
    epsilon: f64,
}

impl RmsNorm {
    pub fn load(checkpoint: &Checkpoint, name: &str, width: i64, epsilon: f64) -> Result<Self> {
        let weight = Weight::load(checkpoint, &format!("{name}.weight"), &[width])?;
        Ok(Self { weight, width, epsilon })
    }

    /// libtorch sums the squares in float32, whatever the type of `input`.
    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        Ok(input.f_rms_norm([self.width], Some(self.weight.get()), self.epsilon)?)
    }
}

/// Each row at length 1, in float32.
pub fn normalize(vectors: &Tensor) -> Result<Tensor> {
    let vectors = vectors.f_to_kind(Kind::Float)?;
    Ok(vectors.f_div(&vectors.f_norm_scalaropt_dim(2, [1], true)?.f_clamp_min(1e-12)?)?)
}
