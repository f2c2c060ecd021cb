//! The shapes in which operators give what they have found of each of a row's files.

use arrow_schema::{DataType, Field};
use dj_sql_core::{Document, Media, OperatorError};
use serde_json::Value;

use crate::{MediaFile, files};

pub(crate) fn media<'a>(document: &Document<'a>) -> Result<&'a Media<'a>, OperatorError> {
    document.media().ok_or_else(|| OperatorError::new("it reads media, and was given text"))
}

pub(crate) fn files_of<'a>(document: &Document<'a>) -> Result<Vec<MediaFile<'a>>, OperatorError> {
    files(media(document)?)
}

pub(crate) fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

/// The type of [`measured`].
pub(crate) fn lists_of(keys: &[&str], item: DataType) -> DataType {
    DataType::Struct(keys.iter().map(|key| Field::new(*key, list_of(item.clone()), true)).collect())
}

/// An object with a list under each key, in which `measure` gives each file its value.
pub(crate) fn measured<T: Into<Value>, const N: usize>(
    document: &Document<'_>,
    keys: [&str; N],
    measure: impl Fn(&MediaFile<'_>) -> Result<[T; N], OperatorError>,
) -> Result<Value, OperatorError> {
    let mut lists = keys.map(|_| Vec::new());
    for file in files_of(document)? {
        lists.iter_mut().zip(measure(&file)?).for_each(|(list, value)| list.push(value.into()));
    }
    Ok(keys.into_iter().zip(lists).collect())
}

/// A list of what `make` gives for each file.
pub(crate) fn each_file(
    document: &Document<'_>,
    make: impl Fn(&MediaFile<'_>) -> Result<Value, OperatorError>,
) -> Result<Value, OperatorError> {
    files_of(document)?.iter().map(make).collect()
}
