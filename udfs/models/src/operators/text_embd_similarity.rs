use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::DataType;
use dj_sql_assets::Vocabulary;
use dj_sql_core::{
    Bounds, Example, Footprint, Inference, Model, Operand, OperatorError, Origin, Partition, Setup,
    Values, lock,
};
use dj_sql_wire::{Length, Pooling, RunError, Task};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clip::cosine;
use crate::config::{Config, DECODERS, ENCODERS};
use crate::network::{Network, dot};
use crate::params::Params;
use crate::pipeline::{Compute, Item, each, pipeline};
use crate::texts::Tokens;

/// Data-Juicer's limit, whatever the tokenizer's own is.
const MAX_TOKENS: usize = 4096;

/// The most tokens in a batch of examples, unless one has more alone.
const EXAMPLE_TOKENS: usize = 1024;

/// Keeps texts that resemble some examples, by the mean cosine of their embeddings.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct TextEmbdSimilarity {
    /// The model's name on the server. With `is_hf_model`, a BERT, RoBERTa, XLM-R, DistilBERT,
    /// Llama or Qwen2 model: its name on the Hugging Face Hub, or a folder.
    api_or_hf_model: String,
    /// Whether the model runs here, and not on an OpenAI-compatible server.
    is_hf_model: bool,
    /// For a server, the path after its base URL.
    #[serde(rename = "api_endpoint")]
    _api_endpoint: String,
    /// For a server, where the vector is in its reply.
    #[serde(rename = "response_path")]
    _response_path: String,
    /// A local model's `revision` and `torch_dtype`, or a server's `base_url`, `api_key`,
    /// `api_key_env`, `timeout` and `patience`.
    model_params: Option<Values>,
    /// The lowest score that is kept.
    min_score: f64,
    /// The highest score that is kept.
    max_score: f64,
    /// The examples: rows in a recipe, and in SQL strings or `{text: ...}` structs.
    valid_dataset: Option<Vec<Example>>,
    /// For a server, the length of vector to ask for. Null leaves it to the model.
    #[serde(rename = "ebd_dim")]
    _ebd_dim: i64,
    /// For a local model, `mean` or `weighted_mean` of the tokens' states. Anything else takes the
    /// last token's.
    pooling: Option<String>,
    /// In a recipe, builds the text from a row's fields, as in `{title} {text}`.
    #[serde(rename = "input_template")]
    _input_template: Option<String>,
}

impl Default for TextEmbdSimilarity {
    fn default() -> Self {
        Self {
            api_or_hf_model: "text-embedding-v4".to_owned(),
            is_hf_model: false,
            _api_endpoint: "embeddings".to_owned(),
            _response_path: "data.0.embedding".to_owned(),
            model_params: None,
            min_score: 0.1,
            max_score: 1.0,
            valid_dataset: None,
            _ebd_dim: 4096,
            pooling: None,
            _input_template: None,
        }
    }
}

impl Model for TextEmbdSimilarity {
    const NAME: &str = "text_embd_similarity_filter";
    const INPUT: Operand = Operand {
        template: Some("input_template"),
        examples: Some("valid_dataset"),
        ..Operand::TEXT
    };
    const STAT: Option<&str> = Some("text_embd_similarity");
    const BOUNDS: &[&str] = &["min_score", "max_score"];

    fn prepare(&mut self) -> Result<(), OperatorError> {
        // Without it, the engine takes the operator of this name in `dj-sql-llm`.
        if !self.is_hf_model {
            return Err(OperatorError::new("argument `is_hf_model`: a local model needs it true"));
        }
        Example::require("valid_dataset", self.valid_dataset.as_deref())?;
        Params::parse(self.model_params.as_ref()).map(drop)
    }

    fn bounds(&self) -> Option<Bounds> {
        Some((self.min_score..=self.max_score).into())
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(DataType::Float64)
    }

    fn origin(&self) -> Option<Origin> {
        Some(Params::origin(self.model_params.as_ref(), &self.api_or_hf_model))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let params = Params::parse(self.model_params.as_ref())?;
        let repository = params.open(&self.api_or_hf_model, setup)?;
        let config = Config::read(&repository, &[ENCODERS, DECODERS].concat())?;
        let tokenizer =
            Vocabulary::load(&repository)?.truncating(config.context().min(MAX_TOKENS))?;
        let examples = (1..).zip(self.valid_dataset.iter().flatten()).map(|(number, example)| {
            Tokens::of(example.text(), &tokenizer).map_err(|error| {
                OperatorError::new(format!("argument `valid_dataset`: example {number}: {error}"))
            })
        });
        let mut examples = examples.collect::<Result<Vec<_>, _>>()?;
        examples.sort_by_key(|example| std::cmp::Reverse(example.tokens()));

        let pooling = vec![match self.pooling.as_deref() {
            Some("mean") => Pooling::Mean,
            Some("weighted_mean") => Pooling::WeightedMean,
            _ => Pooling::Last,
        }];
        let (task, tower) =
            (Task::EmbedText { pooling, length: Length::Unit }, config.text_tower());
        let network =
            Network::new(params.checkpoint(&repository, &config, setup)?, task, tower, None);
        Ok(pipeline(tokenizer, Resemblance { network, examples, centre: Mutex::new(None) }, each))
    }
}

struct Resemblance {
    network: Network,
    /// The longest first.
    examples: Vec<Tokens>,
    /// The mean of their unit vectors, whose product with another is the mean of the cosines.
    centre: Mutex<Option<Arc<[f64]>>>,
}

impl Resemblance {
    /// The first batch to get here embeds the examples, and the others wait for it.
    fn centre(&self, partition: &dyn Partition) -> Result<Arc<[f64]>, RunError> {
        let mut known = lock(&self.centre);
        if let Some(centre) = &*known {
            return Ok(centre.clone());
        }
        let (mut centre, mut rest) = (Vec::new(), &self.examples[..]);
        while let Some(longest) = rest.first() {
            let batch;
            (batch, rest) = rest.split_at((EXAMPLE_TOKENS / longest.tokens()).clamp(1, rest.len()));
            for vector in self.network.infer(&Tokens::to_array(batch), partition)?.rows() {
                centre.resize(vector.len(), 0.0);
                for (mean, value) in centre.iter_mut().zip(vector) {
                    *mean += f64::from(*value) / self.examples.len() as f64;
                }
            }
        }
        Ok(known.insert(centre.into()).clone())
    }
}

impl Compute for Resemblance {
    fn footprint(&self) -> Footprint {
        let mut footprint = self.network.footprint.clone();
        let tokens = self.examples.first().map_or(0, Item::tokens).max(EXAMPLE_TOKENS);
        footprint.per_batch += tokens as u64 * footprint.per_token;
        footprint
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let centre = self.centre(partition)?;
        Ok(self.network.infer(items, partition)?.scores(|vector| cosine(dot(vector, &centre))))
    }

    fn no_outputs(&self) -> ArrayRef {
        new_empty_array(&DataType::Float64)
    }
}
