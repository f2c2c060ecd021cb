//! The arguments that MinHash and SimHash share.

use std::num::NonZeroUsize;

use dj_sql_assets::SentencePiece;
use dj_sql_core::OperatorError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Ignored, Shingler, Splitter};
use crate::pattern::Substitution;
use crate::signing::parameters;
use crate::signing::unspaced::Unspaced;

/// Each byte is hashed once for every window that it is in.
const MAX_WINDOW: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Tokenization {
    Space,
    Punctuation,
    Character,
    SentencePiece,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ShortTexts {
    Distinct,
    Merge,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shingling {
    /// What a token is: `space` splits at spaces and `punctuation` at punctuation marks.
    /// `character` suits scripts without spaces, such as Chinese. MinHash also has `sentencepiece`,
    /// for the pieces of `tokenizer_model`.
    tokenization: Tokenization,
    /// Compare the texts in lower case.
    lowercase: bool,
    /// A regular expression whose matches are left out, after the change to lower case.
    ignore_pattern: Option<String>,
    /// What becomes of texts with fewer tokens than the window. With `distinct` each is one
    /// shingle. With `merge` they are all duplicates of each other, as in Data-Juicer.
    short_texts: ShortTexts,
}

impl Default for Shingling {
    fn default() -> Self {
        Self {
            tokenization: Tokenization::Space,
            lowercase: true,
            ignore_pattern: None,
            short_texts: ShortTexts::Distinct,
        }
    }
}

impl Shingling {
    /// Checks the arguments. `algorithm` names what is done with the shingles, and `model` is the
    /// one for `sentencepiece`.
    pub fn shingler(
        self,
        algorithm: &str,
        window_size: NonZeroUsize,
        model: Option<&str>,
    ) -> Result<Shingler, OperatorError> {
        let splitter = match self.tokenization {
            Tokenization::Space => Splitter::Space,
            Tokenization::Punctuation => Splitter::Punctuation,
            Tokenization::Character => Splitter::Character,
            Tokenization::SentencePiece => {
                Splitter::Pieces(SentencePiece::named(model.ok_or_else(|| {
                    OperatorError::new(
                        "argument `tokenization`: `sentencepiece` needs a `tokenizer_model`, which \
                         only the MinHash deduplicators take",
                    )
                })?))
            }
        };
        let window = window_size.get();
        if window > MAX_WINDOW {
            return Err(OperatorError::new(format!(
                "argument `window_size`: expected at most {MAX_WINDOW}, found {window}"
            )));
        }
        let pattern = self.ignore_pattern.as_deref().filter(|pattern| !pattern.is_empty());
        let ignored = match pattern {
            None => Ignored::Nothing,
            Some(r"\p{P}") => Ignored::Punctuation,
            Some(pattern) => Ignored::Matches(Substitution::removal("ignore_pattern", pattern)?),
        };
        let Self { lowercase, short_texts, .. } = self;
        let parameters = parameters([
            ("algorithm", algorithm.into()),
            ("tokenization", json!(self.tokenization)),
            ("window_size", window.into()),
            ("lowercase", lowercase.into()),
            ("ignore_pattern", pattern.into()),
            ("short_texts", json!(short_texts)),
        ]);
        let unspaced = Unspaced::default();
        Ok(Shingler { splitter, window, lowercase, ignored, short_texts, parameters, unspaced })
    }
}
