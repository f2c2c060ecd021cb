use std::num::NonZeroU32;
use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_assets::{Repository, Vocabulary};
use dj_sql_core::{Inference, Model, Operand, OperatorError, Origin, Setup};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::network::{Matrix, Network};
use crate::pipeline::{each, list_of, pipeline};
use crate::script::{MODEL, required};

/// A module does not say how long a text it takes, and most take this.
const USUAL_TOKENS: usize = 512;

/// The numbers that your own TorchScript module gives for a text. It is called with a padded batch
/// of `input_ids` and its `attention_mask`, and must give a number or a row of them for each text.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Torchscript {
    /// A file that `torch.jit.save` wrote. It is a program, so use only one that you trust.
    model: Option<String>,
    /// The model whose tokenizer it needs: a name on the Hugging Face Hub, or a folder.
    tokenizer: Option<String>,
    /// The most tokens of a text that it gets, special ones included. Left out, it is 512, or the
    /// tokenizer's own limit if that is lower.
    max_length: Option<NonZeroU32>,
}

impl Torchscript {
    fn names(&self) -> Result<[&str; 2], OperatorError> {
        let tokenizer = ("tokenizer", "a folder or a Hugging Face model that has the tokenizer");
        Ok([required(&self.model, MODEL)?, required(&self.tokenizer, tokenizer)?])
    }
}

impl Model for Torchscript {
    const NAME: &str = "torchscript";
    const INPUT: Operand = Operand::TEXT;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.names().map(drop)
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(list_of(DataType::Float32))
    }

    fn origin(&self) -> Option<Origin> {
        self.tokenizer.as_deref().map(Repository::origin_of)
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let [file, tokenizer] = self.names()?;
        let network = Network::script(file, Task::ClassifyText, setup)?;
        let vocabulary = Vocabulary::load(&Repository::open(tokenizer, Some(setup.progress))?)?;
        let usual = vocabulary.max_tokens.min(USUAL_TOKENS);
        let tokenizer = vocabulary.truncating(self.max_length.map_or(usual, |it| it.get() as _))?;
        Ok(pipeline(tokenizer, network.reading(Matrix::into_lists), each))
    }
}
