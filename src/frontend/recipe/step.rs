//! One entry of a recipe's `process`.

use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use dj_sql_core::{Accelerator, Effect, Input, Kernel, Kind, Method, Operand, Reach, Values};
use serde_json::Value;

use super::keys::{Keys, is_unset};
use super::source::{MESSAGES, Source};
use super::{as_boolean, as_number, foreign};
use crate::frontend::edit::{COLUMNS, declared};
use crate::operators::{BRIDGE, Call, Registry, Tuning};

/// Arguments that Data-Juicer gives every operator, and that change nothing here.
#[rustfmt::skip]
const WITHOUT_EFFECT: &[&str] = &[
    "adaptive_batching", "audio_key", "auto_op_parallelism", "batch_mode", "cpu_required",
    "history_key", "image_key", "instruction_key", "num_cpus",
    "prompt_key", "query_key", "ray_execution_mode", "response_key", "runtime_env", "system_key",
    "text_key", "turbo", "video_key", "work_dir",
];

pub struct Step {
    pub call: Call,
    /// One for each input, but for an optional one that is left out.
    pub sources: Vec<Source>,
    /// Where a filter writes all rows that reach it.
    pub stats_path: Option<String>,
    /// A column that numbers the rows which reach it, unless they have it.
    pub index_key: Option<String>,
    /// The column that may have the bytes of its images.
    pub bytes_key: String,
    /// The fields that Python makes, and that are to have columns, each with the name of its type.
    pub columns: Values,
}

/// Takes the text called `name` out of `arguments`.
fn take(arguments: &mut Values, name: &str) -> Result<Option<String>, String> {
    match arguments.shift_remove(name).filter(|value| !is_unset(value)) {
        Some(Value::String(text)) => Ok(Some(text)),
        Some(value) => Err(format!("argument `{name}`: expected a name, found {value}")),
        None => Ok(None),
    }
}

/// Takes the arguments that say where `operand` comes from out of `arguments`.
fn source(operand: Operand, arguments: &mut Values, keys: &Keys) -> Result<Option<Source>, String> {
    let mut take = |name: Option<&'static str>| {
        name.map_or(Ok(None), |name| take(arguments, name).map(|it| it.map(|text| (name, text))))
    };
    let source = match (take(operand.template)?, take(operand.key)?, operand.key) {
        (Some((name, text)), ..) => Source::template(operand, name, &text)
            .map_err(|error| format!("argument `{name}`: {error}"))?,
        (_, Some((name, column)), _) => Source::column(operand, name, &column),
        (.., Some(name @ "text_key")) => Source::column(operand, name, &keys.text_keys[0]),
        (.., Some(name @ "image_key")) => Source::column(operand, name, &keys.media_keys[0]),
        (.., Some(name @ "video_key")) => Source::column(operand, name, &keys.media_keys[1]),
        (.., Some(name @ "audio_key")) => Source::column(operand, name, &keys.media_keys[2]),
        (.., Some("roi_key")) => return Ok(None),
        (.., Some(name @ ("query_key" | "url_key"))) => {
            Source::column(operand, name, name.trim_end_matches("_key"))
        }
        (.., Some(name)) => return Err(format!("argument `{name}` is missing: it names a column")),
        (.., None) => return Ok(None),
    };
    if let Some(name) = operand.examples
        && let Some(Value::Array(rows)) = arguments.get_mut(name)
    {
        for row in rows {
            *row = source.fill(row).map_err(|error| format!("argument `{name}`: {error}"))?.into();
        }
    }
    Ok(Some(source))
}

