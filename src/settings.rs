//! The `dj.*` options of `SET`.

use std::any::Any;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{Result, plan_datafusion_err, plan_err};

use crate::size;

const SKIP_OP_ERROR: &str = "skip_op_error";
const SCHEMA_SAMPLE: &str = "schema_sample";

#[derive(Debug, Clone)]
pub struct Settings {
    /// Whether a bad row is set aside. If not, it fails the job.
    pub skip_op_error: bool,
    /// How much JSONL a query that writes no file reads to find the columns. 0 is all of it.
    pub schema_sample: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { skip_op_error: true, schema_sample: 256 << 20 }
    }
}

impl Settings {
    pub fn of(options: &ConfigOptions) -> Self {
        options.extensions.get::<Self>().cloned().unwrap_or_default()
    }
}

impl ConfigExtension for Settings {
    const PREFIX: &'static str = "dj";
}

// Not `extensions_options!`, whose entries lack the prefix, so that `SHOW` cannot find them.
impl ExtensionOptions for Settings {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let invalid = |error| plan_datafusion_err!("dj.{key}: {error}");
        match key {
            SKIP_OP_ERROR => {
                let parsed = value.to_lowercase().parse();
                self.skip_op_error = parsed
                    .map_err(|_| invalid(format!("expected true or false, found `{value}`")))?;
            }
            SCHEMA_SAMPLE => self.schema_sample = size::parse(value, 1).map_err(invalid)?,
            _ => {
                return plan_err!(
                    "unknown setting `dj.{key}`. There are dj.{SKIP_OP_ERROR} and dj.{SCHEMA_SAMPLE}."
                );
            }
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |key, value: String, description| ConfigEntry {
            key: format!("dj.{key}"),
            value: Some(value),
            description,
        };
        vec![
            entry(SKIP_OP_ERROR, self.skip_op_error.to_string(), "Set a bad row aside, or fail."),
            entry(SCHEMA_SAMPLE, self.schema_sample.to_string(), "Bytes read to find columns."),
        ]
    }
}
