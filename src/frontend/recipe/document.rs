//! A recipe's YAML, and the command line's changes to it.

use std::fs;
use std::path::Path;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_core::{Values, did_you_mean};
use serde_json::Value;

use super::keys;
use crate::operators::Registry;

/// `--KEY VALUE` or `--OPERATOR.ARGUMENT VALUE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    pub key: String,
    pub value: String,
}

pub struct Document {
    pub(super) keys: Values,
    /// Each step's operator and arguments.
    pub(super) steps: Vec<(String, Values)>,
}

fn yaml(text: &str) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        // So that `repl: n` and `lang: no` stay text.
        strict_booleans: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let failed = |error: &dyn std::fmt::Display| {
            plan_datafusion_err!("cannot read the recipe {}: {error}", path.display())
        };
        let text = fs::read_to_string(path).map_err(|error| failed(&error))?;
        let Value::Object(mut keys) = yaml(&text).map_err(|error| failed(&error))? else {
            return Err(failed(&"expected keys such as dataset_path, export_path and process"));
        };
        let steps = steps(keys.shift_remove("process").unwrap_or_default())?;
        Ok(Self { keys, steps })
    }

    /// What the variables `DJ_PROCESS_<KEY>` say of the keys that it leaves out.
    pub fn environment(&self) -> Vec<Override> {
        let open = keys::names().filter(|key| *key != "process" && !self.keys.contains_key(*key));
        let read = |key: &str| {
            let value = std::env::var(format!("DJ_PROCESS_{}", key.to_uppercase())).ok()?;
            Some(Override { key: key.to_owned(), value })
        };
        open.filter_map(read).collect()
    }

    /// Applies the overrides, each of which changes only what it names, and checks that every
    /// key is one of Data-Juicer's.
    pub fn with_overrides(mut self, overrides: &[Override], registry: &Registry) -> Result<Self> {
        for Override { key, value } in overrides {
            let text = || Value::from(value.as_str());
            let parsed = || yaml(value).unwrap_or_else(|_| text());
            match key.split_once('.').filter(|_| !keys::is_known(key)) {
                None if key == "process" => self.steps = steps(parsed())?,
                None if let Some(member) = key.strip_prefix("dataset.") => {
                    let mut dataset = self
                        .keys
                        .get("dataset")
                        .and_then(Value::as_object)
                        .cloned()
                        .unwrap_or_default();
                    dataset.insert(member.to_owned(), parsed());
                    self.keys.insert("dataset".to_owned(), dataset.into());
                }
                None => {
                    _ = self.keys.insert(
                        key.clone(),
                        if keys::is_text(key, value) { text() } else { parsed() },
                    )
                }
                Some((operator, argument)) => {
                    let value = if takes_text(registry, operator, argument, value) {
                        text()
                    } else {
                        parsed()
                    };
                    self.set_argument(operator, argument, &value)?;
                }
            }
        }
        match self.keys.keys().find(|key| !keys::is_known(key)) {
            Some(unknown) => {
                plan_err!("unknown recipe key `{unknown}`.{}", did_you_mean(unknown, keys::names()))
            }
            None => Ok(self),
        }
    }

    fn set_argument(&mut self, operator: &str, argument: &str, value: &Value) -> Result<()> {
        if self.steps.iter().all(|(name, _)| name != operator) {
            let advice = did_you_mean(operator, self.steps.iter().map(|(name, _)| name.as_str()));
            return plan_err!(
                "--{operator}.{argument}: the recipe has no step `{operator}`.{advice}"
            );
        }
        for (_, arguments) in self.steps.iter_mut().filter(|(name, _)| name == operator) {
            arguments.insert(argument.to_owned(), value.clone());
        }
        Ok(())
    }
}

/// Whether the argument takes `value` as it is typed, so that `--OP.repl 123` is text.
fn takes_text(registry: &Registry, operator: &str, argument: &str, value: &str) -> bool {
    let arguments =
        registry.function(operator).map_or(&[][..], |function| &function.definition.arguments);
    let type_name =
        arguments.iter().find(|own| own.name == argument).map(|own| own.type_name.as_str());
    argument.ends_with("_key")
        || type_name == Some("string")
        || (type_name == Some("string or null") && value != "null")
}

fn steps(process: Value) -> Result<Vec<(String, Values)>> {
    let entries = match process {
        Value::Null => Vec::new(),
        Value::Array(entries) => entries,
        _ => {
            return plan_err!(
                "`process` must be a list of steps, each like `- text_length_filter:`"
            );
        }
    };
    let step = |(index, entry): (usize, Value)| {
        let mut members = match entry {
            Value::String(name) => return Ok((name, Values::new())),
            Value::Object(members) => members.into_iter(),
            _ => Values::new().into_iter(),
        };
        match (members.next(), members.next()) {
            (Some((name, Value::Null)), None) => Ok((name, Values::new())),
            (Some((name, Value::Object(arguments))), None) => Ok((name, arguments)),
            _ => plan_err!(
                "step {}: expected one operator, with its arguments indented below it",
                index + 1
            ),
        }
    };
    entries.into_iter().enumerate().map(step).collect()
}
