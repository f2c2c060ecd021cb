//! Prints results on standard output.

use std::io::{self, IsTerminal, Write};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;

use super::failure::Failure;
use super::table::{Table, printable, shortened};
use crate::exec::export::LINES;
use crate::io::jsonl::Layout;
use crate::io::output::csv::Csv;

/// A table's columns are sized from this many rows. A terminal shows no more.
const FIRST_ROWS: usize = 100;
const TERMINAL_CELL_WIDTH: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Jsonl,
}

pub struct Printer {
    format: Format,
    schema: SchemaRef,
    is_terminal: bool,
    rows: usize,
    has_header: bool,
    waiting: Vec<Vec<String>>,
    table: Option<Table>,
}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes.as_ref())?;
    Ok(stdout.flush()?)
}

impl Printer {
    pub fn new(format: Format, schema: SchemaRef) -> Self {
        let is_terminal = io::stdout().is_terminal();
        Self {
            format,
            schema,
            is_terminal,
            rows: 0,
            has_header: false,
            waiting: Vec::new(),
            table: None,
        }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.schema.fields().iter().map(|field| field.name().clone())
    }

    pub fn batch(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        if let Some(lines) =
            batch.column_by_name(LINES).and_then(|lines| lines.as_binary_opt::<i64>())
        {
            return print(lines.value_data());
        }
        match self.format {
            Format::Jsonl => print(Layout::plain(self.names()).encode(batch)?),
            Format::Csv => {
                let csv = Csv { separator: b',', escapes_formulas: false };
                if !std::mem::replace(&mut self.has_header, true) {
                    print(csv.header(self.schema.fields().iter().map(|it| it.name().as_str())))?;
                }
                print(csv.encode(batch, &Vec::from_iter(0..batch.num_columns()))?.0)
            }
            Format::Table if self.names().eq(["plan_type", "plan"]) => plans(batch),
            Format::Table => self.table_rows(batch),
        }
    }

    fn table_rows(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let (columns, mut text) = (formatters(batch)?, String::new());
        let room = if self.is_terminal { FIRST_ROWS.saturating_sub(self.rows) } else { usize::MAX };
        self.rows += batch.num_rows();
        for row in 0..batch.num_rows().min(room) {
            let cell = |column: &ArrayFormatter<'_>| {
                let value = column.value(row).try_to_string()?;
                Ok(if self.is_terminal {
                    shortened(&value, TERMINAL_CELL_WIDTH)
                } else {
                    printable(&value)
                })
            };
            let cells = columns.iter().map(cell).collect::<Result<Vec<_>>>()?;
            match &self.table {
                Some(table) => text += &table.row(&cells),
                None => self.waiting.push(cells),
            }
            if self.waiting.len() == FIRST_ROWS {
                text += &self.start_table();
            }
        }
        print(text)
    }

    fn start_table(&mut self) -> String {
        let header: Vec<String> = self.names().map(|name| printable(&name)).collect();
        let rows = std::mem::take(&mut self.waiting);
        let table = self.table.insert(Table::new(&header, &rows));
        table.header(&header) + &rows.iter().map(|row| table.row(row)).collect::<String>()
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        match self.format {
            Format::Csv if !self.has_header => {
                self.batch(&RecordBatch::new_empty(self.schema.clone()))
            }
            Format::Table if !self.names().eq(["plan_type", "plan"]) => {
                let mut text =
                    if self.table.is_none() { self.start_table() } else { String::new() };
                if self.is_terminal && self.rows > FIRST_ROWS {
                    text += &format!(
                        "({} rows, of which the first {FIRST_ROWS} are shown)\n",
                        self.rows
                    );
                }
                print(text)
            }
            _ => Ok(()),
        }
    }
}

fn formatters(batch: &RecordBatch) -> Result<Vec<ArrayFormatter<'_>>> {
    static OPTIONS: FormatOptions<'static> = FormatOptions::new().with_null("NULL");
    batch.columns().iter().map(|column| Ok(ArrayFormatter::try_new(column, &OPTIONS)?)).collect()
}

/// `EXPLAIN`'s plans, each under its name.
fn plans(batch: &RecordBatch) -> Result<(), Failure> {
    let (columns, mut text) = (formatters(batch)?, String::new());
    for row in 0..batch.num_rows() {
        text += &format!("{}:\n", printable(&columns[0].value(row).to_string()));
        text.extend(
            columns[1]
                .value(row)
                .to_string()
                .lines()
                .map(|line| format!("  {}\n", printable(line))),
        );
    }
    print(text)
}
