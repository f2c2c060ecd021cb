use dj_sql_core::{Arrangement, Arranger, OperatorError, Rule};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::on_field;

/// Keeps the rows whose field has one of the given values.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tags {
    /// The field. Dots lead into objects.
    field_key: String,
    /// The values.
    target_tags: Option<Vec<Value>>,
}

impl Arranger for Tags {
    const NAME: &str = "tags_specified_field_selector";

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        if self.target_tags.is_none() && !self.field_key.is_empty() {
            return Err(OperatorError::new("argument `target_tags` is missing"));
        }
        Ok(on_field(self.field_key, self.target_tags.map(Rule::Tagged)))
    }
}
