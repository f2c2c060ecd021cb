//! Text tables that can be printed as their rows arrive.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// No column is padded to more than this, so one long cell does not stretch all the others.
const MAX_PADDING: usize = 100;

/// `text` with its control characters spelt out, so that data cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            out.extend(character.escape_default());
        } else {
            out.push(character);
        }
    }
    out
}

/// `text` in at most `width` columns of a terminal.
pub fn shortened(text: &str, width: usize) -> String {
    let text = printable(&text[..text.floor_char_boundary(width.saturating_mul(16))]);
    if text.width() <= width {
        return text;
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

pub struct Table {
    widths: Vec<usize>,
    is_number: Vec<bool>,
}

impl Table {
    /// A table as wide as its header and its first rows.
    pub fn new(header: &[String], rows: &[Vec<String>]) -> Self {
        let cells = |column: usize| rows.iter().map(move |row| &row[column]);
        let width = |column| {
            cells(column).chain([&header[column]]).map(|cell| cell.width()).max().unwrap_or(0)
        };
        let is_number =
            |column| cells(column).all(|cell| cell == "NULL" || cell.parse::<f64>().is_ok());
        Self {
            widths: (0..header.len()).map(|column| width(column).min(MAX_PADDING)).collect(),
            is_number: (0..header.len()).map(is_number).collect(),
        }
    }

    pub fn header(&self, header: &[String]) -> String {
        let rule: Vec<String> = self.widths.iter().map(|width| "-".repeat(*width)).collect();
        self.row(header) + &self.row(&rule)
    }

    pub fn row(&self, cells: &[String]) -> String {
        let padded = cells.iter().zip(&self.widths).zip(&self.is_number).map(
            |((cell, width), is_number)| {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if *is_number { padding + cell } else { cell.clone() + &padding }
            },
        );
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    }
}

/// A whole table.
pub fn render(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let header: Vec<String> = header.iter().map(|name| name.to_string()).collect();
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let table = Table::new(&header, &rows);
    table.header(&header) + &rows.iter().map(|row| table.row(row)).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_cut_by_their_width_and_lose_their_control_characters() {
        assert_eq!(shortened("你好世界你好", 6), "你好…");
        assert_eq!(shortened("a\x1b[2J\n", 40), "a\\u{1b}[2J\\n");
    }
}
