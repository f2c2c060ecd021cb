//! Turns lines into batches.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder};
use arrow::buffer::Buffer;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

use dj_sql_core::Input;

use super::JsonlSchema;
use super::chunks::{Chunk, chunks};
use crate::io::input_file::InputFile;
use crate::io::json::{self, Member, Scanner};
use crate::io::picks::{Picks, is_picked};
use crate::io::row_id::RowId;
use crate::io::{Place, ScanColumn, Scanned, Wanted, batch, hive};
use crate::pool::{Flow, Pool};

/// Reads the rows from `start` on.
pub fn scan(
    wanted: Wanted,
    table: Arc<JsonlSchema>,
    start: Place,
    pool: &Arc<Pool>,
) -> Flow<Scanned> {
    let Wanted { files, first_file, columns, schema, picks } = wanted;
    let column_of = |field| columns.iter().position(|column| *column == ScanColumn::Field(field));
    let field_columns: Vec<_> = (0..table.shapes.len()).map(column_of).collect();
    let inputs = table.inputs.iter().filter_map(|(name, input)| {
        let field = table.shapes.get_index_of(name)?;
        Some((field, field_columns[field]?, *input))
    });
    let inputs = inputs.collect();
    let chunks = chunks(files.clone(), picks.clone(), start, pool);
    let reader = Reader { files, picks, first_file, table, field_columns, inputs, columns, schema };
    pool.map(chunks, |chunk| chunk.bytes.len(), move |chunk| reader.read(chunk))
}

/// A watched field, or one of Data-Juicer's own, has turned up after the rows that the columns came from.
/// A recipe must act on it, so it cannot be copied like another unknown field.
#[derive(Debug, thiserror::Error)]
#[error("a __dj__ field appears only after the first rows. `SET dj.schema_sample = 0` finds it.")]
pub struct LateField;

struct Reader {
    files: Arc<[InputFile]>,
    picks: Option<Arc<Picks>>,
    first_file: u32,
    table: Arc<JsonlSchema>,
    /// The column of each field of the table, if it is read.
    field_columns: Vec<Option<usize>>,
    /// The field and column of each that an operator reads.
    inputs: Vec<(usize, usize, Input)>,
    columns: Vec<ScanColumn>,
    schema: SchemaRef,
}

/// The good lines of a chunk.
#[derive(Default)]
struct Rows {
    positions: Vec<u64>,
    lines: Vec<u64>,
    records: Vec<Range<usize>>,
    /// Where in the chunk a text has a lone surrogate escape.
    lone_surrogates: Vec<usize>,
}

impl Reader {
    fn read(&self, chunk: Chunk) -> Result<Scanned> {
        let file = self.first_file + chunk.file as u32;
        let (mut rows, mut unreadable) = (Rows::default(), Vec::new());
        let mut values: Vec<Vec<&str>> = vec![Vec::new(); self.columns.len()];
        let (mut members, mut row) = (Vec::new(), vec!["null"; self.columns.len()]);
        let picked = self.picks.as_ref().map(|picks| picks.of(&self.files[chunk.file].path));
        for line in
            chunk.lines().filter(|line| picked.is_none_or(|it| is_picked(it, line.position)))
        {
            let parsed = line.parse(&mut members);
            if parsed.is_ok() {
                self.pick(&members, &mut row)?;
            }
            match parsed.and_then(|lone| self.check_inputs(&row).map(|()| lone)) {
                Ok(lone) => {
                    values.iter_mut().zip(&row).for_each(|(column, value)| column.push(value));
                    rows.positions.push(line.position);
                    rows.lines.push(line.number);
                    rows.records.push(line.start..line.start + line.bytes.len());
                    let in_text = lone.into_iter().filter(|at| self.is_in_text(&members, *at));
                    rows.lone_surrogates.extend(in_text.map(|at| line.start + at));
                }
                Err(reason) => {
                    unreadable
                        .push((RowId { file, position: line.position, line: line.number }, reason));
                }
            }
        }
        let mut arrays = Vec::with_capacity(self.columns.len());
        for ((column, values), field) in self.columns.iter().zip(&values).zip(self.schema.fields())
        {
            match column {
                ScanColumn::Field(field) => arrays.push(self.field(*field, values, &chunk, &rows)?),

                ScanColumn::RowId => {
                    arrays.push(RowId::column(file, rows.positions.clone(), rows.lines.clone()));
                }
                ScanColumn::Tag(tag) => {
                    arrays.push(tag.values(&self.files[chunk.file], &rows.positions, &rows.lines))
                }
                ScanColumn::Key => arrays.push(hive::column(
                    field,
                    repeat_n(&self.files[chunk.file], rows.lines.len()),
                )?),
                ScanColumn::Record => {}
            }
        }
        // Last, because it takes the chunk that the values point into.
        if let Some(index) = self.columns.iter().position(|column| *column == ScanColumn::Record) {
            arrays.insert(index, records(chunk.bytes, &rows)?);
        }
        let batch = batch::assemble(self.schema.clone(), arrays, rows.records.len())?;
        Ok(Scanned { batch, unreadable, next: chunk.next })
    }

