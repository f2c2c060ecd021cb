//! What a predicate measures, and the bounds that it holds that to.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use dj_sql_core::{Argument, Bounds, Grounds, Kernel, Quota, Scale, Scales};

use crate::io::json;
use crate::operators::Call;

/// One row's value of a statistic.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Measured {
    #[default]
    Nothing,
    Number(f64),
    List(Box<[f64]>),
    /// An analyzer's result, or a model's labels.
    Json(Box<str>),
}

impl Measured {
    pub fn all(column: &ArrayRef) -> Result<Vec<Self>> {
        let each = |value: &dyn Fn(usize) -> Self| {
            let nulls = column.logical_nulls();
            let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            (0..column.len())
                .map(|row| if is_valid(row) { value(row) } else { Self::Nothing })
                .collect()
        };
        Ok(match column.data_type() {
            number if number.is_numeric() => {
                let numbers = cast(column, &DataType::Float64)?;
                each(&|row| Self::Number(numbers.as_primitive::<Float64Type>().value(row)))
            }
            DataType::List(item) if item.data_type() == &DataType::Float64 => each(&|row| {
                let list = column.as_list::<i32>().value(row);
                Self::List(list.as_primitive::<Float64Type>().values()[..].into())
            }),
            DataType::Utf8View => {
                each(&|row| Self::Json(column.as_string_view().value(row).into()))
            }
            DataType::Struct(_) => {
                let texts = json::as_json(&json::field_of(column), column)?;
                each(&|row| Self::Json(texts.value(row).into()))
            }
            _ => each(&|_| Self::Nothing),
        })
    }
}

/// Why a row was dropped, as far as that is known.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Breach {
    pub value: Option<f64>,
    pub bound: Option<f64>,
    /// The argument or the SQL operator that sets the bound, or the name of a rule.
    pub rule: Option<String>,
}

#[derive(Debug, Default)]
pub struct Gauge {
    /// Data-Juicer's key, or an expression.
    pub statistic: Option<String>,
    pub bounds: Option<Bounds>,
    /// The [rule](Breach::rule) of each end that can be set.
    pub rules: [Option<String>; 2],
    /// How many rows a selector keeps, if its arguments say so.
    pub quota: Quota,
    /// The filter, if it is one.
    pub call: Option<Arc<Call>>,
}

impl Gauge {
    /// For a filter. `field` is what it reads.
    pub fn of_filter(call: &Arc<Call>, field: Option<String>) -> Self {
        let bounds = match &call.kernel {
            Kernel::Analyze(kernel) => kernel.bounds(),
            _ => call.bounds,
        };
        let named = |parts: &[&str]| {
            let is_it =
                |it: &&Argument| it.is_bound && parts.iter().any(|part| it.name.contains(part));
            call.function.definition.arguments.iter().find(is_it).map(|it| it.name.clone())
        };
        // A model's reasons may come after its score.
        let is_plain = |key: &&&str| match call.analysis().map(|it| it.kernel.output_type()) {
            Some(DataType::Struct(all)) => all.find(key).is_some_and(|(_, it)| {
                it.data_type().is_numeric() || *it.data_type() == DataType::Boolean
            }),
            _ => true,
        };
        let keys = call.statistics();
        Self {
            statistic: keys
                .iter()
                .rfind(is_plain)
                .or(keys.last())
                .map(|it| (*it).to_owned())
                .or(field),
            bounds,
            rules: [named(&["min_"]), named(&["max_", "threshold"])],
            quota: Quota::default(),
            call: Some(call.clone()),
        }
    }

    /// The number that stands for `measured`, and any rule that it fails apart from the bounds. Of a
    /// list, it is the failing one that is nearest to passing.
    pub fn grounds(&self, measured: &Measured) -> Grounds {
        let value = match (measured, self.call.as_ref().map(|call| &call.kernel)) {
            (Measured::Json(text), Some(Kernel::Analyze(kernel))) => {
                return serde_json::from_str(text)
                    .map(|it| kernel.grounds(&it))
                    .unwrap_or_default();
            }
            (Measured::Number(number), _) => Some(*number),
            (Measured::List(list), _) => {
                let failing =
                    list.iter().filter(|it| self.bounds.is_some_and(|all| !all.keeps(**it)));
                let distance =
                    |value: f64| self.end(value).map_or(f64::MAX, |it| (it.1 - value).abs());
                failing.copied().min_by(|a, b| distance(*a).total_cmp(&distance(*b)))
            }
            _ => None,
        };
        Grounds { value, rule: None }
    }

    /// The index and the value of the end that `value` breaks.
    fn end(&self, value: f64) -> Option<(usize, f64)> {
        let bounds = self.bounds?;
        bounds.broken_end(value).map(|end| (end, bounds.ends()[end].0))
    }

    /// Those of a filter of media.
    pub fn scales(&self) -> Option<&Scales> {
        Some(self.call.as_ref()?.analysis()?.kernel.scales()).filter(|it| !it.each.is_empty())
    }

    /// The statistic that a row which has broken `rule` was judged by.
    pub fn statistic_of(&self, rule: Option<&str>) -> Option<&str> {
        let mut scales = self.scales().into_iter().flat_map(|it| &it.each);
        let scale = scales.find(|it| rule.is_some_and(|rule| it.arguments.contains(&rule)));
        scale.map(|it| it.statistic).or(self.statistic.as_deref())
    }

    /// For a row that is dropped. Of its files, the first that fails stands for it.
    pub fn breach(&self, measured: &Measured) -> Breach {
        if let (Some(scales), Measured::Json(text)) = (self.scales(), measured) {
            let result = serde_json::from_str(text).unwrap_or_default();
            let breach = |(scale, value): (&Scale, f64)| {
                let end = scale.bounds.broken_end(value);
                let (bound, rule) = end
                    .map(|it| (scale.bounds.ends()[it].0, scale.arguments[it].to_owned()))
                    .unzip();
                Breach { value: Some(value), bound, rule }
            };
            return scales
                .failures(&result)
                .into_iter()
                .flatten()
                .next()
                .map(breach)
                .unwrap_or_default();
        }
        let Grounds { value, rule } = self.grounds(measured);
        let end = value.filter(|_| rule.is_none()).and_then(|value| self.end(value));
        let rule = rule.or_else(|| self.rules[end?.0].clone());
        Breach { value, bound: end.map(|(_, bound)| bound), rule }
    }
}
