//! The images in an Arrow column.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use dj_sql_core::OperatorError;

use crate::ImageSource;

/// The images in one row of a column that `Input::Images` accepts. A null row has none.
pub fn images_in_row(
    column: &dyn Array,
    row: usize,
) -> Result<Vec<ImageSource<'_>>, OperatorError> {
    if column.is_null(row) || column.data_type().is_null() {
        return Ok(Vec::new());
    }
    let (values, range) = match column.data_type() {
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
    };
    let images = range.map(|index| {
        image(values, index).ok_or_else(|| OperatorError::new("an image has no path and no bytes"))
    });
    images.collect()
}

fn image(values: &dyn Array, index: usize) -> Option<ImageSource<'_>> {
    if values.is_null(index) {
        return None;
    }
    Some(match values.data_type() {
        DataType::Utf8 => ImageSource::Path(values.as_string::<i32>().value(index)),
        DataType::LargeUtf8 => ImageSource::Path(values.as_string::<i64>().value(index)),
        DataType::Utf8View => ImageSource::Path(values.as_string_view().value(index)),
        DataType::Binary => ImageSource::Bytes(values.as_binary::<i32>().value(index)),
        DataType::LargeBinary => ImageSource::Bytes(values.as_binary::<i64>().value(index)),
        DataType::BinaryView => ImageSource::Bytes(values.as_binary_view().value(index)),
        DataType::Struct(_) => {
            let field = |name| image(values.as_struct().column_by_name(name)?, index);
            match field("bytes") {
                Some(ImageSource::Bytes(bytes)) => ImageSource::Embedded(bytes),
                _ => field("path")?,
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
    use crate::ImageSource::{Bytes, Embedded, Path};

    #[test]
    fn a_list_keeps_its_order() {
        let mut lists = ListBuilder::new(StringBuilder::new());
        lists.append_value([Some("skipped")]);
        lists.append_value(["b", "a", "b"].map(Some));
        lists.append_value([None::<&str>; 0]);
        lists.append_value([Some("a"), None]);
        let lists = lists.finish().slice(1, 3);
        assert_eq!(images_in_row(&lists, 0).unwrap(), [Path("b"), Path("a"), Path("b")]);
        assert_eq!(images_in_row(&lists, 1).unwrap(), []);
        assert!(images_in_row(&lists, 2).is_err());
        assert_eq!(images_in_row(&NullArray::new(1), 0).unwrap(), []);

        let mut pairs = FixedSizeListBuilder::new(StringBuilder::new(), 2);
        pairs.values().extend(["a", "b", "c", "d"].map(Some));
        pairs.append(true);
        pairs.append(true);
        assert_eq!(images_in_row(&pairs.finish().slice(1, 1), 0).unwrap(), [Path("c"), Path("d")]);
    }

    #[test]
    fn a_struct_gives_its_bytes_or_else_its_path() {
        let bytes: ArrayRef = Arc::new(BinaryArray::from(vec![Some(&b"data"[..]), None, None]));
        let paths: ArrayRef = Arc::new(StringViewArray::from(vec![Some("a"), Some("b"), None]));
        assert_eq!(images_in_row(&bytes, 0).unwrap(), [Bytes(b"data")]);
        let structs = StructArray::try_from(vec![("bytes", bytes), ("path", paths)]).unwrap();
        assert_eq!(images_in_row(&structs, 0).unwrap(), [Embedded(b"data")]);
        assert_eq!(images_in_row(&structs, 1).unwrap(), [Path("b")]);
        assert!(images_in_row(&structs, 2).is_err());
    }
}
