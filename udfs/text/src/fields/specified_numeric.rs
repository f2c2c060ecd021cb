use std::ops::RangeInclusive;

use dj_sql_core::{Analyzer, Document, Effect, Ends, Grounds, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::object::{Object, python_float};

/// Keeps rows whose field is a number in range, or a string that spells one.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct SpecifiedNumericField {
    /// In a recipe, the field to read. A dot leads into an object.
    #[serde(rename = "field_key")]
    _field_key: String,
    /// The smallest value that is kept.
    min_value: f64,
    /// The largest value that is kept.
    max_value: f64,
}

impl Default for SpecifiedNumericField {
    fn default() -> Self {
        Self { _field_key: String::new(), min_value: -i64::MAX as f64, max_value: i64::MAX as f64 }
    }
}

impl Analyzer for SpecifiedNumericField {
    const NAME: &str = "specified_numeric_field_filter";
    const EFFECT: Effect = Effect::FieldFilter;
    const BOUNDS: &[&str] = &["min_value", "max_value"];
    const INPUT: Operand = Operand::FIELD;

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let value = super::read(document)?;
        let object = Object::from(&value);
        // An empty one is merely dropped, as in Data-Juicer.
        if matches!(object, Object::List(_) | Object::Dict(_)) && object.is_true() {
            let kind = object.kind();
            return Err(OperatorError::new(format!("the field holds {kind}, not a number")));
        }
        Ok(value)
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        let number = self.grounds(result).value;
        number.zip(self.range()).is_some_and(|(number, range)| ends.of(range).keeps(number))
    }

    fn range(&self) -> Option<RangeInclusive<f64>> {
        Some(self.min_value..=self.max_value)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        let value = match result {
            Value::Bool(truth) => Some(f64::from(*truth)),
            Value::String(text) => python_float(text),
            _ => result.as_f64(),
        };
        Grounds { value, rule: None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::analyze;

    fn keeps(value: &str, reversed: bool) -> bool {
        let arguments = json!({"min_value": 0, "max_value": 10, "reversed_range": reversed});
        analyze::<SpecifiedNumericField>(arguments, value).1
    }

    #[test]
    fn keeps_numbers_in_range_and_zero_is_one() {
        for value in ["0", "0.0", "false", "true", "10", "\" 1_0 \""] {
            assert!(keeps(value, false), "{value}");
        }
        for value in ["-0.5", "11", "\"inf\"", "\"nan\""] {
            assert!(!keeps(value, false) && keeps(value, true), "{value}");
        }
    }

    #[test]
    fn drops_what_is_no_number_in_either_direction() {
        for value in ["null", "\"\"", "\"n/a\"", "[]", "{}"] {
            assert!(!keeps(value, false) && !keeps(value, true), "{value}");
        }
    }

    #[test]
    fn rejects_a_list() {
        let error = SpecifiedNumericField::default().analyze(&Document::new("[1]")).unwrap_err();
        assert_eq!(error.to_string(), "the field holds a list, not a number");
    }
}
