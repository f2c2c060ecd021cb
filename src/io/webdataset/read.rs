//! Turns samples into batches.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BinaryViewBuilder};
use arrow::buffer::Buffer;
use datafusion::common::{DataFusionError, Result};
use dj_sql_formats::webdataset::Sample;

use super::chunks::{Chunk, chunks};
use super::{SampleSchema, record};
use crate::io::input_file::InputFile;
use crate::io::json::{self, Shape};
use crate::io::row_id::RowId;
use crate::io::{Place, ScanColumn, Scanned, Wanted, batch, hive, read_error};
use crate::pool::{Flow, Pool};

/// Reads the rows from `start` on.
pub fn scan(
    wanted: Wanted,
    table: Arc<SampleSchema>,
    start: Place,
    pool: &Arc<Pool>,
) -> Flow<Scanned> {
    let names = wanted.columns.iter().filter_map(|column| match column {
        ScanColumn::Field(field) => Some(table.shapes.keys()[*field].clone()),
        _ => None,
    });
    let binaries = names.filter(|name| table.is_binary(name)).collect();
    let chunks = chunks(wanted.files.clone(), binaries, wanted.picks.clone(), start, pool);
    let reader = Reader { wanted, table };
    pool.map(chunks, |chunk| chunk.bytes, move |chunk| reader.read(chunk))
}

struct Reader {
    wanted: Wanted,
    table: Arc<SampleSchema>,
}

impl Reader {
    fn read(&self, chunk: Chunk) -> Result<Scanned> {
        let Wanted { files, first_file, columns, schema, .. } = &self.wanted;
        let (file, ordinal) = (&files[chunk.file], first_file + chunk.file as u32);
        let shapes = &self.table.shapes;
        let mut records = Vec::with_capacity(chunk.samples.len());
        for (_, sample) in &chunk.samples {
            if let Some(late) = sample.members.iter().find(|it| !shapes.contains_key(&it.column)) {
                let problem = format!("no sample before it has a `.{}`", late.column);
                return Err(self.unforeseen(file, sample, &problem));
            }
            let is_integer = |column: &str| matches!(shapes[column], Shape::Number(_));
            records.push(record::of(sample, is_integer, columns.contains(&ScanColumn::Record)));
        }
        let (mut samples, mut rows, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        let mut positions = Vec::new();
        for ((position, sample), record) in chunk.samples.into_iter().zip(&records) {
            let record = record.as_deref().map_err(String::clone);
            match record.and_then(|it| Ok((it, record::fields(it)?))) {
                Ok(row) => {
                    positions.push(position);
                    samples.push(sample);
                    rows.push(row);
                }
                Err(reason) => {
                    unreadable.push((RowId { file: ordinal, position, line: 0 }, reason))
                }
            }
        }
        let (lines, mut arrays) = (vec![0; rows.len()], Vec::with_capacity(columns.len()));
        for (column, field) in columns.iter().zip(schema.fields()) {
            arrays.push(match *column {
                ScanColumn::Field(index) if self.table.is_binary(&shapes.keys()[index]) => {
                    take_bytes(&mut samples, &shapes.keys()[index])?
                }
                ScanColumn::Field(index) => {
                    let name = &shapes.keys()[index];
                    let values = rows.iter().map(|(_, fields)| {
                        fields.iter().find(|it| it.key == *name).map_or("null", |it| it.value)
                    });
                    json::column(&shapes[index], &values.collect::<Vec<_>>()).map_err(|misfit| {
                        let problem = format!("`{name}` has another type than in those before");
                        self.unforeseen(file, &samples[misfit.0], &problem)
                    })?
                }
                ScanColumn::RowId => RowId::column(ordinal, positions.clone(), lines.clone()),
                ScanColumn::Record => {
                    Arc::new(BinaryViewArray::from_iter_values(rows.iter().map(|row| row.0)))
                }
                ScanColumn::Tag(tag) => tag.values(file, &positions, &lines),
                ScanColumn::Key => hive::column(field, repeat_n(file, rows.len()))?,
            });
        }
        let batch = batch::assemble(schema.clone(), arrays, rows.len())?;
        Ok(Scanned { batch, unreadable, next: chunk.next })
    }

    /// For a sample that does not fit the table's columns.
    fn unforeseen(&self, file: &InputFile, sample: &Sample, problem: &str) -> DataFusionError {
        let advice = match self.table.is_sampled {
            true => "`SET dj.schema_sample = 0` finds the columns from all samples.",
            false => "Did the file change while it was being read?",
        };
        read_error(&file.path, format!("sample `{}`: {problem}. {advice}", sample.key))
    }
}

/// The members of one column, without a copy.
fn take_bytes(samples: &mut [Sample], column: &str) -> Result<ArrayRef> {
    let mut builder = BinaryViewBuilder::with_capacity(samples.len());
    for sample in samples {
        match sample.members.iter_mut().find(|member| member.column == column) {
            Some(member) => {
                let mut content = std::mem::take(&mut member.content);
                content.shrink_to_fit();
                let length = content.len() as u32;
                let block = builder.append_block(Buffer::from_vec(content));
                builder.try_append_view(block, 0, length)?;
            }
            None => builder.append_null(),
        }
    }
    Ok(Arc::new(builder.finish()))
}
