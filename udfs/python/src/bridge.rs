use std::sync::Arc;

use arrow::datatypes::DataType;
use dj_sql_core::{
    Accelerator, Asset, Definition, Inference, Kind, OperatorError, Script, Setup, Values,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalogue::find;
use crate::inference::Task;
use crate::naming::intern;
use crate::source::Source;

/// Data-Juicer's batch size for models, which most bridged operators are.
const BATCH_ROWS: usize = 10;

/// Runs a mapper, filter or aggregator in the Data-Juicer that the user's Python has installed.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bridge {
    /// The operator's name.
    op: String,
    /// Its arguments, as an object or as JSON text.
    arguments: Value,
    /// Python files or packages that register more operators.
    custom_operator_paths: Paths,
    /// The recipe's field names, special tokens and `work_dir`, as an object or as JSON text.
    config: Value,
    // The engine accepts these three beside any filter's own arguments.
    /// For a filter, whether a value equal to the minimum is kept.
    min_closed_interval: Option<bool>,
    /// For a filter, whether a value equal to the maximum is kept.
    max_closed_interval: Option<bool>,
    /// For a filter, whether to keep what lies outside the range.
    reversed_range: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
enum Paths {
    One(Source),
    Many(Vec<Source>),
}

impl Default for Paths {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl Script for Bridge {
    const NAME: &str = "data_juicer";
    const GIVES_ROWS: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.config = object("config", self.config.take())?.into();
        let mut arguments = object("arguments", self.arguments.take())?;
        let ends = [
            ("min_closed_interval", self.min_closed_interval),
            ("max_closed_interval", self.max_closed_interval),
            ("reversed_range", self.reversed_range),
        ];
        arguments.extend(ends.iter().filter_map(|&(name, it)| Some((name.into(), it?.into()))));
        self.arguments = arguments.into();

        let op = &self.op;
        let refusal = match find(op).map(|entry| entry.obstacle) {
            _ if op.is_empty() => "argument `op`: name one of Data-Juicer's operators".to_owned(),
            Some(Some(obstacle)) => format!("`{op}` cannot run through the bridge: {obstacle}"),
            _ => return Ok(()),
        };
        Err(OperatorError::new(refusal))
    }

    fn output_type(&self) -> DataType {
        DataType::Utf8View
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        match &self.custom_operator_paths {
            Paths::One(path) => vec![path],
            Paths::Many(paths) => paths.iter().map(|path| path as &dyn Asset).collect(),
        }
    }

    fn load(&self, _: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        let needs_gpu = find(&self.op).is_some_and(|entry| entry.needs_gpu);
        Task { needs_gpu, batch_rows: BATCH_ROWS, ..Task::new(self)? }.load()
    }
}

fn object(name: &str, value: Value) -> Result<Values, OperatorError> {
    let object = match value {
        Value::Null => Ok(Values::new()),
        Value::String(text) => serde_json::from_str(&text),
        value => serde_json::from_value(value),
    };
    object.map_err(|why| OperatorError::new(format!("argument `{name}` is no object: {why}")))
}

pub fn definition() -> Definition {
    let mut definition = Definition::script::<Bridge>();
    definition.variant = Some(variant);
    definition
}

fn variant(values: &Values) -> Option<Definition> {
    let op = values.get("op")?.as_str().filter(|op| !op.is_empty())?;
    let (entry, mut definition) = (find(op), Definition::script::<Bridge>());
    definition.name = entry.map_or_else(|| intern(op), |entry| entry.name);
    // Without starting Python, only its name says what a custom operator is.
    definition.kind = match entry.map(|entry| entry.kind).or(op.rsplit('_').next()) {
        Some("filter") => Kind::Filter,
        Some("aggregator") => Kind::Aggregator,
        _ => Kind::Mapper,
    };
    if entry.is_some_and(|entry| entry.accelerator == "cuda") {
        definition.accelerator = Accelerator::Cuda;
    }
    definition.notice = Some("it runs in Data-Juicer, in the Python that is installed here");
    Some(definition)
}
