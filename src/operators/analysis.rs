//! An analyzer's result travels as JSON text. This makes of it what each of its functions gives.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, internal_datafusion_err};
use dj_sql_core::{AnalyzeKernel, Effect};
use serde_json::Value;

use super::{Function, Role};
use crate::io::json::{self, Shape};

/// Whether the filter keeps a row with this result.
pub fn keeps(kernel: &dyn AnalyzeKernel, result: &str) -> bool {
    serde_json::from_str(result).is_ok_and(|result| kernel.keeps(&result))
}

/// One function of an analyzer.
pub struct Analysis<'a> {
    pub function: &'a Function,
    pub kernel: &'a dyn AnalyzeKernel,
}

impl Analysis<'_> {
    /// Whether it gives its input, with other strings in it.
    pub fn rewrites(&self) -> bool {
        self.function.definition.effect == Some(Effect::Rewrite)
    }

    fn shape(&self) -> Shape {
        match (self.function.role, self.kernel.output_type()) {
            (Role::Member, DataType::Struct(fields)) => fields
                .find(self.function.name)
                .map_or(Shape::Unknown, |(_, field)| Shape::of_field(field)),
            (Role::Verdict, _) => Shape::Boolean,
            (_, whole) => Shape::of(&whole),
        }
    }

    /// What it gives for this input.
    pub fn field(&self, input: &Field) -> FieldRef {
        Arc::new(match self.rewrites() {
            true => input.clone().with_name(self.function.name).with_nullable(true),
            false => self.shape().field(self.function.name),
        })
    }

    /// Its values, given the kernel's `results` for `input`.
    pub fn values(&self, results: &ArrayRef, input: (&Field, &ArrayRef)) -> Result<ArrayRef> {
        let results = results.as_string_view();
        let texts: Vec<String> = match self.function.role {
            Role::Verdict => {
                let kept = results.iter().map(|result| Some(keeps(self.kernel, result?)));
                return Ok(Arc::new(kept.collect::<BooleanArray>()));
            }
            _ if self.rewrites() => {
                let values = json::parsed(results);
                return json::with_strings(input.0, input.1, &values.iter().collect::<Vec<_>>());
            }
            Role::Member => {
                let member = |result: &Value| result[self.function.name].to_string();
                json::parsed(results).iter().map(member).collect()
            }
            _ => results.iter().map(|result| result.unwrap_or("null").to_owned()).collect(),
        };
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        json::column(&self.shape(), &texts).map_err(|misfit| {
            internal_datafusion_err!("{} cannot give {}", self.function.name, texts[misfit.0])
        })
    }
}
