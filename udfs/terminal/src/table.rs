//! Plain tables, which can be printed as their rows arrive.

use crate::escape::printable;
use crate::text::{padded, width};

/// No column is padded to more than this, so one long cell does not stretch all the others.
const MAX_PADDING: usize = 100;

/// The widths and alignments of the columns. Its cells must be printable.
pub struct Table {
    widths: Vec<usize>,
    is_number: Vec<bool>,
}

impl Table {
    /// A table as wide as its header and its first rows.
    pub fn new(header: &[String], rows: &[Vec<String>]) -> Self {
        let cells = |column: usize| rows.iter().map(move |row| &row[column]);
        let widest = |column| {
            cells(column).chain([&header[column]]).map(|cell| width(cell)).max().unwrap_or(0)
        };
        let is_number =
            |column| cells(column).all(|cell| cell == "NULL" || cell.parse::<f64>().is_ok());
        Self {
            widths: (0..header.len()).map(|column| widest(column).min(MAX_PADDING)).collect(),
            is_number: (0..header.len()).map(is_number).collect(),
        }
    }

    /// The names, and a rule below them.
    pub fn header(&self, header: &[String]) -> String {
        let rule: Vec<String> = self.widths.iter().map(|width| "-".repeat(*width)).collect();
        self.row(header) + &self.row(&rule)
    }

    /// One line.
    pub fn row(&self, cells: &[String]) -> String {
        let cells = cells.iter().zip(&self.widths).zip(&self.is_number);
        let cells = cells.map(|((cell, room), is_number)| padded(cell, *room, *is_number));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    }
}

/// A whole table.
pub fn render(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let header: Vec<String> = header.iter().map(|name| printable(name)).collect();
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let table = Table::new(&header, &rows);
    table.header(&header) + &rows.iter().map(|row| table.row(row)).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_flush_right_and_wide_characters_line_up() {
        let rows = [["你好", "7"], ["a\n", "123"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(
            render(&["k", "n"], rows.to_vec()),
            "k       n\n----  ---\n你好    7\na\\n   123\n"
        );
    }
}
