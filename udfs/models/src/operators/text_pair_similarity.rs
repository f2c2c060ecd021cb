use std::sync::Arc;

use dj_sql_assets::Tokenizer;
use dj_sql_core::{AnyOrAll, Bounds, Inference, Operand, OperatorError, Rows, Setup};
use dj_sql_wire::Length;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clip::{DEFAULT_CLIP, Towers, cosines};
use crate::network::Matrix;
use crate::pipeline::{Feed, pipeline};
use crate::scored::ScoreFilter;
use crate::texts::{Tokens, first_text, second_text};

/// Keeps rows whose two texts are alike, by the cosine of their CLIP features. A row with an empty
/// text is kept, and a long text is cut to the model's length.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct TextPairSimilarity {
    /// A CLIP model: its name on the Hugging Face Hub, or a folder.
    hf_clip: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    /// The lowest score that is in range.
    min_score: f64,
    /// The highest score that is in range.
    max_score: f64,
    /// In a recipe, the field that holds the second text.
    #[serde(rename = "text_key_second")]
    _text_key_second: Option<String>,
    /// `any` or `all`, which are the same for a row's one score.
    any_or_all: AnyOrAll,
}

impl Default for TextPairSimilarity {
    fn default() -> Self {
        Self {
            hf_clip: DEFAULT_CLIP.to_owned(),
            _trust_remote_code: false,
            min_score: 0.1,
            max_score: 1.0,
            _text_key_second: None,
            any_or_all: AnyOrAll::Any,
        }
    }
}

impl ScoreFilter for TextPairSimilarity {
    const NAME: &str = "text_pair_similarity_filter";
    const INPUT: Operand = Operand::TEXT;
    const SECOND: Option<Operand> =
        Some(Operand { name: "text_second", key: Some("text_key_second"), ..Operand::TEXT });
    const STAT: &str = "text_pair_similarity";

    fn bounds(&self) -> Option<Bounds> {
        self.any_or_all.within(self.min_score..=self.max_score)
    }

    fn model(&self) -> &str {
        &self.hf_clip
    }

    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let towers = Towers::open(&self.hf_clip, &["clip", "clip_text_model"], setup)?;
        let (tokenizer, network) = towers.texts(Length::Raw)?;
        Ok(pipeline(Pairs(tokenizer), network.reading(Matrix::into_vectors), cosines))
    }
}

struct Pairs(Tokenizer);

impl Feed for Pairs {
    type Item = Tokens;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Tokens>, OperatorError> {
        match [first_text(rows, row), second_text(rows, row)] {
            ["", _] | [_, ""] => Ok(Vec::new()),
            pair => pair.into_iter().map(|text| Tokens::of(text, &self.0)).collect(),
        }
    }

    fn specimen(&self) -> Tokens {
        Tokens::specimen()
    }
}
