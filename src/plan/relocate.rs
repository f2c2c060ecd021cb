//! `relocate(paths, from, to)`, which keeps a row's media paths valid in an output elsewhere.

use std::path::{Path, PathBuf};

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use serde_json::Value;

use crate::io::json;
use crate::io::storage::{Identity, address};

pub const RELOCATE: &str = "relocate";

#[derive(Debug, PartialEq, Eq, Hash)]
struct Relocate(Signature);

pub fn relocate_udf() -> ScalarUDF {
    Relocate(Signature::any(3, Volatility::Stable)).into()
}

/// Where `path` will lead from `folder`, which the job may not have made yet.
fn joined(folder: &Path, path: &Path) -> PathBuf {
    match (folder.parent(), path.strip_prefix("..")) {
        (Some(parent), Ok(rest)) if !folder.exists() => joined(parent, rest),
        _ => folder.join(path),
    }
}

/// Makes absolute each path in `value` that leads to a file from one folder, but not from the other.
fn relocate(value: &mut Value, from: &Path, to: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, from, to)),
        Value::String(path) if path.is_empty() || path.contains("://") || path.starts_with('/') => {
        }
        Value::String(_) if from == to => {}
        // Whether it is there would cost a request for each.
        Value::String(path) if let Some(folder) = address(from) => {
            *path = dj_sql_core::address_in(folder, path)
        }
        Value::String(path) => {
            let (old, new) = (from.join(&*path), joined(to, path.as_ref()));
            if Identity::of(&old).is_some_and(|file| Identity::of(&new) != Some(file))
                && let Some(absolute) =
                    std::path::absolute(old).ok().as_deref().and_then(Path::to_str)
            {
                absolute.clone_into(path);
            }
        }
        _ => {}
    }
}

impl ScalarUDFImpl for Relocate {
    fn name(&self) -> &str {
        RELOCATE
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("{RELOCATE} gives the field of its input")
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(args.arg_fields[0].clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column = |index: usize| args.args[index].to_array(args.number_rows);
        let (paths, field) = (column(0)?, &args.arg_fields[0]);
        let (from, to) =
            (cast(&column(1)?, &DataType::Utf8View)?, cast(&column(2)?, &DataType::Utf8View)?);
        let mut values = json::parsed(&json::as_json(field, &paths)?);
        for (value, folders) in
            values.iter_mut().zip(from.as_string_view().iter().zip(to.as_string_view()))
        {
            if let (Some(from), Some(to)) = folders {
                relocate(value, from.as_ref(), to.as_ref());
            }
        }
        json::with_strings(field, &paths, &values.iter().collect::<Vec<_>>())
            .map(ColumnarValue::Array)
    }
}
