use std::num::NonZeroU64;

use dj_sql_core::{Arrangement, Arranger, OperatorError, Rule};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{on_field, top};

/// Keeps the rows with the largest or smallest values of a field, in that order. A nested field is
/// compared as a number, and a list there by its mean. Null comes last.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Topk {
    /// The field. Dots lead into objects, as in `__dj__stats__.text_len`.
    field_key: String,
    /// The share of the rows to keep.
    top_ratio: Option<f64>,
    /// The most rows to keep.
    topk: Option<NonZeroU64>,
    /// Take the largest values, and not the smallest.
    reverse: bool,
}

impl Default for Topk {
    fn default() -> Self {
        Self { field_key: String::new(), top_ratio: None, topk: None, reverse: true }
    }
}

impl Arranger for Topk {
    const NAME: &str = "topk_specified_field_selector";

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        let (descending, as_numbers) = (self.reverse, self.field_key.contains('.'));
        let quota = top(self.top_ratio, self.topk.map(u64::from))?;
        Ok(on_field(self.field_key, quota.map(|quota| Rule::Top { quota, descending, as_numbers })))
    }
}
