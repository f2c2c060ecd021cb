use std::sync::Arc;

use arrow::datatypes::DataType;
use dj_sql_core::{Accelerator, Definition, Inference, OperatorError, Script, Setup, Values};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::inference::Task;
use crate::naming::intern;

/// Calls a Python function with the members of a struct. `CREATE FUNCTION ... LANGUAGE PYTHON`
/// expands to this.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Function {
    /// Code that defines a function called `name`, or else the function's body.
    code: String,
    /// The function's name.
    name: String,
    /// The Arrow type of the result.
    returns: String,
    /// Whether it takes a list for each parameter, and returns a list.
    batched: bool,
    /// Whether it would rather run on a GPU.
    cuda: bool,
    #[serde(skip)]
    value_type: Option<DataType>,
}

impl Default for Function {
    fn default() -> Self {
        let (name, returns) = (Self::NAME.to_owned(), DataType::Utf8View.to_string());
        Self { code: String::new(), name, returns, batched: false, cuda: false, value_type: None }
    }
}

impl Script for Function {
    const NAME: &str = "python";
    const GIVES_ROWS: bool = false;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        if self.code.trim().is_empty() {
            return Err(OperatorError::new("argument `code`: it is empty"));
        }
        let unknown = |error| OperatorError::new(format!("argument `returns`: {error}"));
        self.value_type = Some(self.returns.parse().map_err(unknown)?);
        Ok(())
    }

    fn output_type(&self) -> DataType {
        self.value_type.clone().unwrap_or(DataType::Utf8View)
    }

    fn load(&self, _: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        Task::new(self)?.load()
    }
}

pub fn definition() -> Definition {
    let mut definition = Definition::script::<Function>();
    definition.variant = Some(variant);
    definition
}

fn variant(values: &Values) -> Option<Definition> {
    let mut definition = Definition::script::<Function>();
    if let Some(name) = values.get("name").and_then(Value::as_str) {
        definition.name = intern(name);
    }
    if values.get("cuda") == Some(&Value::Bool(true)) {
        definition.accelerator = Accelerator::Cuda;
    }
    Some(definition)
}
