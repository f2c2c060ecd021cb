//! Data-Juicer's checks on the first rows of each source, which can stop a job before it starts.

use std::collections::BTreeMap;

use arrow::datatypes::Schema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Validator {
    #[serde(flatten)]
    check: Check,
    #[serde(default = "hundred")]
    pub sample_size: usize,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Check {
    RequiredFields {
        required_fields: Vec<String>,
        #[serde(default)]
        field_types: BTreeMap<String, Type>,
        #[serde(default)]
        allow_missing: f64,
    },
    SwiftMessages(Turns),
    DjConversation(Turns),
}

#[derive(Deserialize)]
struct Turns {
    min_turns: Option<usize>,
    #[serde(default = "hundred")]
    max_turns: usize,
}

fn hundred() -> usize {
    100
}

/// Python's names for types.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[serde(alias = "string", alias = "bytes")]
    Str,
    #[serde(alias = "integer")]
    Int,
    Float,
    #[serde(alias = "boolean")]
    Bool,
    #[serde(alias = "tuple", alias = "set")]
    List,
    Dict,
}

impl Type {
    fn holds(self, value: &Value) -> bool {
        match self {
            Self::Str => value.is_string(),
            Self::Int => value.is_i64() || value.is_u64() || value.is_boolean(),
            Self::Float => value.is_number(),
            Self::Bool => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Dict => value.is_object(),
        }
    }
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

impl Turns {
    fn check(&self, turns: usize) -> Result<(), String> {
        let (min, max) = (self.min_turns.unwrap_or(1), self.max_turns);
        ensure((min..=max).contains(&turns), || format!("it has {turns} turns, not {min} to {max}"))
    }

    fn check_messages(&self, row: &Value) -> Result<(), String> {
        let messages = row["messages"].as_array().ok_or("`messages` is not a list")?;
        self.check(messages.len())?;
        messages.iter().try_for_each(|message| {
            let role = &message["role"];
            let is_known = ["system", "user", "assistant"].iter().any(|known| role == known);
            ensure(is_known, || {
                format!("a message's role is {role}, not system, user or assistant")
            })?;
            ensure(!message["content"].is_null(), || "a message has no `content`".to_owned())
        })
    }

    fn check_conversation(&self, row: &Value) -> Result<(), String> {
        let system = (!row["system"].is_null()).then_some("system");
        for name in ["instruction", "query", "response"].into_iter().chain(system) {
            ensure(row[name].is_string(), || format!("`{name}` is not a text"))?;
        }
        if row["history"].is_null() {
            return Ok(());
        }
        let history = row["history"].as_array().ok_or("`history` is not a list")?;
        let is_pair = |turn: &Value| {
            matches!(turn.as_array().map(Vec::as_slice), Some([Value::String(_), Value::String(_)]))
        };
        ensure(history.iter().all(is_pair), || "a turn of `history` is not two texts".to_owned())?;
        self.check(history.len() + 1)
    }
}

impl Validator {
    /// Checks the first `rows` of a source that has these columns.
    pub fn check(&self, rows: &[Value], schema: &Schema) -> Result<(), String> {
        let rows = &rows[..rows.len().min(self.sample_size)];
        let each = |check: &dyn Fn(&Value) -> Result<(), String>| {
            (1..).zip(rows).try_for_each(|(number, row)| {
                check(row).map_err(|why| format!("row {number}: {why}"))
            })
        };
        let (names, types, allowed) = match &self.check {
            Check::SwiftMessages(turns) => return each(&|row| turns.check_messages(row)),
            Check::DjConversation(turns) => return each(&|row| turns.check_conversation(row)),
            Check::RequiredFields { required_fields, field_types, allow_missing } => {
                (required_fields, field_types, *allow_missing)
            }
        };
        for name in names {
            ensure(schema.index_of(name).is_ok(), || format!("there is no field `{name}`"))?;
            let (missing, all) =
                (rows.iter().filter(|row| row[name].is_null()).count(), rows.len());
            ensure(missing == 0 || missing as f64 / all as f64 <= allowed, || {
                format!(
                    "`{name}` is missing from {missing} of the first {all} rows, and `allow_missing` is {allowed}"
                )
            })?;
            let Some(expected) = types.get(name) else { continue };
            each(&|row| {
                ensure(row[name].is_null() || expected.holds(&row[name]), || {
                    format!(
                        "`{name}` is not of the type {}",
                        format!("{expected:?}").to_lowercase()
                    )
                })
            })?;
        }
        Ok(())
    }
}
