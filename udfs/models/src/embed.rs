use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use arrow_array::builder::{LargeListBuilder, UInt32Builder};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::DataType;
use dj_sql_core::{
    Footprint, Inference, Model, Operand, OperatorError, Partition, Prepared, Rows, Setup,
};
use dj_sql_wire::{ModelSpec, RunError, Task};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::repository::Repository;
use crate::sentence_config::SentenceConfig;
use crate::tokenizer::Tokenizer;

/// The device memory for a batch, beside the weights.
const WORKING_BYTES: u64 = 512 << 20;

/// A text's embedding, truncated, pooled and normalised as sentence-transformers would.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Embed {
    /// A BERT model: its name on the Hugging Face Hub, or a folder.
    model: String,
    #[serde(skip)]
    config: OnceLock<SentenceConfig>,
}

impl Default for Embed {
    fn default() -> Self {
        Self { model: "sentence-transformers/all-MiniLM-L6-v2".to_owned(), config: OnceLock::new() }
    }
}

impl Embed {
    fn config(&self) -> Result<&SentenceConfig, OperatorError> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = SentenceConfig::read(&Repository::open(&self.model, None)?)?;
        Ok(self.config.get_or_init(|| config))
    }
}

impl Model for Embed {
    const NAME: &str = "embed";
    const INPUT: Operand = Operand::TEXT;

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(DataType::new_fixed_size_list(DataType::Float32, self.config()?.dimensions, true))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let config = self.config()?;
        let repository = Repository::open(&self.model, Some(setup.progress))?;
        let tokenizer = Tokenizer::load(&repository, config.max_tokens)?;
        let weights = repository.weights()?;
        let task = Task::EmbedText {
            pooling: config.pooling.clone(),
            length: if config.normalize {
                dj_sql_wire::Length::Unit
            } else {
                dj_sql_wire::Length::Raw
            },
        };
        Ok(Arc::new(Embedder {
            tokenizer,
            lowercase: config.lowercase,
            model: ModelSpec {
                weights: dj_sql_wire::Weights {
                    path: weights.folder,
                    stamp: 0,
                    dtype: setup.dtype.unwrap_or_default(),
                },
                task,
            },
            memory: weights.bytes + WORKING_BYTES,
            output_type: self.output_type()?,
        }))
    }
}

struct Embedder {
    tokenizer: Tokenizer,
    lowercase: bool,
    model: ModelSpec,
    memory: u64,
    output_type: DataType,
}

impl Inference for Embedder {
    fn footprint(&self) -> Footprint {
        Footprint { per_batch: self.memory, ..Footprint::default() }
    }

    fn specimen(&self) -> Option<ArrayRef> {
        None
    }

    fn cpu_batch_rows(&self) -> usize {
        32
    }

    fn prepare(&self, &Rows { input: rows, .. }: &Rows<'_>) -> Prepared {
        let mut tokens = Vec::new();
        let mut items = LargeListBuilder::new(UInt32Builder::new());
        let rows = rows.as_string_view().iter().map(|text| {
            // sentence-transformers strips each text, and Python counts four separators as spaces.
            let is_space = |it: char| it.is_whitespace() || ('\x1c'..='\x1f').contains(&it);
            let text = text.unwrap_or_default().trim_matches(is_space);
            let text = if self.lowercase { Cow::from(text.to_lowercase()) } else { text.into() };
            let ids = self.tokenizer.encode(&text);
            let ids =
                ids.map_err(|error| OperatorError::new(format!("cannot tokenise: {error}")))?;
            items.values().append_slice(&ids);
            items.append(true);
            tokens.push(ids.len() as u32);
            Ok(1)
        });
        Prepared { rows: rows.collect(), tokens, items: Arc::new(items.finish()) }
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        partition.infer(&self.model, items)
    }

    fn finish(&self, outputs: Option<&ArrayRef>, _: &[usize]) -> Result<ArrayRef, OperatorError> {
        Ok(outputs.cloned().unwrap_or_else(|| new_empty_array(&self.output_type)))
    }
}
