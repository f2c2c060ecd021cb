//! The fields that an operator reads, and the types of those that it writes.

use dj_sql_media::MediaFile;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    DataType, Document, Field, Fields, META, OperatorError, Result, Value, Values, distinct, python,
};

/// The fields that an operator has asked for. One that is null counts as absent.
pub struct Row(pub Values);

impl Row {
    /// In SQL, a value that is not a struct stands for the field `main`.
    pub fn of(document: &Document<'_>, main: &str) -> Result<Self> {
        document.row(main).map(Self)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// A field as it goes into a prompt.
    pub fn text(&self, key: &str) -> Result<String> {
        let missing = || OperatorError::new(format!("the field `{key}` is missing or null"));
        self.get(key).map(|it| python::shown(it).into_owned()).ok_or_else(missing)
    }

    /// A member of the object in `column`.
    pub fn member(&self, column: &str, key: &str) -> Option<&Value> {
        self.get(column)?.get(key).filter(|value| !value.is_null())
    }

    /// Whether it has all these labels already.
    pub fn has_labels(&self, keys: &[&str]) -> bool {
        keys.iter().all(|key| self.member(META, key).is_some())
    }
}

/// What an operator gives as its `fields`.
pub fn reads<'a>(names: impl IntoIterator<Item = &'a str>) -> Fields {
    Fields::Together(distinct(names).into_iter().map(str::to_owned).collect())
}

/// The row's images, if it has any.
pub fn images<'a>(document: &Document<'a>) -> Result<Vec<MediaFile<'a>>> {
    match document.media() {
        Some(media) if !media.column.data_type().is_null() && media.column.is_valid(media.row) => {
            dj_sql_media::files(media)
        }
        _ => Ok(Vec::new()),
    }
}

/// The same, each only once.
pub fn distinct_images<'a>(document: &Document<'a>) -> Result<Vec<MediaFile<'a>>> {
    let (mut files, mut seen) = (images(document)?, std::collections::HashSet::new());
    files.retain(|file| seen.insert(file.source));
    Ok(files)
}

/// The row's random number for its choice number `draw`, which is the same in every run. Its fields
/// count too, since the parts of a row have one place, and rows that are from no file have none.
pub fn seed(document: &Document<'_>, draw: usize) -> Result<u128> {
    let parts = [document.situation()?.row, draw as u128, xxh3_128(document.text().as_bytes())];
    Ok(xxh3_128(parts.map(u128::to_le_bytes).as_flattened()))
}

/// The edit for a row that lacks what `operator` needs. The user hears of it once.
pub fn pass(document: &Document<'_>, operator: &str, needed: &str) -> Result<Value> {
    let notice = format!("{operator} leaves rows as they are if they lack {needed}");
    let host = &document.situation()?.access.host;
    host.shared(&notice, || (host.notice)(&notice));
    Ok(Value::Object(Values::new()))
}

pub fn texts_type() -> DataType {
    DataType::new_list(DataType::Utf8View, true)
}

pub fn record_type(fields: impl IntoIterator<Item = Field>) -> DataType {
    DataType::Struct(fields.into_iter().collect())
}

pub fn list_field(name: &str, item: DataType) -> Field {
    Field::new(name, DataType::new_list(item, true), true)
}

pub fn texts_field(name: &str) -> Field {
    Field::new(name, texts_type(), true)
}