impl Step {
    /// Adds to `ignored` the arguments that are accepted and do nothing.
    pub fn new(
        name: &str,
        mut arguments: Values,
        keys: &Keys,
        registry: &Registry,
        ignored: &mut Vec<String>,
    ) -> Result<Self> {
        let Some(function) =
            registry.function(name).filter(|function| function.definition.name == name)
        else {
            let arguments = foreign::bridged(name, arguments, keys, registry)?;
            return Self::new(BRIDGE, arguments, keys, registry, ignored);
        };
        let function = &function.for_arguments(&arguments);
        let definition = &function.definition;
        if definition.kind == Kind::Function {
            return Err(function.error("it is a SQL function, and cannot be a step"));
        }
        let has_argument = |name: &str| definition.arguments.iter().any(|own| own.name == name);
        // A filter of videos can read the frames that an earlier step has extracted.
        if (definition.kind, definition.input.kind) == (Kind::Filter, Input::Videos)
            && let Some(frames) = arguments.shift_remove("frame_field").filter(|it| !is_unset(it))
        {
            arguments.insert("video_key".to_owned(), frames);
        }
        let considers_text = definition.hash_function.is_some()
            && arguments.get("consider_text").is_some_and(|it| as_boolean(it.clone()) == true);
        let operands = definition.operands().filter(|_| !definition.is_arranger);
        let operands = operands.chain(considers_text.then_some(&Operand::TEXT));
        let sources = operands.map(|operand| source(*operand, &mut arguments, keys));
        let sources: Result<Vec<_>, _> = sources.filter_map(Result::transpose).collect();
        let sources = sources.map_err(|error| function.error(error))?;
        let index_key = take(&mut arguments, "index_key").map_err(|error| function.error(error))?;
        let gives_rows = definition.effect == Some(Effect::Rows);
        let columns = match gives_rows.then(|| arguments.shift_remove(COLUMNS)).flatten() {
            Some(Value::Object(columns)) => declared(&columns).map(|_| columns),
            Some(other) => {
                Err(format!("argument `{COLUMNS}`: expected names with types, found {other}"))
            }
            None => Ok(Values::new()),
        };
        let columns = columns.map_err(|error| function.error(error))?;
        let stats_path = match definition.kind {
            Kind::Filter => {
                take(&mut arguments, "stats_export_path").map_err(|it| function.error(it))?
            }
            _ => None,
        };
        if keys.text_keys[0] != "text" && has_argument("text_key") {
            arguments.entry("text_key").or_insert(keys.text_keys[0].as_str().into());
        }
        if keys.media_keys[0] != "images"
            && has_argument("image_key")
            && definition.second.is_none()
            && function.edits()
        {
            arguments.entry("image_key").or_insert(keys.media_keys[0].as_str().into());
        }
        for (key, mark) in keys.marks.iter().filter(|(key, _)| has_argument(key)) {
            arguments.entry(key).or_insert(mark.clone());
        }
        let bytes_key = take(&mut arguments, "image_bytes_key").map_err(|it| function.error(it))?;
        let bytes_key = bytes_key.unwrap_or_else(|| keys.image_bytes_key.clone());
        let is_on_cpu =
            definition.accelerator == Accelerator::Cpu && definition.reach != Reach::Python;
        let (own, mut values) =
            ([&definition.arguments[..], &definition.common_arguments()].concat(), Values::new());
        for (name, value) in arguments {
            match (own.iter().find(|own| own.name == name), value) {
                (Some(own), value) if own.type_name == "boolean" => {
                    _ = values.insert(name, as_boolean(value))
                }
                (Some(own), value)
                    if ["integer", "number"].iter().any(|it| own.type_name.starts_with(it)) =>
                {
                    values.insert(name, as_number(value));
                }
                (None, _) if is_on_cpu && Tuning::of_devices(&name) == Some("num_gpus") => {
                    ignored.push(name)
                }
                (None, _) if WITHOUT_EFFECT.contains(&name.as_str()) => ignored.push(name),
                (_, value) => _ = values.insert(name, value),
            }
        }
        if keys.load_jsonl_lenient && !keys.skip_op_error {
            values.entry("skip_op_error").or_insert(Value::Bool(false));
        }
        Ok(Self {
            call: function.call(values)?,
            sources,
            stats_path,
            index_key,
            bytes_key,
            columns,
        })
    }

    /// The mapper that goes with a filter which also rewrites the texts that it keeps.
    pub fn sequel(&self, registry: &Registry) -> Result<Option<Self>> {
        let Some(Effect::Filter { then: Some(name), .. }) = self.call.function.definition.effect
        else {
            return Ok(None);
        };
        let step = |call| Self {
            call,
            sources: self.sources.clone(),
            stats_path: None,
            index_key: None,
            bytes_key: self.bytes_key.clone(),
            columns: Values::new(),
        };
        registry
            .function(name)
            .map(|mapper| mapper.call(self.call.measuring_values()).map(step))
            .transpose()
    }

    pub fn is_suffix_filter(&self) -> bool {
        self.call.operator() == "suffix_filter"
    }

    /// Whether it is a table function that gives other texts than it takes.
    pub fn changes_text(&self) -> bool {
        let method = self.call.signer.as_ref().map(|signer| signer.method());
        self.call.function.splits() || matches!(method, Some(Method::Lines { .. }))
    }

    /// The column that it puts frames or clips in, beside the videos.
    pub fn made_column(&self) -> Option<&str> {
        ["frame_key", "frame_field", "save_field"]
            .iter()
            .find_map(|name| self.call.argument(name)?.as_str())
    }

    /// Whether it may write the field called `name`, beside those of [`Self::made_column`].
    pub fn may_write(&self, name: &str) -> bool {
        let column = name.split('.').next().unwrap_or(name);
        let writes = self.call.writes();
        self.runs_python() || writes.iter().any(|it| it.within.unwrap_or(it.field.name()) == column)
    }

    pub fn runs_python(&self) -> bool {
        self.call.function.definition.effect == Some(Effect::Rows)
    }

    /// Whether a field that it has not heard of would be lost, or left as it should not be.
    pub fn needs_all_columns(&self) -> bool {
        let definition = &self.call.function.definition;
        definition.kind == Kind::Grouper
            || definition.effect == Some(Effect::Rewrite)
            || self.call.function.edits()
            || self.stats_path.as_ref().is_some_and(|path| !path.ends_with(".jsonl"))
    }

    /// Its sources in a data set with these columns.
    pub fn sources_in(&self, schema: &Schema) -> Vec<Source> {
        let operand = self.call.function.definition.input;
        if operand.kind == Input::Dialogue && schema.index_of(MESSAGES).is_ok() {
            return vec![Source::column(operand, MESSAGES, MESSAGES)];
        }
        self.sources.clone()
    }

    /// The type of what a model or an analyzer gives. For a step, that takes no download.
    pub fn value_type(&self) -> Option<DataType> {
        match &self.call.kernel {
            Kernel::Device(kernel) => kernel.output_type().ok(),
            Kernel::Analyze(kernel) => Some(kernel.output_type()),
            _ => None,
        }
    }
}
