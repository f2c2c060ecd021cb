//! A user's Python file, as an asset, so that a resumed job notices when it has changed.

use std::path::PathBuf;

use dj_sql_core::{Asset, OperatorError, Progress};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The path of a file, or of a package's folder.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Source(pub String);

impl Source {
    pub fn require(&self) -> Result<(), OperatorError> {
        let unreadable = |error| OperatorError::new(format!("cannot read {}: {error}", self.0));
        std::fs::metadata(&self.0).map(drop).map_err(unreadable)
    }
}

impl Asset for Source {
    fn name(&self) -> String {
        self.0.clone()
    }

    fn address(&self) -> Option<String> {
        None
    }

    fn path(&self) -> PathBuf {
        std::path::absolute(&self.0).unwrap_or_else(|_| self.0.clone().into())
    }

    fn is_present(&self) -> bool {
        self.require().is_ok()
    }

    fn fetch(&self, _: &dyn Progress) -> Result<(), OperatorError> {
        self.require()
    }

    fn load(&self, _: &dyn Progress) -> Result<(), OperatorError> {
        self.require()
    }
}
