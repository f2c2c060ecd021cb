//! Applies an operator to a row, as the engine does in a recipe.

use std::path::Path;
use std::sync::{Arc, mpsc};

use arrow_schema::{DataType, Field};
use dj_sql_core::{
    Access, AnalyzeKernel, Document, Fields, Kernel, OperatorError, Situation, Values,
};
use serde_json::Value;

pub struct Step(Arc<dyn AnalyzeKernel>);

impl Step {
    pub fn try_new(name: &str, arguments: &Value) -> Result<Self, OperatorError> {
        let definition = dj_sql_records::operators().into_iter().find(|it| it.name == name);
        match definition.unwrap().instantiate(arguments.as_object().unwrap())?.kernel {
            Kernel::Analyze(kernel) => Ok(Self(kernel)),
            _ => panic!("{name} is not an analyzer"),
        }
    }

    pub fn new(name: &str, arguments: &Value) -> Self {
        Self::try_new(name, arguments).unwrap()
    }

    /// The result for an input as SQL gives it. It has the declared type.
    pub fn call(
        &self,
        input: &str,
        folder: &Path,
        access: &Access,
    ) -> Result<Value, OperatorError> {
        let situation = Situation { access, folder: Some(folder), row: 0 };
        let result = self.0.run(&Document::new(input).situated(&situation))?;
        assert!(fits(&result, &Field::new("", self.0.output_type(), true)), "{result}");
        Ok(result)
    }

    /// The rows that one of a data set in `folder` becomes.
    pub fn apply(&self, row: &Value, folder: &Path) -> Result<Vec<Value>, OperatorError> {
        let Fields::Together(names) = self.0.fields() else { panic!("it names no fields") };
        let given = names.into_iter().filter_map(|it| Some((it.clone(), row.get(it)?.clone())));
        let input = Value::Object(given.collect()).to_string();
        let edits = match self.call(&input, folder, &Access::default())? {
            Value::Array(edits) => edits,
            edit => vec![edit],
        };
        Ok(edits.iter().map(|edit| self.edited(row.clone(), edit)).collect())
    }

    fn edited(&self, mut row: Value, edit: &Value) -> Value {
        for written in self.0.writes() {
            let name = written.field.name();
            match written.within {
                _ if edit[name].is_null() => {}
                Some(column) => row[column][name] = edit[name].clone(),
                None => row[name] = edit[name].clone(),
            }
        }
        row
    }
}

fn fits(value: &Value, field: &Field) -> bool {
    match (field.data_type(), value) {
        _ if value.is_null() || field.extension_type_name() == Some("arrow.json") => true,
        (DataType::Utf8View, Value::String(_)) | (DataType::Boolean, Value::Bool(_)) => true,
        (DataType::Int64, _) => value.is_i64(),
        (DataType::Float64, _) => value.is_f64(),
        (DataType::List(item), Value::Array(items)) => items.iter().all(|it| fits(it, item)),
        (DataType::Struct(fields), Value::Object(members)) => members
            .iter()
            .all(|(key, member)| fields.find(key).is_some_and(|(_, it)| fits(member, it))),
        _ => false,
    }
}

/// For comparing: without null members, and with every number a float.
pub fn comparable(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(comparable).collect(),
        Value::Object(members) => {
            let given = members.iter().filter(|(_, member)| !member.is_null());
            given.map(|(key, it)| (key.clone(), comparable(it))).collect::<Values>().into()
        }
        _ => value.clone(),
    }
}

/// The result, or the error's words, of one call.
pub fn call(name: &str, arguments: Value, input: Value) -> Result<Value, String> {
    let step = Step::try_new(name, &arguments).map_err(|why| why.to_string())?;
    step.call(&input.to_string(), Path::new(""), &Access::default()).map_err(|why| why.to_string())
}

/// Rules whose notices can be read.
pub fn listening() -> (Access, mpsc::Receiver<String>) {
    let (sender, notices) = mpsc::channel();
    let mut access = Access::default();
    access.host.notice = Box::new(move |notice| sender.send(notice.to_owned()).unwrap());
    (access, notices)
}
