//! The statistic of a filter with several rules: which of them failed.

use arrow_schema::{DataType, Field};
use dj_sql_core::{Ends, Grounds};
use serde_json::{Value, json};

/// The key of such a statistic. Its value is null for a row that passes.
pub struct Reason(pub &'static str);

impl Reason {
    /// The type of the filter's result.
    pub fn output_type(self) -> DataType {
        DataType::Struct(vec![Field::new(self.0, DataType::Utf8View, true)].into())
    }

    /// The filter's result.
    pub fn result(self, failed: Option<&str>) -> Value {
        json!({ self.0: failed })
    }

    /// Whether a row with this result is kept.
    pub fn keeps(self, result: &Value, ends: Ends) -> bool {
        result[self.0].is_null() != ends.is_reversed()
    }

    /// The rule that a row with this result has failed.
    pub fn grounds(self, result: &Value) -> Grounds {
        Grounds { value: None, rule: result[self.0].as_str().map(str::to_owned) }
    }
}

/// The rule that `text` fails. Checks that the filter keeps it only if there is none.
#[cfg(test)]
pub fn failed<T: dj_sql_core::Analyzer>(arguments: Value, text: &str) -> Option<String> {
    let dj_sql_core::Effect::Filter { stats: [key], .. } = T::EFFECT else { unreachable!() };
    let (result, is_kept) = crate::testing::analyze::<T>(arguments, text);
    let reason = result.get(key).unwrap().as_str().map(str::to_owned);
    assert_eq!(is_kept, reason.is_none());
    reason
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reversed_range_keeps_the_rows_that_fail() {
        let reversed = serde_json::from_value(json!({"reversed_range": true})).unwrap();
        for failed in [None, Some("empty")] {
            let result = Reason("why").result(failed);
            assert_eq!(Reason("why").keeps(&result, Ends::default()), failed.is_none());
            assert_eq!(Reason("why").keeps(&result, reversed), failed.is_some());
        }
    }
}
