use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::OperatorError;

/// Argument values by name.
pub type Values = serde_json::Map<String, Value>;

/// A struct whose fields are an operator's arguments.
///
/// Derive `Deserialize` and `JsonSchema`, and add `#[serde(default)]`: any argument can be left
/// out. The doc comments of the struct and its fields become the help.
pub trait Arguments: DeserializeOwned + JsonSchema + Send + Sync + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + Sync + 'static> Arguments for T {}

/// One argument of an operator.
#[derive(Debug, Clone, PartialEq)]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// Its type, in words.
    pub type_name: String,
    /// Its value when it is left out.
    pub default: Value,
    /// What it does.
    pub help: String,
    /// Whether it only decides what a filter keeps, and leaves the statistic alone.
    pub is_bound: bool,
}

/// The help and the arguments of `T`.
pub(crate) fn describe<T: Arguments>(is_bound: impl Fn(&str) -> bool) -> (String, Vec<Argument>) {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let arguments = properties.map(|(name, property)| Argument {
        name: name.clone(),
        type_name: type_name(property),
        default: property.get("default").cloned().unwrap_or_default(),
        help: help(property),
        is_bound: is_bound(name),
    });
    (help(&schema), arguments.collect())
}

fn help(schema: &Value) -> String {
    let text = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn type_name(schema: &Value) -> String {
    let choices = ["anyOf", "oneOf"].iter().find_map(|key| schema.get(key)?.as_array());
    let mut names: Vec<String> = match (choices, schema.get("type")) {
        (Some(choices), _) => choices.iter().map(type_name).collect(),
        (_, Some(Value::Array(types))) => {
            types.iter().filter_map(Value::as_str).map(str::to_owned).collect()
        }
        (_, Some(Value::String(name))) => vec![name.clone()],
        _ => vec!["any".to_owned()],
    };
    names.dedup();
    names.join(" or ")
}

/// Reads `T` from `values`, ignoring those that it has no field for.
pub(crate) fn parse<T: Arguments>(values: &Values, own: &[Argument]) -> Result<T, OperatorError> {
    let given = values.iter().filter_map(|(name, value)| {
        let own = own.iter().find(|own| own.name == *name)?;
        let whole = as_integer(value).filter(|_| own.type_name.starts_with("integer"));
        Some((name.clone(), whole.unwrap_or_else(|| value.clone())))
    });
    let given: Values = given.collect();
    let read = |values: Values| serde_json::from_value::<T>(Value::Object(values));
    read(given.clone()).map_err(|error| {
        // serde does not say which field it was reading, so find the one that fails alone.
        let culprit = given.iter().find_map(|(name, value)| {
            let alone = read(Values::from_iter([(name.clone(), value.clone())])).err()?;
            (alone.to_string() == error.to_string()).then_some(name)
        });
        let message = in_plain_words(&error.to_string());
        OperatorError::new(match culprit {
            Some(name) => format!("argument `{name}`: {message}"),
            None => message,
        })
    })
}

/// Recipes write large counts as `2e5`.
fn as_integer(value: &Value) -> Option<Value> {
    let number = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0)?;
    Some((number as i64).into())
}

/// Replaces the Rust types in serde's message.
fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return message.to_owned();
    };
    let expected = match expected {
        "i32" | "i64" => "an integer",
        "u32" | "u64" | "usize" => "an integer that is not negative",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        _ if expected.starts_with("a nonzero") => "a positive integer",
        _ => expected,
    };
    let found = ["invalid type: ", "invalid value: ", "unknown variant "]
        .iter()
        .find_map(|prefix| found.strip_prefix(prefix))
        .unwrap_or(found);
    format!("expected {expected}, found {found}")
}
