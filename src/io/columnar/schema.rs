//! One schema for several files.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Result, plan_err};
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use serde_json::Value;

use super::scan::Stored;
use super::types::common_field;
use crate::io::input_file::{InputFile, in_turn};
use crate::io::json::holds_json;
use crate::io::read_error;
use crate::pool::Pool;

/// The key under which `datasets` describes the columns.
const HUGGING_FACE: &str = "huggingface";

/// The columns of all the files, matched by name, with the first file's metadata.
pub async fn merged_schema(files: Arc<[InputFile]>, pool: &Arc<Pool>) -> Result<SchemaRef> {
    let (indices, all) =
        (stream::iter(in_turn(files.clone(), None, 0).map(Ok)).boxed(), files.clone());
    let mut schemas =
        pool.map(indices, |_| 0, move |at| Ok((at, Stored::open(&all[at])?.schema())));
    let mut merged: IndexMap<String, (Field, &Path)> = IndexMap::new();
    let mut metadata = None;
    while let Some((index, schema)) = schemas.try_next().await? {
        let path = files[index].path.as_path();
        let first = metadata.get_or_insert_with(|| schema.metadata().clone());
        if let Some(label) = other_labels(first, schema.metadata()) {
            let (first, path) = (files[0].path.display(), path.display());
            return plan_err!(
                "the classes of `{label}` have other names in {path} than in {first}, so its numbers differ in meaning. Read them apart."
            );
        }
        for (name, (field, _)) in &mut merged {
            let nullable = schema.field_with_name(name).map_or(true, Field::is_nullable);
            field.set_nullable(field.is_nullable() || nullable);
        }
        for (column, new) in schema.fields().iter().enumerate() {
            if schema.index_of(new.name())? != column {
                return Err(read_error(
                    path,
                    format!("it has two columns called `{}`", new.name()),
                ));
            }
            let first =
                || (new.as_ref().clone().with_nullable(new.is_nullable() || index > 0), path);
            let (field, first_path) = merged.entry(new.name().clone()).or_insert_with(first);
            let Some(common) = common_field(field, new) else {
                let kind = |it: &Field| {
                    if holds_json(it) { "JSON".to_owned() } else { it.data_type().to_string() }
                };
                let (name, old, new) = (new.name(), kind(field), kind(new));
                let (first_path, path) = (first_path.display(), path.display());
                return plan_err!(
                    "column `{name}` is {old} in {first_path} but {new} in {path}. \
                     Read them apart, and cast one to the other."
                );
            };
            *field = common.with_nullable(field.is_nullable());
        }
    }
    let fields: Vec<Field> = merged.into_values().map(|(field, _)| field).collect();
    let mut metadata = metadata.unwrap_or_default();
    // It gives types and row numbers that need not hold after a query, and pandas trusts it.
    metadata.remove("pandas");
    Ok(Arc::new(Schema::new_with_metadata(fields, metadata)))
}

/// A column that is one of Hugging Face's `ClassLabel`s in both, but not the same one.
fn other_labels(one: &HashMap<String, String>, other: &HashMap<String, String>) -> Option<String> {
    let (one, other) = (one.get(HUGGING_FACE)?, other.get(HUGGING_FACE)?);
    let features = |text: &str| {
        Some(serde_json::from_str::<Value>(text).ok()?.pointer("/info/features")?.clone())
    };
    let (one, other) = (features(one).filter(|_| one != other)?, features(other)?);
    let differs = |(name, feature): &(&String, &Value)| {
        let (names, others) = (&feature["names"], &other[name]["names"]);
        names.is_array() && others.is_array() && names != others
    };
    one.as_object()?.iter().find(differs).map(|(name, _)| name.clone())
}
