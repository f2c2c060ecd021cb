//! Where a row came from. It depends on the files alone, never on threads or partitions.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, UInt32Array, UInt64Array};
use arrow::datatypes::{DataType, Field, Fields, Schema, UInt32Type, UInt64Type};

/// What the names of a plan's hidden columns start with.
pub const HIDDEN: &str = "__dj_";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowId {
    /// The file's ordinal in the job.
    pub file: u32,
    /// The byte offset of a JSONL line, or else the row's index in its file.
    pub position: u64,
    /// The number of a JSONL line, from 1; 0 in Parquet. It is carried only to be shown to people.
    pub line: u64,
}

fn fields() -> Fields {
    let types =
        [("file", DataType::UInt32), ("position", DataType::UInt64), ("line", DataType::UInt64)];
    types.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

impl RowId {
    pub fn data_type() -> DataType {
        DataType::Struct(fields())
    }

    /// The file's ordinal from 1, or 0 without an id. Then the position and the line.
    pub fn to_words(id: Option<Self>) -> [u64; 3] {
        id.map_or([0; 3], |id| [u64::from(id.file) + 1, id.position, id.line])
    }

    pub fn from_words([file, position, line]: [u64; 3]) -> Option<Self> {
        Some(Self { file: file.checked_sub(1)? as u32, position, line })
    }

    /// The column that holds the ids, if the rows still have them.
    pub fn find(schema: &Schema) -> Option<usize> {
        let wanted = Self::data_type();
        schema
            .fields()
            .iter()
            .position(|it| it.name().starts_with(HIDDEN) && *it.data_type() == wanted)
    }

    /// The ids of `batch`, if its rows still have them.
    pub fn column_in(batch: &RecordBatch) -> Option<&ArrayRef> {
        Self::find(batch.schema_ref()).map(|column| batch.column(column))
    }

    /// The id of each row of `batch`, where it has one.
    pub fn each(batch: &RecordBatch) -> impl Iterator<Item = Option<Self>> {
        let ids = Self::column_in(batch);
        (0..batch.num_rows()).map(move |row| Self::at(ids, row))
    }

    /// `ids` with other positions.
    pub fn with_positions(ids: &ArrayRef, positions: Vec<u64>) -> ArrayRef {
        let (fields, mut columns, nulls) = ids.as_struct().clone().into_parts();
        columns[1] = Arc::new(UInt64Array::from(positions));
        Arc::new(StructArray::new(fields, columns, nulls))
    }

    /// The ids of rows of one file.
    pub fn column(file: u32, positions: Vec<u64>, lines: Vec<u64>) -> ArrayRef {
        let columns: Vec<ArrayRef> = vec![
            Arc::new(UInt32Array::from_value(file, positions.len())),
            Arc::new(UInt64Array::from(positions)),
            Arc::new(UInt64Array::from(lines)),
        ];
        Arc::new(StructArray::new(fields(), columns, None))
    }

    /// The id of one row, if `ids` has one for it.
    pub fn at(ids: Option<&ArrayRef>, row: usize) -> Option<Self> {
        let ids = ids?.as_struct_opt().filter(|ids| ids.is_valid(row))?;
        let number = |column| ids.column(column).as_primitive::<UInt64Type>().value(row);
        let file = ids.column(0).as_primitive::<UInt32Type>().value(row);
        Some(Self { file, position: number(1), line: number(2) })
    }
}
