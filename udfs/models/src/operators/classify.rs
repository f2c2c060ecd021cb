use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::{Repository, Vocabulary};
use dj_sql_core::{Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checkpoint::Checkpoint;
use crate::classes::{Activation, Classes, TEXT_HEAD, fields};
use crate::config::{Config, ENCODERS};
use crate::network::Network;
use crate::pipeline::{each, pipeline};

/// A text's top class, as `{label, score}`. A long text is cut to the model's length.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Classify {
    /// A BERT, RoBERTa, XLM-R or DistilBERT classifier: its name on the Hugging Face Hub, or a
    /// folder.
    model: String,
    /// The class to score, in place of the top one.
    label: Option<String>,
    /// `softmax`, `sigmoid` or `none`. Left out, it is `none` for regression, `sigmoid` for a
    /// multi-label model or a single output, and else `softmax`.
    activation: Option<Activation>,
}

impl Default for Classify {
    fn default() -> Self {
        let model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english".to_owned();
        Self { model, label: None, activation: None }
    }
}

impl Model for Classify {
    const NAME: &str = "classify";
    const INPUT: Operand = Operand::TEXT;

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(DataType::Struct(fields("label", "score")))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Repository::origin_of(&self.model))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let repository = Repository::open(&self.model, Some(setup.progress))?;
        let config = Config::read(&repository, ENCODERS)?;
        let classes = Classes::read(&repository, &config, TEXT_HEAD)?;
        let classes = classes.with(self.label.as_deref(), self.activation)?;
        let vocabulary = Vocabulary::load(&repository)?;
        let max_tokens = vocabulary.max_tokens.min(config.context());
        let tokenizer = vocabulary.truncating(max_tokens)?;
        let checkpoint = Checkpoint::fetch(&repository, setup.dtype.unwrap_or_default())?;
        let network = Network::new(
            checkpoint,
            Task::ClassifyText,
            config.text_tower(),
            Some(classes.count()),
        );
        Ok(pipeline(tokenizer, network.reading(classes.reader(fields("label", "score"))), each))
    }
}
