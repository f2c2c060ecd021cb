//! Hive partitions: folders such as `lang=en`, which give a column to the files in them.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use indexmap::IndexMap;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::input_file::InputFile;

/// Stands for null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// What Hive escapes in the name of a folder.
#[rustfmt::skip]
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b'"').add(b'#').add(b'%').add(b'\'').add(b'*').add(b'/').add(b':').add(b'=').add(b'?')
    .add(b'\\').add(b'{').add(b'[').add(b']').add(b'^');

/// The columns that a file's folders name, with their values.
pub type Keys = Vec<(String, Option<String>)>;

/// The column and the value in the name of a folder, if it has them.
pub fn parse(folder: &str) -> Option<(String, Option<String>)> {
    let (name, value) = folder.split_once('=').filter(|(name, _)| !name.is_empty())?;
    let decoded = |text: &str| {
        percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from)
    };
    Some((decoded(name), (value != NULL).then(|| decoded(value))))
}

pub fn folder(name: &str, value: Option<&str>) -> String {
    // Letters beyond ASCII stay, since a name has room for only 255 bytes.
    let encoded = |text: &str| -> String {
        let piece = |it: char| match it.is_ascii() {
            true => utf8_percent_encode(it.encode_utf8(&mut [0]), ESCAPED).to_string(),
            false => it.to_string(),
        };
        text.chars().map(piece).collect()
    };
    let value = match value {
        Some(NULL) => NULL.replacen('_', "%5F", 1),
        value => value.map_or_else(|| NULL.to_owned(), encoded),
    };
    format!("{}={value}", encoded(name))
}

/// The columns of all `files`. One is text unless another type changes no value, as it would `007`.
pub fn fields(files: &[InputFile]) -> Vec<Field> {
    let mut types: IndexMap<&str, Option<DataType>> = IndexMap::new();
    for (name, value) in files.iter().flat_map(|file| &file.keys) {
        let own = value.as_deref().map(|text| match text {
            "true" | "false" => DataType::Boolean,
            _ if text.parse::<i64>().is_ok_and(|it| it.to_string() == text) => DataType::Int64,
            _ => DataType::Utf8View,
        });
        let known = types.entry(name).or_default();
        *known = match (known.take(), own) {
            (Some(known), Some(own)) if known != own => Some(DataType::Utf8View),
            (known, own) => known.or(own),
        };
    }
    let field =
        |(name, kind): (_, Option<_>)| Field::new(name, kind.unwrap_or(DataType::Utf8View), true);
    types.into_iter().map(field).collect()
}

/// The column with one value for each of `files`.
pub fn column<'a>(field: &Field, files: impl Iterator<Item = &'a InputFile>) -> Result<ArrayRef> {
    let value = |file: &'a InputFile| {
        file.keys.iter().rfind(|(name, _)| name == field.name())?.1.as_deref()
    };
    let texts: ArrayRef = Arc::new(files.map(value).collect::<StringViewArray>());
    Ok(cast_with_options(
        &texts,
        field.data_type(),
        &CastOptions { safe: false, ..Default::default() },
    )?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_value_makes_one_folder_and_comes_back(
            name in ".{1,8}",
            value in proptest::option::of(prop_oneof![".{0,8}", "[./%=2F]{0,6}", NULL]),
        ) {
            let folder = folder(&name, value.as_deref());
            prop_assert!(!folder.contains(['/', '\0']));
            prop_assert_eq!(parse(&folder), Some((name, value)));
        }
    }
}
