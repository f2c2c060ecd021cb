//! The columns whose values are files, and become members of their own.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use dj_sql_core::Media;
use dj_sql_formats::Medium;
use dj_sql_formats::webdataset::{Draft, file_suffix};
use dj_sql_media::Source;

use crate::io::json::holds_json;

/// Whether it is one of Data-Juicer's lists of paths, by its name.
fn is_media(column: &str) -> bool {
    Medium::ALL.iter().any(|medium| medium.column() == column)
}

/// Whether it is named as a member is, such as `jpg`.
fn is_suffix(column: &str) -> bool {
    column.rsplit('.').next().and_then(Medium::of_suffix).is_some()
}

/// Whether the texts in a column of this name are paths.
pub fn names_files(column: &str) -> bool {
    is_media(column) || is_suffix(column)
}

/// Whether the column that is written as `name` can lead to files.
pub fn has_paths(name: &str, field: &Field) -> bool {
    Given::of(name, field).is_some_and(|given| given != Given::Bytes)
}

fn item(data_type: &DataType) -> Option<&Field> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Some(item)
        }
        _ => None,
    }
}

fn is_bytes(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

/// How a column gives its files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Given {
    Bytes,
    /// Hugging Face's `{bytes, path}`.
    Structs,
    Paths,
}

impl Given {
    /// For the column that is written as `name`, if it has files.
    pub fn of(name: &str, field: &Field) -> Option<Self> {
        let one = item(field.data_type()).unwrap_or(field);
        match one.data_type() {
            DataType::Struct(fields) => {
                let has = |name, test: fn(&DataType) -> bool| {
                    fields.find(name).is_some_and(|(_, it)| test(it.data_type()))
                };
                let is_file = fields.len() == 2
                    && has("bytes", is_bytes)
                    && has("path", |it| it.is_string() || it.is_null());
                is_file.then_some(Self::Structs)
            }
            text if text.is_string() => {
                (names_files(name) && !holds_json(one)).then_some(Self::Paths)
            }
            other => is_bytes(other).then_some(Self::Bytes),
        }
    }
}

/// A column of [`Given::Structs`] as their paths alone.
pub fn paths(column: &ArrayRef) -> Result<ArrayRef> {
    if let Some(item) = item(column.data_type()) {
        let lists = cast(column, &DataType::List(Arc::new(item.clone())))?;
        let (_, offsets, values, nulls) = lists.as_list::<i32>().clone().into_parts();
        let field = Arc::new(Field::new_list_field(DataType::Utf8View, true));
        return Ok(Arc::new(ListArray::try_new(field, offsets, paths(&values)?, nulls)?));
    }
    let paths = column.as_struct().column_by_name("path").unwrap_or(column);
    let paths = cast(paths, &DataType::Utf8View)?;
    let nulls = NullBuffer::union(column.nulls(), paths.nulls());
    Ok(make_array(paths.to_data().into_builder().nulls(nulls).build()?))
}

/// Adds the files of one row of the column `name`, or says why one cannot be read. `paths` are
/// those of a column of structs.
pub fn add(
    name: &str,
    media: &Media<'_>,
    paths: Option<&ArrayRef>,
    draft: &mut Draft,
) -> Result<(), String> {
    let failed = |error| format!("`{name}`: {error}");
    let is_list = item(media.column.data_type()).is_some();
    let paths = paths.map(|it| {
        it.as_list_opt::<i32>().map_or_else(|| it.slice(media.row, 1), |it| it.value(media.row))
    });
    for (index, file) in dj_sql_media::files(media).map_err(failed)?.into_iter().enumerate() {
        let content = file.bytes().map_err(failed)?;
        let path = match file.source {
            Source::Path(path) => Some(path),
            _ => paths
                .as_ref()
                .filter(|it| it.is_valid(index))
                .map(|it| it.as_string_view().value(index)),
        };
        let own = || file_suffix(path, &content);
        // Loaders look for a plain `.jpg`, so the first of a row's images has no number.
        let suffix = match (file.source, names_files(name), is_list) {
            (Source::Bytes(_), _, false) => name.to_owned(),
            _ if index == 0 && is_suffix(name) => name.to_owned(),
            (_, true, _) if index == 0 => own(),
            (_, true, _) => format!("{index}.{}", own()),
            (_, false, true) => format!("{name}.{index}.{}", own()),
            (_, false, false) => format!("{name}.{}", own()),
        };
        draft.add(&suffix, content);
    }
    Ok(())
}
