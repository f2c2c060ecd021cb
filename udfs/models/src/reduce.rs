//! How the scores of several images or frames become one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reduce {
    #[default]
    Avg,
    Max,
    Min,
}

impl Reduce {
    pub fn of(self, scores: &[f64]) -> f64 {
        let each = scores.iter().copied();
        match self {
            Self::Avg => each.sum::<f64>() / scores.len() as f64,
            Self::Max => each.fold(f64::NAN, f64::max),
            Self::Min => each.fold(f64::NAN, f64::min),
        }
    }
}
