//! Runs an operator on one row as a recipe would, against a server with scripted replies.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_schema::{DataType, Field};
use dj_sql_core::{
    Access, AnalyzeKernel, Definition, Document, Effect, Fields, Kernel, Media, OperatorError,
    STATS, Situation,
};
use dj_sql_llm::testing::{Answer, Server};
use serde_json::{Value, json};

pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn definition(name: &str) -> Definition {
    dj_sql_prompts::operators().into_iter().find(|it| it.name == name).expect(name)
}

pub fn kernel(name: &str, arguments: &Value) -> Result<Arc<dyn AnalyzeKernel>, OperatorError> {
    match definition(name).instantiate(arguments.as_object().unwrap())?.kernel {
        Kernel::Analyze(kernel) => Ok(kernel),
        _ => panic!("{name} is not an analyzer"),
    }
}

pub struct Step {
    pub server: Server,
    pub access: Access,
    effect: Effect,
    kernel: Arc<dyn AnalyzeKernel>,
}

impl Step {
    pub fn new(name: &str, arguments: Value, replies: &[&str]) -> Self {
        Self::answering(name, arguments, replies.iter().map(Answer::text).collect())
    }

    pub fn answering(name: &str, mut arguments: Value, answers: VecDeque<Answer>) -> Self {
        let answers = Mutex::new(answers);
        let server = Server::start(move |_| {
            let next = answers.lock().unwrap().pop_front();
            next.unwrap_or_else(|| Answer::error(401, "the script has no more replies"))
        });
        arguments["model_params"] = json!({"base_url": server.url(), "api_key": "dummy"});
        if let Some(file) = arguments["seed_file"].as_str() {
            arguments["seed_file"] = json!(repository().join(file));
        }
        let (effect, kernel) =
            (definition(name).effect.unwrap(), kernel(name, &arguments).unwrap());
        Self { server, access: Access::default(), effect, kernel }
    }

    /// The bodies of the requests so far.
    pub fn sent(&self) -> Vec<Value> {
        self.server.requests().into_iter().map(|seen| seen.body).collect()
    }

    pub fn run(&self, row: &Value) -> Result<Vec<Value>, OperatorError> {
        self.run_at(1, row)
    }

    /// The rows that come of the one at `place`.
    pub fn run_at(&self, place: u128, row: &Value) -> Result<Vec<Value>, OperatorError> {
        let Fields::Together(names) = self.kernel.fields() else { panic!("it reads one field") };
        let input =
            names.iter().map(|name| (name, row[name].clone())).collect::<Value>().to_string();
        let mut images = ListBuilder::new(StringBuilder::new());
        images.append_option(row["images"].as_array().map(|it| it.iter().map(Value::as_str)));
        let (column, folder, access) = (images.finish(), repository(), &self.access);
        let media = Media { column: &column, row: 0, folder: Some(&folder), access };
        let situation = Situation { access, folder: Some(&folder), row: place };
        let result = self.kernel.run(&Document::of_media(&media, &input).situated(&situation))?;
        let output = Field::new("result", self.kernel.output_type(), true);
        assert!(fits(&result, &output), "{result} is not a {}", output.data_type());
        Ok(match self.effect {
            Effect::Edit => vec![self.edited(row, &result)],
            Effect::Edits => {
                result.as_array().unwrap().iter().map(|it| self.edited(row, it)).collect()
            }
            _ if !self.kernel.keeps(&result) => Vec::new(),
            _ => {
                let mut row = row.clone();
                for (key, value) in result.as_object().unwrap() {
                    row[STATS][key] = value.clone();
                }
                vec![row]
            }
        })
    }

    fn edited(&self, row: &Value, edit: &Value) -> Value {
        let mut row = row.clone();
        for written in self.kernel.writes() {
            let name = written.field.name();
            match (written.within, &edit[name]) {
                _ if written.field.data_type().is_null() => {
                    row.as_object_mut().unwrap().shift_remove(name);
                }
                (_, Value::Null) => {}
                (Some(column), value) => row[column][name] = value.clone(),
                (None, value) => row[name] = value.clone(),
            }
        }
        row
    }
}

fn fits(value: &Value, field: &Field) -> bool {
    match (value, field.data_type()) {
        _ if field.extension_type_name() == Some("arrow.json") => true,
        (Value::Null, _) | (Value::String(_), DataType::Utf8View) => true,
        (Value::Bool(_), DataType::Boolean) => true,
        (Value::Number(number), DataType::Int64) => number.is_i64(),
        (Value::Number(number), DataType::Float64) => number.is_f64(),
        (Value::Array(items), DataType::List(item)) => items.iter().all(|it| fits(it, item)),
        (Value::Object(members), DataType::Struct(fields)) => members
            .iter()
            .all(|(name, it)| fields.find(name).is_some_and(|(_, field)| fits(it, field))),
        _ => false,
    }
}
