//! The filters that score a dialogue by how well a language model predicts its last message.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, Float64Array};
use arrow_schema::DataType;
use dj_sql_assets::Vocabulary;
use dj_sql_core::{
    Bounds, Inference, Input, Model, Operand, OperatorError, Origin, Rows, Setup, Values,
};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Config, DECODERS};
use crate::dialogue::{Continuation, Reader, messages};
use crate::network::Network;
use crate::params::Params;
use crate::pipeline::{Feed, pipeline};

/// The worker holds the logits of this many tokens at a time, three times over, in float32.
const LOGIT_ROWS: u64 = 256;

/// How a [`Likelihood`] comes to its score.
pub(crate) trait Measure: Send + Sync + 'static {
    const NAME: &str;
    const STAT: &str;
    const HELP: &str;

    /// What to find the loss of. With none, the score is NaN.
    fn items(reader: &Reader, messages: &[&str]) -> Result<Vec<Continuation>, OperatorError>;

    /// From the loss of each item, of which there is at least one.
    fn score(losses: &[f64]) -> f64;
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, bound = "")]
#[schemars(description = M::HELP, bound = "M: Measure", rename = "Likelihood")]
pub(crate) struct Likelihood<M> {
    /// A Llama or Qwen2 language model: its name on the Hugging Face Hub, or a folder.
    hf_model: String,
    /// The model's `revision` and `torch_dtype`, and `max_length`: how many tokens to read, from
    /// the end.
    model_params: Option<Values>,
    /// The lowest score that is kept.
    min_score: f64,
    /// The highest score that is kept.
    max_score: f64,
    /// In a recipe, builds the query from a row's fields, as in `{instruction} {input}`.
    #[serde(rename = "query_template")]
    _query_template: Option<String>,
    /// In a recipe, builds the response from a row's fields. Without it, that is the text.
    #[serde(rename = "response_template")]
    _response_template: Option<String>,
    #[serde(skip)]
    measure: PhantomData<M>,
}

impl<M> Default for Likelihood<M> {
    fn default() -> Self {
        Self {
            hf_model: "Qwen/Qwen2.5-0.5B".to_owned(),
            model_params: None,
            min_score: 1.0,
            max_score: 100.0,
            _query_template: None,
            _response_template: None,
            measure: PhantomData,
        }
    }
}

impl<M: Measure> Model for Likelihood<M> {
    const NAME: &str = M::NAME;
    const INPUT: Operand =
        Operand { kind: Input::Dialogue, template: Some("response_template"), ..Operand::TEXT };
    const SECOND: Option<Operand> = Some(Operand {
        name: "query",
        is_optional: true,
        key: None,
        template: Some("query_template"),
        ..Operand::TEXT
    });
    const STAT: Option<&str> = Some(M::STAT);
    const BOUNDS: &[&str] = &["min_score", "max_score"];

    fn prepare(&mut self) -> Result<(), OperatorError> {
        Params::parse(self.model_params.as_ref()).map(drop)
    }

    fn bounds(&self) -> Option<Bounds> {
        Some((self.min_score..=self.max_score).into())
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(DataType::Float64)
    }

    fn origin(&self) -> Option<Origin> {
        Some(Params::origin(self.model_params.as_ref(), &self.hf_model))
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let params = Params::parse(self.model_params.as_ref())?;
        let repository = params.open(&self.hf_model, setup)?;
        let config = Config::read(&repository, DECODERS)?;
        config.require_head(&repository, "ForCausalLM")?;
        let vocabulary = Vocabulary::load(&repository)?;
        let max_tokens = params.max_length.unwrap_or(vocabulary.max_tokens).min(config.context());
        let reader = Reader::new(vocabulary, max_tokens)?;

        let checkpoint = params.checkpoint(&repository, &config, setup)?;
        let mut network = Network::new(checkpoint, Task::TextLoss, config.text_tower(), Some(1));
        let logits = u64::from(config.vocab_size.unwrap_or(151_936));
        network.footprint.per_batch += LOGIT_ROWS * logits * 3 * 4;
        let dialogues = Dialogues { reader, measure: self.measure };
        Ok(pipeline(dialogues, network.scoring(|loss| loss[0].into()), scores::<M>))
    }
}

struct Dialogues<M> {
    reader: Reader,
    measure: PhantomData<M>,
}

impl<M: Measure> Feed for Dialogues<M> {
    type Item = Continuation;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Continuation>, OperatorError> {
        M::items(&self.reader, &messages(rows, row)?)
    }

    fn specimen(&self) -> Continuation {
        Continuation::specimen()
    }
}

fn scores<M: Measure>(losses: ArrayRef, counts: &[usize]) -> ArrayRef {
    let mut losses = &losses.as_primitive::<Float64Type>().values()[..];
    let scores = counts.iter().map(|count| match losses.split_off(..*count) {
        None | Some([]) => f64::NAN,
        Some(own) => M::score(own),
    });
    Arc::new(Float64Array::from_iter_values(scores))
}
