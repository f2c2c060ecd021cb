//! Declares an operator's arguments.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::{OperatorError, Result, Value};

/// A struct of arguments, in which a field may be followed by its default, as JSON.
macro_rules! arguments {
    (@default) => { Default::default() };
    (@default $value:expr) => { $crate::kit::literal(serde_json::json!($value)) };
    (
        $(#[$about:meta])*
        $visibility:vis struct $name:ident $(<$kind:ident: $bound:ident>)? {
            $($(#[$help:meta])* $open:vis $field:ident: $type:ty $(= $value:expr)?,)*
        }
    ) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(default)]
        $(#[$about])*
        $visibility struct $name $(<$kind: $bound>)? { $($(#[$help])* $open $field: $type,)* }

        impl $(<$kind: $bound>)? Default for $name $(<$kind>)? {
            fn default() -> Self {
                Self { $($field: $crate::kit::arguments!(@default $($value)?),)* }
            }
        }
    };
}

/// The constants of an analyzer that asks a model about a row, and perhaps about its images.
macro_rules! asks {
    ($name:expr, $effect:expr) => {
        const NAME: &str = $name;
        const EFFECT: dj_sql_core::Effect = $effect;
        const INPUT: dj_sql_core::Operand = dj_sql_core::Operand::ROW;
        const REACH: dj_sql_core::Reach = dj_sql_core::Reach::Server;
    };
    ($name:expr, $effect:expr, images) => {
        $crate::kit::asks!($name, $effect);
        const SECOND: Option<dj_sql_core::Operand> =
            Some(dj_sql_core::Operand { is_optional: true, ..dj_sql_core::Operand::IMAGES });
    };
}

pub(crate) use {arguments, asks};

/// A default that is written in [`arguments`].
pub fn literal<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("a default has its field's type")
}

/// What is wrong with the argument `name`.
pub fn wrong(name: &str, problem: impl std::fmt::Display) -> OperatorError {
    OperatorError::new(format!("argument `{name}`: {problem}"))
}

/// The value of an argument that has no default.
pub fn required<'a>(name: &str, value: &'a Prompt) -> Result<&'a str> {
    value.given().ok_or_else(|| OperatorError::new(format!("it needs the argument `{name}`")))
}

/// A text that takes the place of a default unless it is null or empty, and what is built from it.
#[derive(Default)]
pub struct Override<T> {
    given: Option<String>,
    pub(super) built: T,
}

/// One that is used as it is.
pub type Prompt = Override<()>;

impl<T> Override<T> {
    pub fn given(&self) -> Option<&str> {
        self.given.as_deref().filter(|text| !text.is_empty())
    }

    pub fn or<'a>(&'a self, default: &'a str) -> &'a str {
        self.given().unwrap_or(default)
    }
}

impl<'de, T: Default> Deserialize<'de> for Override<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { given: Deserialize::deserialize(deserializer)?, built: T::default() })
    }
}

impl<T> JsonSchema for Override<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Option::<String>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Option::<String>::json_schema(generator)
    }
}
