use dj_sql_core::{Arrangement, Arranger, Draw, Kind, OperatorError, Rule};
use schemars::JsonSchema;
use serde::Deserialize;

/// The name of the table function.
pub const MIX: &str = "mix";
/// The column that it reads by default.
pub const SOURCE: &str = "__dj__source__";

/// Draws a random sample from each source of a table in turn, as a recipe with weights does. A
/// source that has too few rows is repeated.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mix {
    /// The column that numbers the sources, from 0.
    field_key: String,
    /// How many rows to draw from each source.
    rows: Option<Vec<u64>>,
    /// In place of that, how many to draw for each row that the source has.
    weights: Option<Vec<f64>>,
}

impl Default for Mix {
    fn default() -> Self {
        Self { field_key: SOURCE.to_owned(), rows: None, weights: None }
    }
}

impl Arranger for Mix {
    const NAME: &str = MIX;
    const KIND: Kind = Kind::Function;

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        let draws = match (self.rows, self.weights) {
            (Some(rows), None) => rows.into_iter().map(Draw::Rows).collect(),
            (None, Some(weights)) if weights.iter().all(|weight| *weight >= 0.0) => {
                weights.into_iter().map(Draw::Weight).collect()
            }
            (None, Some(_)) => return Err(OperatorError::new("a weight cannot be negative")),
            _ => return Err(OperatorError::new("it takes either `rows` or `weights`")),
        };
        Ok(Arrangement { fields: vec![self.field_key], rule: Rule::Mix(draws) })
    }
}
