//! A model's folder: `config.json` and `model.safetensors`.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use tch::{Kind, Tensor};

use crate::backend::Backend;
use crate::error::{Error, Result};

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";

/// A tensor that threads share and never write to. tch's own handle is not `Sync`.
pub struct Weight(Mutex<Tensor>);

impl Weight {
    /// A handle of this thread's own to the same memory.
    pub fn get(&self) -> Tensor {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).shallow_clone()
    }
}

impl From<Tensor> for Weight {
    fn from(tensor: Tensor) -> Self {
        Self(tensor.into())
    }
}

pub fn read_config<T: DeserializeOwned>(folder: &Path) -> Result<T> {
    let text = fs::read(folder.join(CONFIG)).map_err(|error| unreadable(CONFIG, error))?;
    serde_json::from_slice(&text).map_err(|error| unreadable(CONFIG, error))
}

fn unreadable(file: &str, error: impl Display) -> Error {
    Error::Model(format!("{file}: {error}"))
}

/// The weights of a model while it loads.
pub struct Checkpoint<'a> {
    tensors: SafeTensors<'a>,
    /// What the base model's names start with in a checkpoint that also has a head.
    prefix: &'a str,
    pub backend: Backend,
}

impl Checkpoint<'_> {
    /// Maps the file for as long as `build` runs.
    pub fn with<T>(
        folder: &Path,
        prefix: &str,
        backend: Backend,
        build: impl FnOnce(&Checkpoint<'_>) -> Result<T>,
    ) -> Result<T> {
        let file = File::open(folder.join(WEIGHTS)).map_err(|error| unreadable(WEIGHTS, error))?;
        // SAFETY: weights are replaced by renaming, never written in place. If someone does so
        // anyway, the bytes are only copied, and at worst this process ends.
        let bytes = unsafe { Mmap::map(&file) }.map_err(|error| unreadable(WEIGHTS, error))?;
        let tensors =
            SafeTensors::deserialize(&bytes).map_err(|error| unreadable(WEIGHTS, error))?;
        build(&Checkpoint { tensors, prefix, backend })
    }

    /// The tensor of this name and shape, as float32 on the device.
    pub fn tensor(&self, name: &str, shape: &[i64]) -> Result<Tensor> {
        // Checkpoints that were converted from TensorFlow keep its names.
        let old_name = name
            .replace("LayerNorm.weight", "LayerNorm.gamma")
            .replace("LayerNorm.bias", "LayerNorm.beta");
        let view = [name, &old_name]
            .into_iter()
            .flat_map(|name| [name.to_owned(), format!("{}.{name}", self.prefix)])
            .find_map(|name| self.tensors.tensor(&name).ok())
            .ok_or_else(|| unreadable(WEIGHTS, format!("`{name}` is missing")))?;
        let found = view.shape();
        if !found.iter().map(|size| i64::try_from(*size)).eq(shape.iter().copied().map(Ok)) {
            let problem = format!("`{name}` has the shape {found:?}, but {CONFIG} gives {shape:?}");
            return Err(unreadable(WEIGHTS, problem));
        }
        let kind = match view.dtype() {
            Dtype::F16 => Kind::Half,
            Dtype::BF16 => Kind::BFloat16,
            Dtype::F32 => Kind::Float,
            Dtype::F64 => Kind::Double,
            other => return Err(unreadable(WEIGHTS, format!("`{name}` has the type {other}"))),
        };
        // tch trusts the length of the data. safetensors has checked it against type and shape.
        let tensor = Tensor::f_from_data_size(view.data(), shape, kind)?;
        Ok(tensor.f_to_device(self.backend.device)?.f_to_kind(Kind::Float)?)
    }
}
