//! Finds a type for the values of two, and converts to it without changing any.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, LargeListArray, ListArray, RecordBatch, StructArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;

use crate::io::json::holds_json;

/// A type that can hold the values of both unchanged.
pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let is_text = |data_type: &DataType| match data_type {
        Dictionary(_, values) => values.is_string(),
        other => other.is_string(),
    };
    let is_bytes = |data_type: &DataType| matches!(data_type, Binary | LargeBinary | BinaryView);
    let fits_i64 = |data_type: &DataType| data_type.is_integer() && *data_type != UInt64;
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Null, other) | (other, Null) => Some(other.clone()),
        _ if is_text(a) && is_text(b) => Some(Utf8View),
        _ if is_bytes(a) && is_bytes(b) => Some(BinaryView),
        _ if fits_i64(a) && fits_i64(b) => Some(Int64),
        _ if a.is_unsigned_integer() && b.is_unsigned_integer() => Some(UInt64),
        // pandas makes floats of integers that have a null among them.
        _ if [a, b].iter().all(|it| it.is_floating() || fits_i64(it)) => Some(Float64),
        (Timestamp(unit, zone), Timestamp(other, other_zone)) if zone == other_zone => {
            Some(Timestamp(*unit.max(other), zone.clone()))
        }
        (Struct(fields), Struct(others)) => {
            let shared = fields.iter().map(|field| match others.find(field.name()) {
                Some((_, other)) => common_field(field, other),
                None => Some(Field::clone(field)),
            });
            let more = others.iter().filter(|other| fields.find(other.name()).is_none());
            let all = shared.chain(more.map(|other| Some(Field::clone(other))));
            all.map(|it| Some(it?.with_nullable(true))).collect::<Option<Fields>>().map(Struct)
        }
        // Writers differ in what they call a list's items.
        (List(item) | LargeList(item), List(other) | LargeList(other)) => {
            let item = common_field(item, other)?.with_name(Field::LIST_FIELD_DEFAULT_NAME);
            Some(List(Arc::new(item.with_nullable(true))))
        }
        _ => None,
    }
}

/// The first field, with a type for both. JSON text has none in common with other text.
pub fn common_field(field: &Field, other: &Field) -> Option<Field> {
    if field.data_type().is_null() {
        return Some(other.clone().with_name(field.name()));
    }
    let is_alike = holds_json(field) == holds_json(other) || other.data_type().is_null();
    let common = common_type(field.data_type(), other.data_type()).filter(|_| is_alike)?;
    Some(field.clone().with_data_type(common))
}

/// `array` as another type. Members of structs are matched by name.
pub fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let exact = CastOptions { safe: false, ..Default::default() };
    Ok(match (array.data_type(), to) {
        (from, _) if from == to => array.clone(),
        (DataType::Null, _) => new_null_array(to, array.len()),
        (DataType::Struct(_), DataType::Struct(fields)) => {
            let members =
                fields.iter().map(|it| match array.as_struct().column_by_name(it.name()) {
                    Some(member) => convert(member, it.data_type()),
                    None => Ok(new_null_array(it.data_type(), array.len())),
                });
            let (members, nulls) = (members.collect::<Result<_, _>>()?, array.nulls().cloned());
            Arc::new(StructArray::try_new_with_length(fields.clone(), members, nulls, array.len())?)
        }
        (DataType::List(_), DataType::List(item)) => {
            let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            // A slice still has the items of the whole.
            let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
            let items =
                convert(&items.slice(first as usize, (last - first) as usize), item.data_type())?;
            let offsets = OffsetBuffer::from_lengths(offsets.lengths());
            Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls)?)
        }
        (DataType::LargeList(item), DataType::List(_)) => {
            let lists: &LargeListArray = array.as_list();
            convert(&cast_with_options(lists, &DataType::List(item.clone()), &exact)?, to)?
        }
        (from, _) => {
            let converted = cast_with_options(array, to, &exact)?;
            if from.is_integer()
                && to.is_floating()
                && *cast_with_options(&converted, from, &exact)? != **array
            {
                let why = "another file has floats there, and an integer is too large to be one";
                return Err(ArrowError::CastError(why.to_owned()));
            }
            converted
        }
    })
}

/// `field` with `change` made to each type in it that has no fields.
fn rewritten(field: &FieldRef, change: &dyn Fn(&DataType) -> DataType) -> FieldRef {
    let inner = |field| rewritten(field, change);
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(inner(item)),
        DataType::LargeList(item) => DataType::LargeList(inner(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(inner(item), *size),
        DataType::Map(entries, sorted) => DataType::Map(inner(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect()),
        other => change(other),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// Many programs cannot yet work with Arrow's view types.
fn without_view(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        other => other.clone(),
    }
}

/// The field as other programs should see it.
pub fn without_views(field: &FieldRef) -> FieldRef {
    rewritten(field, &without_view)
}

/// The field as an Arrow file has it, in which a column cannot have a dictionary for each batch.
pub fn for_arrow(field: &FieldRef) -> FieldRef {
    rewritten(field, &|data_type| match data_type {
        DataType::Dictionary(_, values) => without_view(values),
        other => without_view(other),
    })
}

/// The field as Parquet's writer needs it. It would store seconds as plain integers.
pub fn for_parquet(field: &FieldRef) -> FieldRef {
    rewritten(field, &|data_type| match data_type {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Dictionary(keys, values) => {
            DataType::Dictionary(keys.clone(), Box::new(without_view(values)))
        }
        other => other.clone(),
    })
}

/// `schema` with `change` made to each field.
pub fn changed(schema: &Schema, change: fn(&FieldRef) -> FieldRef) -> SchemaRef {
    let fields: Vec<FieldRef> = schema.fields().iter().map(change).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

pub fn convert_batch(rows: &RecordBatch, to: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = rows.columns().iter().zip(to.fields());
    let columns = columns.map(|(column, field)| convert(column, field.data_type()));
    RecordBatch::try_new(to.clone(), columns.collect::<Result<_, _>>()?)
}

/// The schema with its plain strings as views, as operators take them.
pub fn with_views(schema: &Schema) -> SchemaRef {
    changed(schema, |field| match field.data_type() {
        DataType::Utf8 => Arc::new(Field::clone(field).with_data_type(DataType::Utf8View)),
        _ => field.clone(),
    })
}
