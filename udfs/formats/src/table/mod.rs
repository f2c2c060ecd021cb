//! CSV and TSV.

mod column;
mod header;
mod row;
mod survey;

use std::io;

use column::Type;
use row::{Dialect, Flaw, Row};
pub use survey::survey;

use crate::input::{BYTE_ORDER_MARK, Input};
use crate::invalid;
use crate::output::{Output, Records};

#[derive(Debug, Clone)]
pub struct Table {
    dialect: Dialect,
    header_line: u64,
    /// The header's cells as they are written, without the empty ones at its end.
    header: Vec<Vec<u8>>,
    /// How many cells the header has, with those.
    width: usize,
    /// Each column's `"name":`.
    keys: Vec<Vec<u8>>,
    types: Vec<Type>,
}

impl Table {
    pub fn rows(&self) -> Rows {
        Rows { table: self.clone(), row: Row::default() }
    }

    /// Why a row cannot be read, if that costs only the row.
    fn fault(&self, row: &Row, input: &Input) -> io::Result<Option<String>> {
        check_place(row, input)?;
        Ok(if row.flaw == Flaw::Stray {
            Some("text follows a closing quote: a quote in a quoted cell must be doubled".into())
        } else if row.width < self.header.len() || row.used > self.width {
            let plural = if row.width == 1 { "" } else { "s" };
            Some(format!("it has {} cell{plural}, and the header has {}", row.width, self.width))
        } else {
            self.repeats_header(row, input.rest()).then(|| "it repeats the header".into())
        })
    }

    /// Files that were joined have such rows, which would turn every column into text.
    fn repeats_header(&self, row: &Row, text: &[u8]) -> bool {
        let values = row.values(text).map(|it| it.strip_prefix(BYTE_ORDER_MARK).unwrap_or(it));
        self.header.len() > 1 && values.take(row.used).eq(&self.header)
    }
}

/// Refuses a quote that has swallowed an unknown number of rows.
fn check_place(row: &Row, input: &Input) -> io::Result<()> {
    let problem = match row.flaw {
        Flaw::None | Flaw::Stray => return Ok(()),
        Flaw::Runaway => {
            "runs over several lines and ends in the middle of a cell, so the rows cannot be told \
             apart. Close the quote, and double the quotes inside the cell."
        }
        Flaw::Unclosed => {
            "is never closed, so it swallows the rest of the file. Close the quote, or get a \
             whole copy if the file is cut short."
        }
    };
    Err(invalid(format!("a quote in the row that starts on line {} {problem}", input.line())))
}

pub struct Rows {
    table: Table,
    row: Row,
}

impl Records for Rows {
    fn step(&mut self, input: &mut Input, output: &mut Output) -> io::Result<bool> {
        let Self { table, row } = self;
        if !row.next(input, table.dialect)? {
            return Ok(false);
        }
        let (line, text) = (input.line(), input.rest());
        if line <= table.header_line || row.is_blank(text) {
            return Ok(true);
        }
        if let Some(reason) = table.fault(row, input)? {
            output.reject(line, &reason);
            return Ok(true);
        }
        output.record(line, |bytes| {
            bytes.push(b'{');
            for (index, (key, kind)) in table.keys.iter().zip(&table.types).enumerate() {
                if index > 0 {
                    bytes.push(b',');
                }
                bytes.extend_from_slice(key);
                match row.cells.get(index) {
                    Some(cell) => kind.write(&text[cell.span.clone()], cell.quoted, bytes),
                    None => bytes.extend_from_slice(b"null"),
                }
            }
            bytes.push(b'}');
        });
        Ok(true)
    }
}
