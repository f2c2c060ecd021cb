//! Splits rows into cells. csv-core is not used, as it accepts any quoting without a word, and
//! bad quoting is what tells a damaged row, or a TSV file whose quotes are text.

use std::io;
use std::ops::Range;

use crate::input::{Input, find_line_end};

/// More cells than this are not kept, so that a line of separators takes no more than its size.
pub const MAX_CELLS: usize = 100_000;

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    /// None for a single column.
    pub separator: Option<u8>,
    pub quotes: bool,
    /// Whether a space after a separator belongs to it.
    pub spaced: bool,
}

pub struct Cell {
    /// Without the quotes around it.
    pub span: Range<usize>,
    pub quoted: bool,
}

/// What is wrong with a row's quotes, from the least harm to the most.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    #[default]
    None,
    /// Text follows a closing quote.
    Stray,
    /// The same in a cell of several lines, which may really be rows.
    Runaway,
    Unclosed,
}

#[derive(Default)]
pub struct Row {
    pub cells: Vec<Cell>,
    pub width: usize,
    /// The number of cells up to the last that is not empty.
    pub used: usize,
    pub flaw: Flaw,
    /// In bytes, with the first byte of the line's end.
    pub length: usize,
}

impl Row {
    /// Moves past this row, and reads the one that `input.rest()` then starts with.
    pub fn next(&mut self, input: &mut Input, dialect: Dialect) -> io::Result<bool> {
        input.advance(std::mem::take(&mut self.length));
        loop {
            let is_end = |byte: &&u8| matches!(byte, b'\n' | b'\r');
            input.advance(input.rest().iter().take_while(is_end).count());
            if input.rest().is_empty() && input.ended {
                return Ok(false);
            }
            if self.split(input.rest(), dialect) || input.ended {
                return Ok(true);
            }
            self.length = 0;
            input.extend()?;
        }
    }

    /// Reads the row that `text` starts with, and says whether a line end finishes it.
    pub fn split(&mut self, text: &[u8], dialect: Dialect) -> bool {
        self.cells.clear();
        (self.width, self.used, self.flaw, self.length) = (0, 0, Flaw::None, text.len());
        let separator = dialect.separator.unwrap_or(b'\n');
        let cell_end = |from: usize| from + cell_length(&text[from..], separator);
        let mut at = 0;
        loop {
            let quoted = dialect.quotes && text.get(at) == Some(&b'"');
            let (span, end) = if quoted {
                let Some(close) = closing_quote(text, at + 1) else {
                    self.flaw = Flaw::Unclosed;
                    return false;
                };
                let end = cell_end(close + 1);
                if text[close + 1..end].iter().any(|byte| *byte != b' ') {
                    let spans_lines = find_line_end(&text[at..close]).is_some();
                    self.flaw =
                        self.flaw.max(if spans_lines { Flaw::Runaway } else { Flaw::Stray });
                }
                (at + 1..close, end)
            } else {
                let end = cell_end(at);
                (at..end, end)
            };
            self.width += 1;
            if !span.is_empty() {
                self.used = self.width;
            }
            if self.width <= MAX_CELLS {
                self.cells.push(Cell { span, quoted });
            }
            match text.get(end) {
                None => return false,
                Some(b'\n' | b'\r') => {
                    self.length = end + 1;
                    return true;
                }
                _ => at = end + 1 + usize::from(dialect.spaced && text.get(end + 1) == Some(&b' ')),
            }
        }
    }

    /// The cells of `text`, with their quotes still doubled.
    pub fn values<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.cells.iter().map(|cell| &text[cell.span.clone()])
    }

    /// Whether there is nothing but separators and white space. A lone `""` is an empty text.
    pub fn is_blank(&self, text: &[u8]) -> bool {
        let is_blank = |cell: &Cell| match cell.quoted {
            true => cell.span.is_empty() && self.width > 1,
            false => text[cell.span.clone()].trim_ascii_start().is_empty(),
        };
        self.flaw == Flaw::None && self.used <= MAX_CELLS && self.cells.iter().all(is_blank)
    }
}

fn cell_length(text: &[u8], separator: u8) -> usize {
    // Most cells end before memchr would have started.
    let (near, far) = text.split_at(text.len().min(12));
    near.iter().position(|byte| *byte == separator || matches!(byte, b'\n' | b'\r')).unwrap_or_else(
        || near.len() + memchr::memchr3(separator, b'\n', b'\r', far).unwrap_or(far.len()),
    )
}

fn closing_quote(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}
