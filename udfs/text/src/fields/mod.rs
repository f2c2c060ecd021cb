//! Filters that read a row's fields, which they get as JSON.

mod condition;
pub mod general;
pub mod object;
pub mod specified;
pub mod specified_numeric;
pub mod suffix;

use dj_sql_core::{Document, OperatorError};
use serde_json::Value;

fn read(document: &Document<'_>) -> Result<Value, OperatorError> {
    serde_json::from_str(document.text())
        .map_err(|error| OperatorError::new(format!("cannot read the field's value: {error}")))
}
