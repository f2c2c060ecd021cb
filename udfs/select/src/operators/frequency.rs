use std::num::NonZeroU64;

use dj_sql_core::{Arrangement, Arranger, OperatorError, Rule};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{on_field, top};

/// Keeps the rows with the commonest or rarest values of a field, one value after another.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Frequency {
    /// The field. Dots lead into objects.
    field_key: String,
    /// The share of the distinct values to keep.
    top_ratio: Option<f64>,
    /// The most distinct values to keep.
    topk: Option<NonZeroU64>,
    /// Take the commonest values, and not the rarest.
    reverse: bool,
}

impl Default for Frequency {
    fn default() -> Self {
        Self { field_key: String::new(), top_ratio: None, topk: None, reverse: true }
    }
}

impl Arranger for Frequency {
    const NAME: &str = "frequency_specified_field_selector";

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        let (quota, descending) = (top(self.top_ratio, self.topk.map(u64::from))?, self.reverse);
        Ok(on_field(self.field_key, quota.map(|quota| Rule::Frequent { quota, descending })))
    }
}
