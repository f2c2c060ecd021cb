use dj_sql_core::{Analyzer, Document, Effect, Ends, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::object::Object;

/// Keeps rows whose field has one of the given values. Of a list, every element must.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SpecifiedField {
    /// In a recipe, the field to read. A dot leads into an object.
    #[serde(rename = "field_key")]
    _field_key: String,
    /// The values that are kept. With none, every row is. 1, 1.0 and true are equal.
    target_value: Vec<Value>,
}

impl Analyzer for SpecifiedField {
    const NAME: &str = "specified_field_filter";
    const EFFECT: Effect = Effect::FieldFilter;
    const BOUNDS: &[&str] = &["target_value"];
    const INPUT: Operand = Operand::FIELD;

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        super::read(document)
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        let is_target = |value: &Value| {
            let value = Object::from(value);
            self.target_value.iter().any(|target| Object::from(target) == value)
        };
        let values = result.as_array().map_or(std::slice::from_ref(result), Vec::as_slice);
        self.target_value.is_empty() || values.iter().all(is_target) != ends.is_reversed()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::analyze;

    #[test]
    fn every_element_must_be_a_target() {
        let kept = ["\"a\"", "1.0", "true", "null", "[]", "[1, \"a\"]"];
        let dropped = ["\"1\"", "[1, 2]", "{}", "[[1]]"];
        for value in kept.into_iter().chain(dropped) {
            for reversed in [false, true] {
                let arguments = json!({"target_value": ["a", 1, null], "reversed_range": reversed});
                let expected = (value.parse().unwrap(), kept.contains(&value) != reversed);
                assert_eq!(analyze::<SpecifiedField>(arguments, value), expected);
            }
        }
    }

    #[test]
    fn keeps_every_row_without_targets() {
        assert!(analyze::<SpecifiedField>(json!({}), "3").1);
        assert!(analyze::<SpecifiedField>(json!({"reversed_range": true}), "3").1);
    }
}
