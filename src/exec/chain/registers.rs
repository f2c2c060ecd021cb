//! The values of a block of rows on their way through a program, and the columns that they end in.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Float64Array, Int64Array,
    StringViewArray, StringViewBuilder,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{FilterBuilder, cast, interleave};
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema};
use datafusion::common::Result;
use dj_sql_core::{Document, Number};

use crate::io::row_id::RowId;

/// A block ends at this much text, or this many rows. Each operator takes a whole block in turn,
/// which keeps both the text and the operator's tables in cache, and the clock off short rows.
const BLOCK_BYTES: usize = 16 << 10;
const BLOCK_ROWS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Register {
    /// A column of the batch.
    Input(usize),
    /// The result of an operator.
    Value(usize),
}

#[derive(Debug, Clone, Copy)]
pub enum Cell {
    Null,
    /// The block's document with this index.
    Text(usize),
    Number(Number),
}

/// A column that operators read as text.
pub struct TextInput {
    column: usize,
    texts: StringViewArray,
}

/// A column of results, for the rows that got through.
enum Output {
    /// For each row, an index into the text inputs followed by `changed`, and a row there.
    Texts {
        picks: Vec<(usize, usize)>,
        changed: StringViewBuilder,
        count: usize,
    },
    Others(DataType, Vec<Cell>),
}

pub struct Registers<'a> {
    inputs: &'a [ArrayRef],
    nulls: Vec<Option<NullBuffer>>,
    texts: &'a [TextInput],
    columns: &'a [Register],
    block: Range<usize>,
    /// Those of the text inputs first, each row by row. Then those that mappers have made.
    documents: Vec<Document<'a>>,
    cells: Vec<Cell>,
    kept: BooleanBufferBuilder,
    outputs: Vec<(usize, Output)>,
}

impl<'a> Registers<'a> {
    pub fn texts(
        inputs: &[ArrayRef],
        columns: impl Iterator<Item = usize>,
    ) -> Result<Vec<TextInput>> {
        let mut texts: Vec<TextInput> = Vec::new();
        for column in columns {
            if texts.iter().all(|text| text.column != column) {
                let views = cast(&inputs[column], &DataType::Utf8View)?;
                texts.push(TextInput { column, texts: views.as_string_view().clone() });
            }
        }
        Ok(texts)
    }

    pub fn new(
        inputs: &'a [ArrayRef],
        texts: &'a [TextInput],
        values: usize,
        columns: &'a [Register],
        schema: &Schema,
    ) -> Self {
        let outputs = columns.iter().zip(schema.fields()).filter_map(|(register, field)| {
            let Register::Value(value) = register else { return None };
            Some((
                *value,
                match field.data_type() {
                    DataType::Utf8View => Output::Texts {
                        picks: Vec::new(),
                        changed: StringViewBuilder::new(),
                        count: 0,
                    },
                    other => Output::Others(other.clone(), Vec::new()),
                },
            ))
        });
        Self {
            inputs,
            nulls: inputs.iter().map(|input| input.logical_nulls()).collect(),
            texts,
            columns,
            block: 0..0,
            documents: Vec::new(),
            cells: vec![Cell::Null; values * BLOCK_ROWS],
            kept: BooleanBufferBuilder::new(0),
            outputs: outputs.collect(),
        }
    }

    /// Moves to the next of the batch's `rows`, and puts them in `live`. False at the end.
    pub fn next_block(&mut self, rows: usize, live: &mut Vec<usize>) -> bool {
        let (start, mut end, mut bytes) = (self.block.end, self.block.end, 0);
        while end < rows && end - start < BLOCK_ROWS && bytes < BLOCK_BYTES {
            bytes += self.texts.iter().map(|input| input.texts.value(end).len()).sum::<usize>();
            end += 1;
        }
        self.block = start..end;
        self.documents.clear();
        for input in self.texts {
            self.documents.extend((start..end).map(|row| Document::new(input.texts.value(row))));
        }
        live.clear();
        live.extend(start..end);
        start < end
    }

