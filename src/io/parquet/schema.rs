//! One schema for several Parquet files.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use datafusion::common::{Result, plan_err};
use datafusion::datasource::physical_plan::parquet::Int96Coercer;
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};

use crate::io::input_file::InputFile;
use crate::io::json::holds_json;
use crate::io::read_error;
use crate::pool::Pool;

/// The file's footer, set to read plain strings as views, which are not copied out of their pages.
pub fn footer(file: &InputFile) -> Result<ArrowReaderMetadata> {
    let failed = |error| read_error(&file.path, error);
    let stored =
        ArrowReaderMetadata::load(&file.open()?, ArrowReaderOptions::new()).map_err(failed)?;
    let fields = stored.schema().fields().iter().map(|field| match field.data_type() {
        DataType::Utf8 => field.as_ref().clone().with_data_type(DataType::Utf8View),
        _ => field.as_ref().clone(),
    });
    let schema =
        Schema::new_with_metadata(fields.collect::<Vec<_>>(), stored.schema().metadata().clone());
    // Spark's timestamps. As nanoseconds, a date past 2262 would wrap around.
    let schema = Int96Coercer::new(stored.parquet_schema(), &schema, &TimeUnit::Microsecond)
        .coerce()
        .unwrap_or(schema);
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    ArrowReaderMetadata::try_new(stored.metadata().clone(), options).map_err(failed)
}

/// The columns of all the files, matched by name, with the first file's metadata.
pub async fn merged_schema(files: Arc<[InputFile]>, pool: &Arc<Pool>) -> Result<SchemaRef> {
    let (indices, all) = (stream::iter((0..files.len()).map(Ok)).boxed(), files.clone());
    let mut schemas =
        pool.map(indices, |_| 0, move |at| Ok((at, footer(&all[at])?.schema().clone())));
    let mut merged: IndexMap<String, (Field, &Path)> = IndexMap::new();
    let mut metadata = None;
    while let Some((index, schema)) = schemas.try_next().await? {
        let path = files[index].path.as_path();
        metadata.get_or_insert_with(|| schema.metadata().clone());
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
            let Some(common) = common_type(field.data_type(), new.data_type()) else {
                let (name, old, new) = (new.name(), field.data_type(), new.data_type());
                let (first_path, path) = (first_path.display(), path.display());
                return plan_err!(
                    "column `{name}` is {old} in {first_path} but {new} in {path}. \
                     Read them apart, and cast one to the other."
                );
            };
            field.set_data_type(common);
        }
    }
    let fields: Vec<Field> = merged.into_values().map(|(field, _)| field).collect();
    Ok(Arc::new(Schema::new_with_metadata(fields, metadata.unwrap_or_default())))
}

/// A type that holds every value of both unchanged.
pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    let is_text = |data_type: &DataType| match data_type {
        DataType::Dictionary(_, values) => values.is_string(),
        other => other.is_string(),
    };
    let fits_i64 = |data_type: &DataType| data_type.is_integer() && *data_type != DataType::UInt64;
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (DataType::Null, other) | (other, DataType::Null) => Some(other.clone()),
        _ if is_text(a) && is_text(b) => Some(DataType::Utf8View),
        _ if fits_i64(a) && fits_i64(b) => Some(DataType::Int64),
        _ if a.is_floating() && b.is_floating() => Some(DataType::Float64),
        (DataType::Struct(fields), DataType::Struct(others)) if fields.len() == others.len() => {
            let common = fields.iter().zip(others).map(|(field, other)| {
                let is_alike =
                    (field.name(), holds_json(field)) == (other.name(), holds_json(other));
                let common =
                    common_type(field.data_type(), other.data_type()).filter(|_| is_alike)?;
                Some(field.as_ref().clone().with_data_type(common).with_nullable(true))
            });
            common.collect::<Option<_>>().map(DataType::Struct)
        }
        // Writers differ in what they call a list's items.
        (DataType::List(item), DataType::List(other)) => {
            let common = common_type(item.data_type(), other.data_type())?;
            Some(DataType::new_list(common, true))
        }
        _ => None,
    }
}
