//! The architectures, and what each can be asked to compute.

mod aesthetics;
mod bert;
mod clip;
mod llama;
mod patches;
mod rotary;
mod script;
mod vit;
pub mod whisper;

use std::path::Path;

use dj_sql_wire::Pooling;
use serde_json::{Value, json};
use tch::Tensor;

use crate::backend::Backend;
use crate::checkpoint::Checkpoint;
use crate::config::{Config, invalid};
use crate::error::{Error, Result};
use crate::tokens::Tokens;

type Load = fn(&Config, Checkpoint) -> Result<Network>;

/// By the `model_type` in `config.json`.
const FAMILIES: &[(&str, Load)] = &[
    ("aesthetics_predictor", clip::load_vision),
    ("bert", bert::load_bert),
    ("clip", clip::load),
    ("clip_text_model", clip::load_text),
    ("clip_vision_model", clip::load_vision),
    ("distilbert", bert::load_distilbert),
    ("llama", llama::load_llama),
    ("qwen2", llama::load_qwen2),
    ("roberta", bert::load_roberta),
    ("vit", vit::load),
    ("whisper", whisper::load),
    ("xlm-roberta", bert::load_roberta),
];

#[derive(Default)]
pub struct Network {
    pub text: Option<Box<dyn TextModel>>,
    pub image: Option<Box<dyn ImageModel>>,
    pub speech: Option<whisper::Whisper>,
    /// CLIP's: the logarithm of what turns a cosine into a logit.
    pub logit_scale: Option<f64>,
}

impl Network {
    fn of_text(model: impl TextModel + 'static) -> Self {
        Self { text: Some(Box::new(model)), ..Self::default() }
    }

    fn of_images(model: impl ImageModel + 'static) -> Self {
        Self { image: Some(Box::new(model)), ..Self::default() }
    }

    /// The error for a `task` on another kind of item than it takes.
    pub fn cannot(&self, task: &str) -> Error {
        let own = match (&self.text, &self.image) {
            (Some(_), Some(_)) => "text and images",
            (Some(_), None) => "text",
            (None, Some(_)) => "images",
            (None, None) => "speech",
        };
        cannot(&format!("{task}, only {own}"))
    }
}

/// What a model is known not to take.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// The number of token ids.
    pub vocabulary: Option<i64>,
    /// The most tokens in a text.
    pub length: Option<i64>,
}

/// Its results have a row for each text, which rows for the layout's other sequences may follow.
pub trait TextModel: Send + Sync {
    fn limits(&self) -> Limits;

    /// Whether it takes only the padded layout.
    fn needs_padding(&self) -> bool {
        false
    }

    fn embed(&self, _tokens: &Tokens, _pooling: &[Pooling]) -> Result<Tensor> {
        Err(cannot("embed text"))
    }

    fn classify(&self, _tokens: &Tokens) -> Result<Tensor> {
        Err(cannot("classify text"))
    }

    fn language_model(&self) -> Option<&dyn LanguageModel> {
        None
    }
}

pub trait LanguageModel {
    /// The final state of each row.
    fn states(&self, tokens: &Tokens) -> Result<Tensor>;
    /// For each state, the logit of each token that could follow.
    fn logits(&self, states: &Tensor) -> Result<Tensor>;
}

/// From `[image, row, column, channel]` to a row for each image.
pub trait ImageModel: Send + Sync {
    /// The width and the height of its images, if that is known.
    fn side(&self) -> Option<i64>;

    fn embed(&self, _pixels: &Tensor) -> Result<Tensor> {
        Err(cannot("embed images"))
    }

    fn classify(&self, pixels: &Tensor) -> Result<Tensor>;
}

pub fn cannot(task: &str) -> Error {
    Error::Model(format!("it cannot {task}"))
}

pub fn load(path: &Path, backend: Backend) -> Result<Network> {
    if path.is_file() {
        return script::load(path, backend);
    }
    let config = Config::read(path)?;
    let model_type: String = config.require("model_type")?;
    let Some((_, load)) = FAMILIES.iter().find(|(name, _)| *name == model_type) else {
        let known: Vec<&str> = FAMILIES.iter().map(|(name, _)| *name).collect();
        return Err(Error::Model(format!(
            "the architecture `{model_type}` is not supported; these are: {}",
            known.join(", ")
        )));
    };
    refuse_changes(&config)?;
    load(&config, Checkpoint::open(path, backend)?)
}

/// With these, a model of any family is not what its `model_type` says.
fn refuse_changes(config: &Config) -> Result<()> {
    config.expect("quantization_config", Value::Null)?;
    config.expect("pruned_heads", json!({}))?;
    let classes = config.get_or("auto_map", Config::default())?;
    let has_own_code = classes.keys().any(|class| class.starts_with("AutoModel"));
    if has_own_code && !config.architecture()?.starts_with(aesthetics::ARCHITECTURE) {
        return Err(invalid("`auto_map` names the model's own code, which is not supported"));
    }
    Ok(())
}
