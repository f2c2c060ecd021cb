use dj_sql_core::{Arrangement, Arranger, OperatorError, Quota, Rule};
use schemars::JsonSchema;
use serde::Deserialize;

use super::share;

/// Keeps a random sample, in random order. It is the same on every run, and the same as
/// Data-Juicer's. If there are too few rows, they are repeated.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Random {
    /// The share of the rows to keep.
    select_ratio: Option<f64>,
    /// How many to keep. With a share, the smaller counts.
    select_num: Option<u64>,
}

impl Arranger for Random {
    const NAME: &str = "random_selector";

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        let (ratio, count) = (share("select_ratio", self.select_ratio)?, self.select_num);
        // Beside a count, Data-Juicer takes a ratio of 0 for none.
        let quota = Quota { ratio: ratio.filter(|ratio| *ratio > 0.0 || count.is_none()), count };
        let rule = if quota == Quota::default() { Rule::All } else { Rule::Sample(quota) };
        Ok(Arrangement { fields: Vec::new(), rule })
    }
}
