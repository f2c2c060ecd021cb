//! One entry of a recipe's `process`.

use datafusion::common::{Result, plan_err};
use dj_sql_core::{Input, Kind, Values, did_you_mean};
use serde_json::Value;

use super::keys::{Keys, is_unset};
use super::{as_boolean, as_number};
use crate::operators::{Call, Registry};

/// Arguments that Data-Juicer gives every operator, and that change nothing here.
#[rustfmt::skip]
const WITHOUT_EFFECT: &[&str] = &[
    "adaptive_batching", "audio_key", "auto_op_parallelism", "batch_mode", "cpu_required",
    "gpu_required", "history_key", "image_key", "instruction_key", "num_cpus", "num_gpus",
    "prompt_key", "query_key", "ray_execution_mode", "response_key", "runtime_env", "system_key",
    "text_key", "turbo", "video_key", "work_dir",
];

const UNSUPPORTED: &[&str] = &["image_bytes_key", "index_key", "stats_export_path"];

pub struct Step {
    pub call: Call,
    /// The column that it reads.
    pub column: String,
}

fn key_name(input: Input) -> &'static str {
    match input {
        Input::Text => "text_key",
        Input::Images => "image_key",
    }
}

impl Step {
    /// Adds to `ignored` the arguments that are accepted and do nothing.
    pub fn new(
        name: &str,
        arguments: Values,
        keys: &Keys,
        registry: &Registry,
        ignored: &mut Vec<String>,
    ) -> Result<Self> {
        let Some(function) =
            registry.function(name).filter(|function| function.definition.name == name)
        else {
            let names = registry.definitions().iter().map(|definition| definition.name);
            let advice = did_you_mean(name, names);
            return plan_err!(
                "unknown operator `{name}`.{advice} `dj-sql ops` lists those that there are."
            );
        };
        let definition = &function.definition;
        if definition.kind == Kind::Function {
            return Err(function.error("it is a SQL function, and cannot be a step"));
        }
        let mut column = match definition.input {
            Input::Text => keys.text_keys[0].clone(),
            Input::Images => keys.image_key.clone(),
        };
        let (own, mut values) =
            ([&definition.arguments[..], &definition.common_arguments()].concat(), Values::new());
        for (name, value) in arguments {
            match (own.iter().find(|own| own.name == name), value) {
                (Some(own), value) if own.type_name == "boolean" => {
                    _ = values.insert(name, as_boolean(value))
                }
                (Some(own), value) if matches!(&*own.type_name, "integer" | "number") => {
                    values.insert(name, as_number(value, own.type_name == "integer"));
                }
                (None, Value::String(key)) if name == key_name(definition.input) => column = key,
                (None, value) if name == key_name(definition.input) => {
                    return Err(function.error(format!(
                        "argument `{name}`: expected a column's name, found {value}"
                    )));
                }
                (None, _) if WITHOUT_EFFECT.contains(&name.as_str()) => ignored.push(name),
                (None, value) if UNSUPPORTED.contains(&name.as_str()) => {
                    if !is_unset(&value) {
                        return Err(
                            function.error(format!("argument `{name}` is not supported yet"))
                        );
                    }
                }
                (_, value) => _ = values.insert(name, value),
            }
        }
        if keys.load_jsonl_lenient && !keys.skip_op_error {
            values.entry("skip_op_error").or_insert(Value::Bool(false));
        }
        Ok(Self { call: function.call(values)?, column })
    }

    /// The argument that names its column.
    pub fn key_name(&self) -> &'static str {
        key_name(self.call.function.definition.input)
    }
}