    /// Puts each member that a column needs into `row`. Of repeated keys the last counts.
    fn pick<'a>(&self, members: &[Member<'a>], row: &mut [&'a str]) -> Result<()> {
        row.fill("null");
        for member in members {
            match self.table.shapes.get_index_of(&*member.key) {
                Some(field) => {
                    self.field_columns[field].iter().for_each(|column| row[*column] = member.value)
                }
                None if member.key.starts_with("__dj__")
                    || self.table.watched.iter().any(|it| member.key == *it) =>
                {
                    return Err(DataFusionError::External(Box::new(LateField)));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Whether each value that an operator will read is of the kind that it reads.
    fn check_inputs(&self, row: &[&str]) -> Result<(), String> {
        for (field, column, input) in &self.inputs {
            if let Some(mismatch) = mismatch(row[*column], *input) {
                return Err(format!("`{}` is {mismatch}", self.table.shapes.keys()[*field]));
            }
        }
        Ok(())
    }

    fn is_in_text(&self, members: &[Member<'_>], at: usize) -> bool {
        let member = members.get(members.partition_point(|member| member.span.end <= at));
        member.is_some_and(|member| self.table.inputs.get(&*member.key) == Some(&Input::Text))
    }

    fn field(&self, field: usize, values: &[&str], chunk: &Chunk, rows: &Rows) -> Result<ArrayRef> {
        json::column(&self.table.shapes[field], values).map_err(|misfit| {
            let advice = if self.table.is_sampled {
                "`SET dj.schema_sample = 0` finds the types from all rows."
            } else {
                "Did the file change while it was being read?"
            };
            exec_datafusion_err!(
                "{}, line {}: `{}` has another type than in the rows before. {advice}",
                self.files[chunk.file].path.display(),
                rows.lines[misfit.0],
                self.table.shapes.keys()[field]
            )
        })
    }
}

/// How `value` differs from what an operator reads, if it does.
fn mismatch(value: &str, input: Input) -> Option<String> {
    let is_text = |value: &str| value.starts_with(['"', 'n']);
    let kind = match value.as_bytes()[0] {
        b'n' => return None,
        b'"' if input == Input::Text => return None,
        b'[' if input.is_media() => {
            let mut items = Vec::new();
            let is_fine =
                Scanner::new(value).elements(&mut items).is_ok() && items.into_iter().all(is_text);
            return (!is_fine).then(|| "a list with something other than a path in it".to_owned());
        }
        b'"' => "text",
        b'[' => "a list",
        b'{' => "an object",
        b't' | b'f' => "a boolean",
        _ => "a number",
    };
    Some(format!("{kind}, not {}", if input == Input::Text { "text" } else { "a list of paths" }))
}

/// The lines as views into the chunk.
fn records(mut bytes: Vec<u8>, rows: &Rows) -> Result<ArrayRef> {
    for at in &rows.lone_surrogates {
        bytes[*at..*at + 6].copy_from_slice(b"\\ufffd");
    }
    let mut builder = BinaryViewBuilder::with_capacity(rows.records.len());
    let block = builder.append_block(Buffer::from_vec(bytes));
    for record in &rows.records {
        builder.try_append_view(block, record.start as u32, record.len() as u32)?;
    }
    Ok(Arc::new(builder.finish()))
}
