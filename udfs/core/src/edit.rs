//! For operators that read several of a row's fields, and write several.

use std::collections::HashMap;

use arrow_schema::{DataType, Field};
use serde_json::Value;

use crate::{Document, OperatorError, Values};

/// The column of a row's labels.
pub const META: &str = "__dj__meta__";
/// The column of its statistics.
pub const STATS: &str = "__dj__stats__";
/// The column of what is known of a group as a whole.
pub const BATCH_META: &str = "__dj__batch_meta__";

/// A field that an operator writes.
#[derive(Debug, Clone, PartialEq)]
pub struct Written {
    /// The column that it is a member of. With none, it is a column itself.
    pub within: Option<&'static str>,
    /// Its name, which is also its key in the result, and its type. `Null` removes the column.
    pub field: Field,
}

impl Written {
    /// A column.
    pub fn column(field: Field) -> Self {
        Self { within: None, field }
    }

    /// A member of [`META`].
    pub fn label(field: Field) -> Self {
        Self { within: Some(META), field }
    }
}

/// A field of text.
pub fn text_field(name: &str) -> Field {
    Field::new(name, DataType::Utf8View, true)
}

/// A field whose values are of any kind, and are held as JSON text.
pub fn json_field(name: &str) -> Field {
    let metadata = [("ARROW:extension:name", "arrow.json"), ("ARROW:extension:metadata", "")];
    text_field(name).with_metadata(HashMap::from(metadata.map(|(k, v)| (k.into(), v.into()))))
}

impl Document<'_> {
    /// For an input of [`Operand::ROW`](crate::Operand::ROW), its fields. In SQL, a value that is
    /// not a struct stands for the field `main`.
    #[doc(hidden)]
    pub fn row(&self, main: &str) -> Result<Values, OperatorError> {
        match serde_json::from_str(self.text()) {
            Ok(Value::Object(fields)) => Ok(fields),
            Ok(value) => Ok(Values::from_iter([(main.to_owned(), value)])),
            Err(why) => Err(OperatorError::new(format!("a field is not valid JSON: {why}"))),
        }
    }
}
