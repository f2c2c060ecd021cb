//! An argument that is one string or a list of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A string, or a list of strings.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "it must be a string, or a list of strings")]
pub enum Strings {
    One(String),
    Several(Vec<String>),
}

impl Strings {
    /// All of them.
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(string) => std::slice::from_ref(string),
            Self::Several(strings) => strings,
        }
    }
}

impl From<&str> for Strings {
    fn from(string: &str) -> Self {
        Self::One(string.to_owned())
    }
}
