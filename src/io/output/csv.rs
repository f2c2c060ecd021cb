//! Turns rows into CSV, as RFC 4180 has it. Arrow's writer gives null and the empty text the same
//! cell, and refuses lists and structs.

use arrow::array::{Array, AsArray, RecordBatch};
use datafusion::common::Result;

use crate::io::json::{ValueEncoder, holds_json, unescape};

/// What makes a spreadsheet take a cell for a formula.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\n'];

#[derive(Debug, Clone, Copy)]
pub struct Csv {
    pub separator: u8,
    pub escapes_formulas: bool,
}

impl Csv {
    pub fn header<'a>(self, names: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let mut out = Vec::new();
        for name in names {
            self.text(name, &mut out);
            out.push(self.separator);
        }
        out.pop();
        out.push(b'\n');
        out
    }

    /// The rows of these `columns`, and where each ends.
    pub fn encode(self, batch: &RecordBatch, columns: &[usize]) -> Result<(Vec<u8>, Vec<usize>)> {
        let cells = columns.iter().map(|index| {
            let (field, column) = (&batch.schema_ref().fields()[*index], batch.column(*index));
            let texts = column.as_string_view_opt().filter(|_| !holds_json(field));
            Ok((ValueEncoder::new(field, column)?, texts))
        });
        let mut cells = cells.collect::<Result<Vec<_>>>()?;
        let (mut out, mut ends, mut json, mut buffer) =
            (Vec::new(), Vec::new(), Vec::new(), String::new());
        for row in 0..batch.num_rows() {
            for (encoder, texts) in &mut cells {
                if let Some(texts) = texts.filter(|texts| texts.is_valid(row)) {
                    self.text(texts.value(row), &mut out);
                } else if !encoder.is_null(row) {
                    json.clear();
                    encoder.encode(row, &mut json);
                    let json = String::from_utf8_lossy(&json);
                    match json.trim_start() {
                        text if text.starts_with('"') => {
                            self.text(unescape(text.trim_end(), &mut buffer), &mut out)
                        }
                        nested if nested.starts_with(['[', '{']) => self.text(nested, &mut out),
                        plain => out.extend_from_slice(plain.as_bytes()),
                    }
                } else if columns.len() == 1 {
                    // Readers skip an empty line.
                    self.text("", &mut out);
                }
                out.push(self.separator);
            }
            out.pop();
            out.push(b'\n');
            ends.push(out.len());
        }
        Ok((out, ends))
    }

    fn text(self, text: &str, out: &mut Vec<u8>) {
        let bytes = text.as_bytes();
        // With formulas escaped, a spreadsheet that splits at another sign must not start a cell.
        let is_quoted = self.escapes_formulas
            || text.trim().len() != text.len()
            || text.is_empty()
            || memchr::memchr3(b'"', b'\n', b'\r', bytes).is_some()
            // Any that a reader might take for the separator.
|| memchr::memchr3(self.separator, b';', b'|', bytes).is_some() || bytes.contains(&b'\t');
        if !is_quoted {
            return out.extend_from_slice(bytes);
        }
        out.push(b'"');
        if self.escapes_formulas && text.trim_start_matches(' ').starts_with(FORMULA_STARTS) {
            out.push(b'\'');
        }
        for piece in text.split_inclusive('"') {
            out.extend_from_slice(piece.as_bytes());
            out.extend(piece.ends_with('"').then_some(b'"'));
        }
        out.push(b'"');
    }
}
