use dj_sql_core::OperatorError;

use crate::dialogue::{Continuation, Reader};
use crate::likelihood::Measure;

pub struct Difficulty;

impl Measure for Difficulty {
    const NAME: &str = "instruction_following_difficulty_filter";
    const STAT: &str = "ifd_score";
    const HELP: &str = "Keeps rows by a language model's loss on the response after the query, \
                        over its loss on the response alone. A query that helps gives less than \
                        1, which the default range drops.";

    fn items(reader: &Reader, messages: &[&str]) -> Result<Vec<Continuation>, OperatorError> {
        let response = &messages[messages.len().saturating_sub(1)..];
        Ok(match (reader.continuation(messages)?, reader.continuation(response)?) {
            // In two batches they could differ in the last digit, and 1 is the default bound.
            (Some(guided), Some(alone)) if guided == alone => vec![alone],
            (Some(guided), Some(alone)) => vec![guided, alone],
            _ => Vec::new(),
        })
    }

    fn score(losses: &[f64]) -> f64 {
        losses[0] / losses[losses.len() - 1]
    }
}
