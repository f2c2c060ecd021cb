use dj_sql_core::{Analyzer, Document, Effect, Ends, Fields, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::strings::Strings;

const FIELD: &str = "__dj__suffix__";

/// Keeps rows that come from a file with one of the given suffixes.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Suffix {
    /// The suffixes that are kept, each with its dot: `.txt`. With none, every row is.
    suffixes: Option<Strings>,
}

impl Default for Suffix {
    fn default() -> Self {
        Self { suffixes: Some(Strings::Several(Vec::new())) }
    }
}

impl Analyzer for Suffix {
    const NAME: &str = "suffix_filter";
    const EFFECT: Effect = Effect::FieldFilter;
    const BOUNDS: &[&str] = &["suffixes"];
    const INPUT: Operand = Operand { key: None, ..Operand::FIELD };

    fn fields(&self) -> Fields {
        Fields::Together(vec![FIELD.to_owned()])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        Ok(match super::read(document)? {
            Value::Object(mut fields) => fields.swap_remove(FIELD).unwrap_or_default(),
            suffix => suffix,
        })
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        let suffixes = self.suffixes.as_ref().map_or(&[][..], Strings::as_slice);
        suffixes.is_empty() || suffixes.iter().any(|suffix| result == suffix) != ends.is_reversed()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::analyze;

    #[test]
    fn reads_the_field_or_a_bare_string() {
        for value in [r#"{"__dj__suffix__": ".py"}"#, r#"".py""#] {
            let run = |arguments| analyze::<Suffix>(arguments, value);
            assert_eq!(run(json!({"suffixes": [".md", ".py"]})), (json!(".py"), true));
            assert!(!run(json!({"suffixes": ["py", ".PY"]})).1);
            assert!(!run(json!({"suffixes": ".py", "reversed_range": true})).1);
            assert!(run(json!({"suffixes": null, "reversed_range": true})).1);
        }
    }
}
