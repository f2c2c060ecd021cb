//! What the operators that run KenLM or fastText share.

use dj_sql_core::{Asset, OperatorError};
use dj_sql_lm::fasttext::Model;

/// The error for damage that a model shows only once a row leads to it.
pub fn unusable(file: &dyn Asset, error: &dj_sql_lm::Error) -> OperatorError {
    OperatorError::new(format!("cannot use {}: {error}. Replace it.", file.path().display()))
}

/// The best label, or else the given one, and its score. `file` is where `model` came from.
pub fn classify<'a>(
    file: &dyn Asset,
    model: &'a Model,
    text: &str,
    label: Option<usize>,
) -> Result<(&'a str, f64), OperatorError> {
    let prediction = model.predict(text, label).map_err(|error| unusable(file, &error))?;
    let prediction = prediction.ok_or_else(|| {
        OperatorError::new(format!("the model `{}` has no label for this text", file.name()))
    })?;
    Ok((&model.labels()[prediction.label], prediction.score.into()))
}
