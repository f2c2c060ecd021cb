//! Between a recorded case, which is a recipe's step and JSON rows, and an operator's arrays.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, ListArray, StringViewArray, StructArray};
use arrow_schema::{DataType, Field};
use dj_sql_core::{Input, Operand};
use serde::Deserialize;
use serde_json::Value;

use crate::harness::definition;

#[derive(Deserialize)]
pub struct Case {
    pub operator: String,
    pub arguments: Value,
    /// The key under which Data-Juicer put a filter's values.
    pub stat: Option<String>,
    pub rows: Vec<Value>,
    pub expected: Vec<Value>,
}

impl Case {
    /// The arguments that reach the operator.
    pub fn own_arguments(&self) -> Value {
        let mut arguments = self.arguments.as_object().unwrap().clone();
        for operand in definition(&self.operator).operands() {
            arguments.retain(|name, _| ![operand.key, operand.template].contains(&Some(name)));
            if let Some(examples) = operand.examples.and_then(|name| arguments.get_mut(name)) {
                let rows = examples.as_array().unwrap().iter();
                *examples = rows.map(|row| self.text(operand, row)).collect();
            }
        }
        arguments.into()
    }

    pub fn inputs(&self) -> (ArrayRef, Option<ArrayRef>) {
        let definition = definition(&self.operator);
        (self.column(&definition.input), definition.second.map(|second| self.column(&second)))
    }

    fn column(&self, operand: &Operand) -> ArrayRef {
        match operand.kind {
            Input::Images => Arc::new(self.lists("images", Value::as_str)),
            Input::Dialogue if self.rows[0].get("messages").is_some() => {
                let lists = self.lists("messages", |message| message["content"].as_str());
                let (_, offsets, contents, _) = lists.into_parts();
                let messages = StructArray::try_from(vec![("content", contents)]).unwrap();
                let field = Field::new_list_field(messages.data_type().clone(), true);
                Arc::new(ListArray::new(field.into(), offsets, Arc::new(messages), None))
            }
            _ => Arc::new(StringViewArray::from_iter(
                self.rows.iter().map(|it| self.text(operand, it)),
            )),
        }
    }

    fn lists(&self, key: &str, text: fn(&Value) -> Option<&str>) -> ListArray {
        let mut lists = ListBuilder::new(StringBuilder::new());
        for row in &self.rows {
            lists.append_value(row[key].as_array().unwrap().iter().map(text));
        }
        lists.finish()
    }

    fn text(&self, operand: &Operand, row: &Value) -> Option<String> {
        let argument = |name: Option<&str>| self.arguments.get(name?)?.as_str();
        let Some(template) = argument(operand.template) else {
            let key = operand.key.map(|_| argument(operand.key).unwrap_or(operand.name))?;
            return Some(row[key].as_str().unwrap().to_owned());
        };
        Some(row.as_object().unwrap().iter().fold(template.to_owned(), |text, (key, value)| {
            text.replace(&format!("{{{key}}}"), value.as_str().unwrap_or_default())
        }))
    }
}

/// As the recorders write it.
pub fn to_json(values: &dyn Array, row: usize) -> Value {
    let number = |value: f64| if value.is_nan() { "NaN".into() } else { value.into() };
    let list = |items: ArrayRef| (0..items.len()).map(|item| to_json(&items, item)).collect();
    match values.data_type() {
        DataType::Float32 => number(values.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => number(values.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => values.as_string::<i32>().value(row).into(),
        DataType::List(_) => list(values.as_list::<i32>().value(row)),
        DataType::FixedSizeList(..) => list(values.as_fixed_size_list().value(row)),
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(values.as_struct().columns());
            columns.map(|(field, column)| (field.name().clone(), to_json(column, row))).collect()
        }
        other => panic!("no operator gives {other}"),
    }
}
