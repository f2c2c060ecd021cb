use dj_sql_core::{Arrangement, Arranger, OperatorError, Quota, Rule};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{on_field, share};

/// Keeps the rows between two places in the ascending order of a field, and gives them largest
/// first. Values are compared as numbers, and a list by its mean. Null is the smallest.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Range {
    /// The field. Dots lead into objects.
    field_key: String,
    /// The share of the rows that lies below the range.
    lower_percentile: Option<f64>,
    /// The share of the rows that lies below its end.
    upper_percentile: Option<f64>,
    /// The fewest rows that lie below the range.
    lower_rank: Option<u64>,
    /// The most rows that lie below its end.
    upper_rank: Option<u64>,
}

impl Arranger for Range {
    const NAME: &str = "range_specified_field_selector";

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        let ratio = share("lower_percentile", self.lower_percentile)?;
        let lower = Quota { ratio, count: self.lower_rank };
        let ratio = share("upper_percentile", self.upper_percentile)?;
        let upper = Quota { ratio, count: self.upper_rank };
        let is_bounded = [lower, upper] != [Quota::default(); 2];
        Ok(on_field(self.field_key, is_bounded.then_some(Rule::Range { lower, upper })))
    }
}
