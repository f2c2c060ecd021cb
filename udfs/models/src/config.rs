//! What a model's `config.json` says of its network.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use dj_sql_assets::{CONFIG, Repository};
use dj_sql_core::OperatorError;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(crate) const ENCODERS: &[&str] = &["bert", "roberta", "xlm-roberta", "distilbert"];
pub(crate) const DECODERS: &[&str] = &["llama", "qwen2"];

/// The size of a transformer: of all of a network, or of one half of CLIP.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Tower {
    pub width: u32,
    /// The width inside a feed-forward block.
    pub inner_width: u32,
}

/// transformers leaves out what has its default, which depends on the architecture.
#[derive(Debug, Default, Deserialize)]
struct Sizes {
    hidden_size: Option<NonZeroU32>,
    intermediate_size: Option<NonZeroU32>,
    dim: Option<NonZeroU32>,
    hidden_dim: Option<NonZeroU32>,
    max_position_embeddings: Option<NonZeroU32>,
    image_size: Option<NonZeroU32>,
    patch_size: Option<NonZeroU32>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Config {
    pub model_type: String,
    architectures: Option<Vec<String>>,
    pub problem_type: Option<String>,
    pub id2label: Option<BTreeMap<usize, String>>,
    pub num_labels: Option<u16>,
    pub vocab_size: Option<u32>,
    pub torch_dtype: Option<String>,
    pub dtype: Option<String>,
    pad_token_id: Option<i32>,
    projection_dim: Option<NonZeroU32>,
    text_config: Option<Sizes>,
    vision_config: Option<Sizes>,
    // The older names, which prevail.
    text_config_dict: Option<Sizes>,
    vision_config_dict: Option<Sizes>,
    #[serde(flatten)]
    sizes: Sizes,
}

fn or(size: Option<NonZeroU32>, default: u32) -> u32 {
    size.map_or(default, NonZeroU32::get)
}

impl Config {
    /// Fails unless the architecture is one of `supported`.
    ///
    /// The worker checks this too, but only after the weights have been downloaded.
    pub fn read(repository: &Repository<'_>, supported: &[&str]) -> Result<Self, OperatorError> {
        // Other architectures give other types to the same keys.
        #[derive(Deserialize)]
        struct Architecture {
            model_type: String,
            quantization_config: Option<IgnoredAny>,
        }
        let Architecture { model_type, quantization_config } = repository.json(CONFIG)?;
        if !supported.contains(&model_type.as_str()) {
            return Err(repository.error(format!(
                "its architecture is `{model_type}`, and this operator supports only `{}`",
                supported.join("`, `")
            )));
        }
        if quantization_config.is_some() {
            return Err(repository.error("quantised weights are not supported; use the original"));
        }
        repository.json(CONFIG)
    }

    /// Fails if the model was saved from a class that does not have `head` in its name.
    pub fn require_head(
        &self,
        repository: &Repository<'_>,
        head: &str,
    ) -> Result<(), OperatorError> {
        match self.architectures.iter().flatten().next() {
            Some(class) if !class.contains(head) => Err(repository.error(format!(
                "it is a `{class}`, and this operator needs a model whose class has `{head}` in \
                 its name"
            ))),
            _ => Ok(()),
        }
    }

    pub fn is_clip(&self) -> bool {
        self.model_type.starts_with("clip") || self.model_type == "aesthetics_predictor"
    }

    fn text(&self) -> &Sizes {
        self.text_config_dict.as_ref().or(self.text_config.as_ref()).unwrap_or(&self.sizes)
    }

    fn vision(&self) -> &Sizes {
        self.vision_config_dict.as_ref().or(self.vision_config.as_ref()).unwrap_or(&self.sizes)
    }

    /// The default width, inner width and number of positions for text.
    fn text_defaults(&self) -> (u32, u32, u32) {
        match self.model_type.as_str() {
            "llama" => (4096, 11008, 2048),
            "qwen2" => (4096, 22016, 32768),
            _ if self.is_clip() => (512, 2048, 77),
            _ => (768, 3072, 512),
        }
    }

    pub fn text_tower(&self) -> Tower {
        let (sizes, (width, inner_width, _)) = (self.text(), self.text_defaults());
        Tower {
            width: or(sizes.hidden_size.or(sizes.dim), width),
            inner_width: or(sizes.intermediate_size.or(sizes.hidden_dim), inner_width),
        }
    }

    pub fn vision_tower(&self) -> Tower {
        let sizes = self.vision();
        Tower { width: or(sizes.hidden_size, 768), inner_width: or(sizes.intermediate_size, 3072) }
    }

    /// The most tokens that the network takes.
    pub fn context(&self) -> usize {
        let positions = or(self.text().max_position_embeddings, self.text_defaults().2) as usize;
        // RoBERTa counts positions from just after its padding id.
        let unused = match self.model_type.ends_with("roberta") {
            true => self.pad_token_id.unwrap_or(1).unsigned_abs() as usize + 1,
            false => 0,
        };
        positions.saturating_sub(unused)
    }

    /// The width and the height of the images that the network takes.
    pub fn image_side(&self) -> u32 {
        or(self.vision().image_size, 224)
    }

    pub fn patch_side(&self) -> u32 {
        or(self.vision().patch_size, if self.is_clip() { 32 } else { 16 })
    }

    /// The length of the vector that `tower` gives.
    pub fn features(&self, tower: Tower) -> usize {
        (if self.is_clip() { or(self.projection_dim, 512) } else { tower.width }) as usize
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_assets::testing::folder_with;
    use serde_json::{Value, json};

    use super::*;

    fn read(config: Value) -> Result<Config, OperatorError> {
        let folder = folder_with(&[(CONFIG, config)]);
        Config::read(&Repository::of(&folder), &[ENCODERS, &["clip"]].concat())
    }

    #[test]
    fn roberta_loses_the_positions_up_to_its_padding_id() {
        for (model_type, pad, context) in
            [("bert", 1, 514), ("roberta", 1, 512), ("xlm-roberta", 0, 513)]
        {
            let config = json!({
                "model_type": model_type, "max_position_embeddings": 514, "pad_token_id": pad
            });
            assert_eq!(read(config).unwrap().context(), context);
        }
    }

    #[test]
    fn clip_has_its_own_defaults_and_an_older_spelling() {
        let config = json!({
            "model_type": "clip", "text_config": {}, "text_config_dict": null,
            "vision_config": {"patch_size": 7}, "vision_config_dict": {"hidden_size": 1024}
        });
        let config = read(config).unwrap();
        assert_eq!((config.context(), config.text_tower().width), (77, 512));
        assert_eq!((config.patch_side(), config.vision_tower().width), (32, 1024));
    }

    #[test]
    fn another_architecture_is_named_whatever_else_the_file_holds() {
        let error = read(json!({"model_type": "swin", "image_size": [1, 2]})).unwrap_err();
        assert!(error.to_string().contains("is `swin`, and this operator supports only `bert`"));
    }
}
