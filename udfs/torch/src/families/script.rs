//! A user's own scorer, as a TorchScript file. Unlike a checkpoint, that is a program.

use std::path::Path;
use std::sync::Arc;

use tch::{Device, Kind, Tensor};

use super::{ImageModel, Limits, Network, TextModel};
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::native::script::Module;
use crate::tokens::Tokens;

/// The file does not say whether it takes text or images, so it is offered both.
#[derive(Clone)]
struct Script {
    module: Arc<Module>,
    device: Device,
}

pub fn load(path: &Path, backend: Backend) -> Result<Network> {
    let module = Module::load(path, backend.device, backend.kind).map_err(|error| match error {
        _ if error.is_out_of_memory() || error.is_device_fault() => error,
        _ => Error::Model(format!("it does not load as TorchScript: {error}")),
    })?;
    dj_sql_wire::pulse();
    let script = Script { module: Arc::new(module), device: backend.device };
    Ok(Network { text: Some(Box::new(script.clone())), ..Network::of_images(script) })
}

impl Script {
    /// `names` are those of the inputs, each of which has `items` rows.
    fn score(&self, inputs: &[Tensor], names: &str, items: i64) -> Result<Tensor> {
        let output = self.module.forward(inputs).map_err(|error| match error {
            // These come from checking the call against the signature.
            Error::Torch(why) if why.contains("forward() ") || why.contains("'forward'") => {
                Error::Model(format!("it cannot be called with {names}: {why}"))
            }
            other => other,
        })?;
        dj_sql_wire::pulse();
        match output.size()[..] {
            [rows] | [rows, (1..)] if rows == items => Ok(output
                .f_to_kind(Kind::Float)?
                .f_to_device(self.device)?
                .f_reshape([items, -1])?),
            ref shape => Err(Error::Model(format!(
                "it gives the shape {shape:?} for {items} items, not [{items}] or [{items}, k]"
            ))),
        }
    }
}

impl TextModel for Script {
    fn limits(&self) -> Limits {
        Limits::default()
    }

    fn needs_padding(&self) -> bool {
        true
    }

    fn classify(&self, tokens: &Tokens) -> Result<Tensor> {
        let texts = tokens.texts.len() as i64;
        let mask = tokens.per_row(|text| text.iter().map(|_| 1))?;
        let inputs = [tokens.ids()?.f_view([texts, -1])?, mask.f_view([texts, -1])?];
        self.score(&inputs, "`input_ids` and `attention_mask`", texts)
    }
}

impl ImageModel for Script {
    fn side(&self) -> Option<i64> {
        None
    }

    fn classify(&self, pixels: &Tensor) -> Result<Tensor> {
        let channels_first = pixels.f_permute([0, 3, 1, 2])?.f_contiguous()?;
        self.score(&[channels_first], "images", pixels.size4()?.0)
    }
}
