//! The media in an Arrow column.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use dj_sql_core::OperatorError;

/// One file, as a row gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source<'a> {
    /// A path or an address.
    Path(&'a str),
    /// Its bytes. Data-Juicer leaves such an image unrotated, whatever its EXIF data says.
    Bytes(&'a [u8]),
    /// The bytes in a `{bytes, path}` struct, which are read as a file is.
    Embedded(&'a [u8]),
}

/// Whether a row of this type has any number of items, and not one.
pub fn is_list(data_type: &DataType) -> bool {
    matches!(data_type, DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..))
}

/// The array that holds the items of a row, and their places in it. A null row has none.
pub(crate) fn items(column: &dyn Array, row: usize) -> (&dyn Array, Range<usize>) {
    match column.data_type() {
        _ if column.is_null(row) || column.data_type().is_null() => (column, 0..0),
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            let ends = lists.offsets();
            (lists.values().as_ref(), ends[row] as usize..ends[row + 1] as usize)
        }
        DataType::LargeList(_) => {
            let lists = column.as_list::<i64>();
            let ends = lists.offsets();
            (lists.values().as_ref(), ends[row] as usize..ends[row + 1] as usize)
        }
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            (column.as_fixed_size_list().values().as_ref(), row * size..(row + 1) * size)
        }
        _ => (column, row..row + 1),
    }
}

/// The files in one row.
pub(crate) fn sources(column: &dyn Array, row: usize) -> Result<Vec<Source<'_>>, OperatorError> {
    let (values, range) = items(column, row);
    let problem = || match is_list(values.data_type()) {
        true => OperatorError::new("it needs the videos themselves, and not their frames"),
        false => OperatorError::new("a file has no path and no bytes"),
    };
    range.map(|index| source(values, index).ok_or_else(problem)).collect()
}

fn source(values: &dyn Array, index: usize) -> Option<Source<'_>> {
    if values.is_null(index) {
        return None;
    }
    Some(match values.data_type() {
        DataType::Utf8 => Source::Path(values.as_string::<i32>().value(index)),
        DataType::LargeUtf8 => Source::Path(values.as_string::<i64>().value(index)),
        DataType::Utf8View => Source::Path(values.as_string_view().value(index)),
        DataType::Binary => Source::Bytes(values.as_binary::<i32>().value(index)),
        DataType::LargeBinary => Source::Bytes(values.as_binary::<i64>().value(index)),
        DataType::BinaryView => Source::Bytes(values.as_binary_view().value(index)),
        DataType::Struct(_) => {
            let field = |name| source(values.as_struct().column_by_name(name)?, index);
            match field("bytes") {
                Some(Source::Bytes(bytes)) => Source::Embedded(bytes),
                // A recipe pairs each path with Data-Juicer's column of bytes under this name.
                _ => field("image_bytes").or_else(|| field("path"))?,
            }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::builder::{FixedSizeListBuilder, ListBuilder, StringBuilder};
    use arrow_array::{ArrayRef, BinaryArray, NullArray, StringViewArray, StructArray};

    use super::*;
    use Source::{Bytes, Embedded, Path};

    #[test]
    fn a_list_keeps_its_order() {
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.append_value([Some("skipped")]);
        lists.append_value(["b", "a", "b"].map(Some));
        lists.append_value([None::<&str>; 0]);
        lists.append_value([Some("a"), None]);
        let lists = lists.finish().slice(1, 3);
        assert_eq!(sources(&lists, 0).unwrap(), [Path("b"), Path("a"), Path("b")]);
        assert_eq!(sources(&lists, 1).unwrap(), []);
        assert!(sources(&lists, 2).is_err());
        assert_eq!(sources(&NullArray::new(1), 0).unwrap(), []);

        let mut pairs = FixedSizeListBuilder::new(StringBuilder::new(), 2);
        pairs.values().extend(["a", "b", "c", "d"].map(Some));
        pairs.append(true);
        pairs.append(true);
        assert_eq!(sources(&pairs.finish().slice(1, 1), 0).unwrap(), [Path("c"), Path("d")]);
    }

    #[test]
    fn a_struct_gives_its_bytes_or_else_its_path() {
        let bytes: ArrayRef = Arc::new(BinaryArray::from(vec![Some(&b"data"[..]), None, None]));
        let paths: ArrayRef = Arc::new(StringViewArray::from(vec![Some("a"), Some("b"), None]));
        assert_eq!(sources(&bytes, 0).unwrap(), [Bytes(b"data")]);
        let structs = StructArray::try_from(vec![("bytes", bytes), ("path", paths)]).unwrap();
        assert_eq!(sources(&structs, 0).unwrap(), [Embedded(b"data")]);
        assert_eq!(sources(&structs, 1).unwrap(), [Path("b")]);
        assert!(sources(&structs, 2).is_err());
    }
}
