//! The rule of a filter that has several scores for a row.

use std::ops::RangeInclusive;

use dj_sql_core::Bounds;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The arguments of most such filters that decide only what is kept.
pub(crate) const SCORE_BOUNDS: &[&str] = &["min_score", "max_score", "any_or_all"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AnyOrAll {
    Any,
    All,
}

impl AnyOrAll {
    pub fn within(self, range: RangeInclusive<f64>) -> Option<Bounds> {
        Some(Bounds::from(range).needing_all(self == Self::All))
    }
}
