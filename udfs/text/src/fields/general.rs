use dj_sql_core::{Analyzer, Document, Effect, Ends, Fields, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::condition::Condition;
use super::object::Object;

/// Keeps rows whose fields meet a condition.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GeneralField {
    /// A Python expression of fields, constants, comparisons, `in`, `and`, `or` and `not`, such as
    /// `10 < num <= 30 and meta.lang in ['en', 'de']`. Every comparison with null is false, even
    /// `== None` and `is None`, except `not in`, which is true.
    filter_condition: String,
    #[serde(skip)]
    condition: Option<Condition>,
}

impl Analyzer for GeneralField {
    const NAME: &str = "general_field_filter";
    const EFFECT: Effect = Effect::FieldFilter;
    const INPUT: Operand = Operand { key: None, ..Operand::FIELD };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        if !self.filter_condition.trim().is_empty() {
            let refuse =
                |cause| OperatorError::new(format!("argument `filter_condition`: {cause}"));
            self.condition = Some(Condition::parse(&self.filter_condition).map_err(refuse)?);
        }
        Ok(())
    }

    fn fields(&self) -> Fields {
        Fields::Together(self.condition.as_ref().map_or_else(Vec::new, Condition::fields))
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let Some(condition) = &self.condition else { return Ok(true.into()) };
        let row = super::read(document)?;
        if !row.is_object() && !row.is_null() {
            let kind = Object::from(&row).kind();
            return Err(OperatorError::new(format!(
                "the value is {kind}; pass a struct of the fields that the condition names"
            )));
        }
        let reject = |cause| OperatorError::new(format!("the condition {cause}"));
        Ok(condition.holds(&row).map_err(reject)?.into())
    }

    // Data-Juicer ignores `reversed_range` here.
    fn keeps(&self, result: &Value, _: Ends) -> bool {
        Object::from(result).is_true()
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{analyze, refusal};

    #[test]
    fn reads_dotted_keys_and_nested_objects_alike() {
        let arguments = json!({"filter_condition": "meta.origin.year > 2020"});
        let run = |row| analyze::<GeneralField>(arguments.clone(), row);
        assert_eq!(run(r#"{"meta.origin.year": 2021}"#), (json!(true), true));
        assert_eq!(run(r#"{"meta": {"origin": {"year": 2021}}}"#), (json!(true), true));
        assert_eq!(run(r#"{"meta": {"origin": 2021}}"#), (json!(false), false));
        assert_eq!(run("null"), (json!(false), false));
    }

    #[test]
    fn keeps_every_row_without_a_condition() {
        assert!(analyze::<GeneralField>(json!({}), "{}").1);
    }

    #[test]
    fn a_refusal_names_the_argument() {
        let message =
            refusal(Definition::analyzer::<GeneralField>(), json!({"filter_condition": "a = 1"}));
        assert!(message.starts_with("argument `filter_condition`: unexpected `=`"), "{message}");
    }
}
