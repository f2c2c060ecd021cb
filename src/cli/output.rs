//! Prints results on standard output.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::util::display::ArrayFormatter;
use datafusion::common::Result;
use dj_sql_terminal::escape;
use dj_sql_terminal::grid::{Cell, Column, Grid};
use dj_sql_terminal::style::Style;
use dj_sql_terminal::text::{counted, paragraphs};

use super::cells::{self, formatters};
use super::failure::Failure;
use super::screen::{self, Stream};
use super::table::{Table, printable};
use crate::exec::export::LINES;
use crate::io::jsonl::Layout;
use crate::io::output::csv::Csv;

/// A plain table's columns are sized from this many rows.
const FIRST_ROWS: usize = 100;
/// A frame is closed after so many, so that a result of any size can be shown.
const FRAMED_ROWS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Line,
    Csv,
    Jsonl,
}

/// How much of a result a terminal shows.
#[derive(Debug, Clone, Copy)]
pub struct View {
    pub max_rows: usize,
    /// Whether the way to see more is a command of the REPL.
    pub has_commands: bool,
}

impl View {
    pub const ALL: Self = Self { max_rows: usize::MAX, has_commands: false };
}

impl Default for View {
    fn default() -> Self {
        Self { max_rows: 40, has_commands: false }
    }
}

/// Prints `bytes`, which `escape` makes harmless if they go to a terminal.
fn print_as(bytes: &[u8], escape: fn(&str) -> String) -> Result<(), Failure> {
    Ok(match Stream::Out.is_terminal() {
        true => screen::show(escape(&String::from_utf8_lossy(bytes)).as_bytes()),
        false => screen::show(bytes),
    }?)
}

/// On a terminal, control characters but for the ends of lines are spelt out.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    print_as(bytes.as_ref(), escape::lines)
}

pub fn print_jsonl(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    print_as(bytes.as_ref(), escape::jsonl)
}

pub struct Printer {
    format: Format,
    schema: SchemaRef,
    view: View,
    rows: usize,
    has_header: bool,
    /// For a plain table, the rows that wait until there are enough to size it.
    waiting: Vec<Vec<String>>,
    table: Option<Table>,
    /// For a terminal, the rows of the next frame, and the fewest columns that one has shown.
    unframed: Vec<Vec<Cell>>,
    shown_columns: usize,
}

impl Printer {
    pub fn new(format: Format, schema: SchemaRef) -> Self {
        let (view, rows, has_header, waiting, table, unframed) = Default::default();
        let shown_columns = schema.fields().len();
        Self { format, schema, view, rows, has_header, waiting, table, unframed, shown_columns }
    }

    pub fn viewing(self, view: View) -> Self {
        Self { view, ..self }
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.schema.fields().iter().map(|field| field.name().clone())
    }

    fn is_plan(&self) -> bool {
        self.names().eq(["plan_type", "plan"])
    }

    fn max_rows(&self) -> usize {
        let is_description = self.names().eq(["column_name", "data_type", "is_nullable"]);
        if Stream::Out.is_terminal() && !is_description { self.view.max_rows } else { usize::MAX }
    }

    pub fn batch(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        if let Some(lines) =
            batch.column_by_name(LINES).and_then(|lines| lines.as_binary_opt::<i64>())
        {
            return print_jsonl(lines.value_data());
        }
        match self.format {
            Format::Jsonl => print_jsonl(Layout::plain(self.names()).encode(batch)?),
            Format::Csv => {
                let csv = Csv { separator: b',', escapes_formulas: false };
                if !std::mem::replace(&mut self.has_header, true) {
                    let header =
                        csv.header(self.schema.fields().iter().map(|it| it.name().as_str()));
                    print_as(header.as_ref(), escape::csv)?;
                }
                let (records, _) = csv.encode(batch, &Vec::from_iter(0..batch.num_columns()))?;
                print_as(records.as_ref(), escape::csv)
            }
            _ if self.is_plan() => plans(batch),
            Format::Table if !Stream::Out.is_terminal() => self.plain_rows(batch),
            Format::Table | Format::Line => self.grid_rows(batch),
        }
    }

    fn plain_rows(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let (columns, mut text) = (formatters(batch)?, String::new());
        for row in 0..batch.num_rows() {
            let cell =
                |column: &ArrayFormatter<'_>| Ok(printable(&column.value(row).try_to_string()?));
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

    /// The first rows are shown as soon as they are there, while the rest are being counted.
    fn grid_rows(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let wanted = self.max_rows().saturating_sub(self.rows).min(batch.num_rows());
        self.rows += batch.num_rows();
        self.unframed.extend(cells::rows(&batch.slice(0, wanted), self.format == Format::Table)?);
        let is_due = self.format == Format::Line
            || self.rows >= self.max_rows()
            || self.unframed.len() >= FRAMED_ROWS;
        if is_due && !self.unframed.is_empty() { self.show_grid() } else { Ok(()) }
    }

    fn show_grid(&mut self) -> Result<(), Failure> {
        let columns: Vec<Column> =
            self.schema.fields().iter().map(|it| cells::column(it)).collect();
        let (rows, room) =
            (std::mem::take(&mut self.unframed), Stream::Out.width().unwrap_or(usize::MAX));
        let grid = Grid { columns: &columns, rows: &rows, room, palette: Stream::Out.palette() };
        let (text, shown) = match self.format {
            Format::Line => (grid.listed(), columns.len()),
            _ => grid.framed(),
        };
        self.shown_columns = self.shown_columns.min(shown);
        Ok(screen::show(text.as_bytes())?)
    }

    /// The number of rows, and what has been left out.
    fn footer(&self) -> String {
        let (more_rows, more_columns) = match self.view.has_commands {
            true => (".maxrows shows more", ".mode line shows all"),
            false => ("a pipe or a file gets all", "--format line shows all"),
        };
        let (mut text, columns) = (counted(self.rows as u64, "row"), self.schema.fields().len());
        if self.rows > self.max_rows() {
            text += &format!(" ({} shown; {more_rows})", self.max_rows());
        }
        if self.shown_columns < columns {
            text += &format!(", {columns} columns ({} shown; {more_columns})", self.shown_columns);
        }
        let text = paragraphs(&text, 0, Stream::Out.room());
        Stream::Out.palette().paint(Style::Faint, text.trim_end()) + "\n"
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        match self.format {
            Format::Csv if !self.has_header => {
                self.batch(&RecordBatch::new_empty(self.schema.clone()))
            }
            Format::Csv | Format::Jsonl => Ok(()),
            _ if self.is_plan() => Ok(()),
            _ if Stream::Out.is_terminal() => {
                if self.rows == 0 || !self.unframed.is_empty() {
                    self.show_grid()?;
                }
                Ok(screen::show(self.footer().as_bytes())?)
            }
            Format::Table if self.table.is_none() => print(self.start_table()),
            Format::Table | Format::Line => Ok(()),
        }
    }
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
