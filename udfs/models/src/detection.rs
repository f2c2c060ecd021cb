//! The mappers that label a query. They differ only in their defaults.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::Vocabulary;
use dj_sql_core::{Inference, Model, Operand, OperatorError, Origin, Setup, Values};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::classes::{Classes, TEXT_HEAD, fields};
use crate::config::{Config, ENCODERS};
use crate::network::Network;
use crate::params::Params;
use crate::pipeline::{each, pipeline};

/// What a [`Detection`] tells of a query.
pub(crate) trait Subject: Send + Sync + 'static {
    const NAME: &str;
    const HELP: &str;
    const MODEL: &str;
    /// The score's key is this and `_score`.
    const LABEL_KEY: &str;
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, bound = "S: Subject")]
#[schemars(description = S::HELP, bound = "S: Subject", rename = "Detection")]
pub(crate) struct Detection<S> {
    /// A BERT, RoBERTa, XLM-R or DistilBERT classifier: its name on the Hugging Face Hub, or a
    /// folder.
    hf_model: String,
    /// Must be null: a query cannot be translated first.
    zh_to_en_hf_model: Option<String>,
    /// The classifier's `revision` and `torch_dtype`.
    model_params: Values,
    /// Has no effect, since nothing is translated.
    #[serde(rename = "zh_to_en_model_params")]
    _zh_to_en_model_params: Values,
    /// The name of the field for the top label.
    label_key: String,
    /// The name of the field for its score.
    score_key: String,
    #[serde(skip)]
    subject: PhantomData<S>,
}

impl<S: Subject> Default for Detection<S> {
    fn default() -> Self {
        Self {
            hf_model: S::MODEL.to_owned(),
            zh_to_en_hf_model: Some("Helsinki-NLP/opus-mt-zh-en".to_owned()),
            model_params: Values::new(),
            _zh_to_en_model_params: Values::new(),
            label_key: S::LABEL_KEY.to_owned(),
            score_key: format!("{}_score", S::LABEL_KEY),
            subject: PhantomData,
        }
    }
}

impl<S: Subject> Model for Detection<S> {
    const NAME: &str = S::NAME;
    const INPUT: Operand = Operand { name: "query", key: Some("query_key"), ..Operand::TEXT };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        if let Some(translator) = &self.zh_to_en_hf_model {
            return Err(OperatorError::new(format!(
                "argument `zh_to_en_hf_model`: translating with `{translator}` is not supported. \
                 Set it to null to classify each query as it is written."
            )));
        }
        if self.label_key == self.score_key {
            return Err(OperatorError::new("`label_key` and `score_key` must differ"));
        }
        Params::parse(Some(&self.model_params)).map(drop)
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(DataType::Struct(fields(&self.label_key, &self.score_key)))
    }

    fn origin(&self) -> Option<Origin> {
        Some(Params::origin(Some(&self.model_params), &self.hf_model))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let params = Params::parse(Some(&self.model_params))?;
        let repository = params.open(&self.hf_model, setup)?;
        let config = Config::read(&repository, ENCODERS)?;
        let classes = Classes::read(&repository, &config, TEXT_HEAD)?;
        // Data-Juicer takes all that the network can, whatever the tokenizer's own limit.
        let tokenizer = Vocabulary::load(&repository)?.truncating(config.context())?;
        let checkpoint = params.checkpoint(&repository, &config, setup)?;
        let network = Network::new(
            checkpoint,
            Task::ClassifyText,
            config.text_tower(),
            Some(classes.count()),
        );
        let reader = classes.reader(fields(&self.label_key, &self.score_key));
        Ok(pipeline(tokenizer, network.reading(reader), each))
    }
}
