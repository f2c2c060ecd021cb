use std::sync::{Arc, OnceLock};

use arrow_schema::DataType;
use dj_sql_assets::{Repository, Tokenizer, Vocabulary};
use dj_sql_core::{Inference, Model, Operand, OperatorError, Origin, Rows, Setup};
use dj_sql_wire::{Length, Pooling, Task};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checkpoint::Checkpoint;
use crate::config::{Config, DECODERS, ENCODERS};
use crate::network::{Matrix, Network, remembered, vector_type};
use crate::pipeline::{Feed, each, pipeline};
use crate::sentence_config::SentenceConfig;
use crate::texts::{Tokens, first_text};

/// A text's embedding, prompted, truncated, pooled and normalised as sentence-transformers would.
/// CLIP's has length 1.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Embed {
    /// A BERT, RoBERTa, XLM-R, DistilBERT, Llama, Qwen2 or CLIP model: its name on the Hugging
    /// Face Hub, or a folder.
    model: String,
    #[serde(skip)]
    dimensions: OnceLock<usize>,
}

impl Default for Embed {
    fn default() -> Self {
        let model = "sentence-transformers/all-MiniLM-L6-v2".to_owned();
        Self { model, dimensions: OnceLock::new() }
    }
}

fn read(repository: &Repository<'_>) -> Result<(Config, SentenceConfig), OperatorError> {
    let types = [ENCODERS, DECODERS, &["clip", "clip_text_model"]].concat();
    let config = Config::read(repository, &types)?;
    let sentences = match config.is_clip() {
        true => SentenceConfig::plain(Pooling::Last, Length::Unit),
        false => SentenceConfig::read(repository)?,
    };
    Ok((config, sentences))
}

impl Embed {
    fn dimensions(&self) -> Result<usize, OperatorError> {
        remembered(&self.dimensions, || {
            let (config, sentences) = read(&Repository::open(&self.model, None)?)?;
            Ok(config.features(config.text_tower()) * sentences.pooling.len())
        })
    }
}

impl Model for Embed {
    const NAME: &str = "embed";
    const INPUT: Operand = Operand::TEXT;

    fn output_type(&self) -> Result<DataType, OperatorError> {
        self.dimensions().map(vector_type)
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(&self.model))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let repository = Repository::open(&self.model, Some(setup.progress))?;
        let (config, sentences) = read(&repository)?;
        let vocabulary = Vocabulary::load(&repository)?;
        let max_tokens = sentences.max_tokens.unwrap_or(vocabulary.max_tokens);
        let tokenizer = vocabulary.truncating(max_tokens.min(config.context()))?;
        let checkpoint = Checkpoint::fetch(&repository, setup.dtype.unwrap_or_default())?;
        let task = Task::EmbedText { pooling: sentences.pooling.clone(), length: sentences.length };
        let network = Network::new(checkpoint, task, config.text_tower(), Some(self.dimensions()?));
        let texts = Sentences { config: sentences, tokenizer };
        Ok(pipeline(texts, network.reading(Matrix::into_vectors), each))
    }
}

struct Sentences {
    config: SentenceConfig,
    tokenizer: Tokenizer,
}

impl Feed for Sentences {
    type Item = Tokens;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Tokens>, OperatorError> {
        Ok(vec![Tokens::of(&self.config.rewrite(first_text(rows, row)), &self.tokenizer)?])
    }

    fn specimen(&self) -> Tokens {
        Tokens::specimen()
    }
}