    pub fn input(&self, register: Register) -> Option<&'a ArrayRef> {
        match register {
            Register::Input(column) => Some(&self.inputs[column]),
            Register::Value(_) => None,
        }
    }

    pub fn row_id(&self, register: Option<Register>, row: usize) -> Option<RowId> {
        RowId::at(self.input(register?), row)
    }

    pub fn get(&self, value: usize, row: usize) -> Cell {
        self.cells[value * BLOCK_ROWS + row - self.block.start]
    }

    pub fn set(&mut self, value: usize, row: usize, cell: Cell) {
        self.cells[value * BLOCK_ROWS + row - self.block.start] = cell;
    }

    pub fn is_null(&self, register: Register, row: usize) -> bool {
        match register {
            Register::Input(column) => {
                self.nulls[column].as_ref().is_some_and(|nulls| nulls.is_null(row))
            }
            Register::Value(value) => matches!(self.get(value, row), Cell::Null),
        }
    }

    pub fn document_index(&self, register: Register, row: usize) -> Option<usize> {
        match register {
            _ if self.is_null(register, row) => None,
            Register::Input(column) => {
                let input = self.texts.iter().position(|input| input.column == column)?;
                Some(input * self.block.len() + row - self.block.start)
            }
            Register::Value(value) => match self.get(value, row) {
                Cell::Text(index) => Some(index),
                _ => None,
            },
        }
    }

    pub fn document(&self, index: usize) -> &Document<'a> {
        &self.documents[index]
    }

    pub fn add_document(&mut self, text: impl Into<std::borrow::Cow<'a, str>>) -> Cell {
        self.documents.push(Document::new(text));
        Cell::Text(self.documents.len() - 1)
    }

    /// A value that is not null, from a column of a type that operators give.
    pub fn load(&mut self, column: &'a ArrayRef, row: usize) -> Cell {
        match column.data_type() {
            DataType::Utf8View => self.add_document(column.as_string_view().value(row)),
            DataType::Int64 => {
                Cell::Number(Number::Integer(column.as_primitive::<Int64Type>().value(row)))
            }
            _ => Cell::Number(Number::Float(column.as_primitive::<Float64Type>().value(row))),
        }
    }

    /// Appends the results of the block's rows that are still `live`.
    pub fn emit(&mut self, live: &[usize]) {
        self.kept.append_n(self.block.len(), false);
        live.iter().for_each(|row| self.kept.set_bit(*row, true));
        let (start, rows, inputs) = (self.block.start, self.block.len(), self.texts.len());
        for (value, output) in &mut self.outputs {
            let cells = live.iter().map(|row| self.cells[*value * BLOCK_ROWS + row - start]);
            match output {
                Output::Others(_, all) => all.extend(cells),
                Output::Texts { picks, changed, count } => picks.extend(cells.map(|cell| {
                    match cell {
                        // A text that no mapper changed is not copied.
                        Cell::Text(index) if index < inputs * rows => {
                            return (index / rows, start + index % rows);
                        }
                        Cell::Text(index) => changed.append_value(self.documents[index].text()),
                        _ => changed.append_null(),
                    }
                    *count += 1;
                    (inputs, *count - 1)
                })),
            }
        }
    }

    /// The program's columns, and which rows they are of.
    pub fn finish(mut self) -> Result<(Vec<ArrayRef>, BooleanArray)> {
        let mask = BooleanArray::new(self.kept.finish(), None);
        let kept = FilterBuilder::new(&mask).optimize().build();
        let mut outputs = self.outputs.into_iter().map(|(_, output)| output.finish(self.texts));
        let columns = self.columns.iter().filter_map(|register| match register {
            Register::Input(column) => Some(kept.filter(&self.inputs[*column]).map_err(Into::into)),
            Register::Value(_) => outputs.next(),
        });
        Ok((columns.collect::<Result<_>>()?, mask))
    }
}

impl Output {
    fn finish(self, inputs: &[TextInput]) -> Result<ArrayRef> {
        let (data_type, cells) = match self {
            Self::Others(data_type, cells) => (data_type, cells.into_iter()),
            Self::Texts { picks, mut changed, .. } => {
                let changed = changed.finish();
                let sources = inputs.iter().map(|input| &input.texts as &dyn Array);
                return Ok(interleave(
                    &sources.chain([&changed as &dyn Array]).collect::<Vec<_>>(),
                    &picks,
                )?);
            }
        };
        Ok(match data_type {
            DataType::Int64 => Arc::new(Int64Array::from_iter(cells.map(|cell| match cell {
                Cell::Number(Number::Integer(value)) => Some(value),
                _ => None,
            }))),
            _ => Arc::new(Float64Array::from_iter(cells.map(|cell| match cell {
                Cell::Number(number) => Some(number.as_f64()),
                _ => None,
            }))),
        })
    }
}
