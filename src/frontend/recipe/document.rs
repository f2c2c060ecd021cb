//! A recipe's YAML, and the command line's changes to it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use dj_sql_core::{Values, did_you_mean};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::keys;
use crate::limits::{RECIPE_NODES, RECIPE_SIZE};
use crate::operators::Registry;
use crate::size;

/// `--KEY VALUE` or `--OPERATOR.ARGUMENT VALUE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    pub key: String,
    pub value: String,
}

#[derive(Default)]
pub struct Document {
    pub(super) keys: Values,
    /// Each step's operator and arguments.
    pub(super) steps: Vec<(String, Values)>,
    /// A hash of the file that it was read from.
    pub(super) digest: u64,
}

fn yaml(text: &str) -> Result<Value, serde_saphyr::Error> {
    let nodes = RECIPE_NODES.get();
    let options = serde_saphyr::options! {
        // So that `repl: n` and `lang: no` stay text.
        strict_booleans: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: nodes,
            max_events: 4 * nodes,
            max_aliases: nodes,
            max_anchors: nodes,
            max_merge_keys: nodes,
            max_recorded_anchor_events: 4 * nodes,
            max_total_scalar_bytes: 16 * RECIPE_SIZE.get(),
            // One anchor for the arguments of many steps is what anchors are for.
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 4 * nodes },
    };
    serde_saphyr::from_str_with_options(text, options)
}

fn unreadable(path: &Path, error: &dyn Display) -> DataFusionError {
    let message = discreet(&error.to_string());
    plan_datafusion_err!("cannot read the recipe {}: {message}", path.display())
}

/// `message` up to where it would repeat a credential. In a malformed recipe, one can be anywhere.
pub fn discreet(message: &str) -> String {
    let ends = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"].map(|key| {
        let ends = message.match_indices(key).map(|(at, _)| at + key.len());
        ends.filter(|end| !message[*end..].starts_with(['`', ',']) && *end < message.len()).min()
    });
    ends.into_iter()
        .flatten()
        .min()
        .map_or_else(|| message.to_owned(), |end| format!("{} ...", &message[..end]))
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let failed = |error: &dyn Display| unreadable(path, error);
        let (mut text, most) = (String::new(), RECIPE_SIZE.get() as u64);
        let read = File::open(path).and_then(|file| file.take(most + 1).read_to_string(&mut text));
        if read.map_err(|error| failed(&error))? as u64 > most {
            return Err(failed(&format!(
                "it is over {}. {}",
                size::display(most),
                RECIPE_SIZE.advice()
            )));
        }
        Ok(Self { digest: xxh3_64(text.as_bytes()), ..Self::parse(&text, path)? })
    }

    /// `path` is only for messages.
    pub(super) fn parse(text: &str, path: &Path) -> Result<Self> {
        let failed = |error: &dyn Display| unreadable(path, error);
        let described = |error: serde_saphyr::Error| match error.to_string() {
            text if text.contains("budget") || text.contains("replay") => failed(&format!(
                "it is nested over 64 deep, or has over {} values once its aliases are filled in. {}",
                RECIPE_NODES.get(),
                RECIPE_NODES.advice()
            )),
            text => failed(&text),
        };
        let Value::Object(mut keys) = yaml(text).map_err(described)? else {
            return Err(failed(&"expected keys such as dataset_path, export_path and process"));
        };
        let steps = steps(keys.shift_remove("process").unwrap_or_default())?;
        Ok(Self { keys, steps, digest: 0 })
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
                None if let Some((head, member)) =
                    key.split_once('.').filter(|it| keys::NESTED.contains(&it.0)) =>
                {
                    let members = self.keys.get(head).and_then(Value::as_object);
                    let mut members = members.cloned().unwrap_or_default();
                    members.insert(
                        member.to_owned(),
                        if head == "dataset" { parsed() } else { text() },
                    );
                    self.keys.insert(head.to_owned(), members.into());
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
                plan_err!(
                    "unknown recipe key `{}`.{}",
                    discreet(unknown),
                    did_you_mean(unknown, keys::names())
                )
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

pub fn steps(process: Value) -> Result<Vec<(String, Values)>> {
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
