//! Filters that read a row's fields, which they get as JSON.

mod condition;
pub mod object;

use dj_sql_core::{Document, OperatorError};
use serde_json::Value;

dj_sql_core::operators! {
    pub mod general => analyzer GeneralField;
    pub mod specified => analyzer SpecifiedField;
    pub mod specified_numeric => analyzer SpecifiedNumericField;
    pub mod suffix => analyzer Suffix;
}

fn read(document: &Document<'_>) -> Result<Value, OperatorError> {
    serde_json::from_str(document.text())
        .map_err(|error| OperatorError::new(format!("cannot read the field's value: {error}")))
}
