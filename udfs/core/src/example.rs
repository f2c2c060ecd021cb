//! The texts that an operator compares each row with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::OperatorError;

/// An item of the argument that [`Operand::examples`](crate::Operand::examples) names.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an example must be a string, or a struct with a `text`")]
pub enum Example {
    /// A string.
    Text(String),
    /// A struct.
    Row {
        /// Its only member that is read.
        text: String,
    },
}

impl Example {
    /// Its text, in either form.
    pub fn text(&self) -> &str {
        let (Self::Text(text) | Self::Row { text }) = self;
        text
    }

    /// Fails unless the argument `name` has at least one of them.
    pub fn require(name: &str, examples: Option<&[Self]>) -> Result<(), OperatorError> {
        match examples {
            Some([_, ..]) => Ok(()),
            _ => Err(OperatorError::new(format!(
                "argument `{name}`: give at least one example to compare with"
            ))),
        }
    }
}
