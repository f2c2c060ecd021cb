use dj_sql_core::OperatorError;

use crate::dialogue::{Continuation, Reader};
use crate::likelihood::Measure;

pub struct Perplexity;

impl Measure for Perplexity {
    const NAME: &str = "llm_perplexity_filter";
    const STAT: &str = "llm_perplexity";
    const HELP: &str = "Keeps texts whose perplexity under a language model is in range. The \
                        query, or the messages before the last, are read but not scored.";

    fn items(reader: &Reader, messages: &[&str]) -> Result<Vec<Continuation>, OperatorError> {
        Ok(Vec::from_iter(reader.continuation(messages)?))
    }

    fn score(losses: &[f64]) -> f64 {
        losses[0].exp()
    }
}
