//! Data-Juicer's stats file.

use std::io::{self, Write};

use crate::flow::Flow;
use crate::{Analysis, Statistic, Values};

const CHUNK_BYTES: usize = 1 << 16;

impl Analysis {
    /// Writes Data-Juicer's stats file, with a line for each sampled row.
    ///
    /// NaN and infinities are `null`, and so is what could not be measured. Steps after one that
    /// splits or groups rows are left out, because their rows are others.
    pub fn write_stats(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(section) = self.sections.first() else { return Ok(()) };
        let flow = Flow::of(section);
        let mut columns = Vec::new();
        for column in self.columns().into_iter().filter(|column| column.section == 0) {
            let comma = if columns.is_empty() { "" } else { "," };
            columns.push((format!("{comma}{}:", serde_json::to_string(&column.name)?), column));
        }
        let mut chunk = Vec::with_capacity(2 * CHUNK_BYTES);
        for row in flow.rows() {
            chunk.extend_from_slice(br#"{"__dj__stats__":{"#);
            for (key, column) in &columns {
                chunk.extend_from_slice(key.as_bytes());
                if flow.is_measured(row, column.step) {
                    write_value(&mut chunk, column.statistic, row)?;
                } else {
                    chunk.extend_from_slice(b"null");
                }
            }
            chunk.extend_from_slice(b"}}\n");
            if chunk.len() >= CHUNK_BYTES {
                out.write_all(&chunk)?;
                chunk.clear();
            }
        }
        out.write_all(&chunk)
    }
}

fn write_value(out: &mut Vec<u8>, statistic: &Statistic, row: usize) -> serde_json::Result<()> {
    let write_number = |out: &mut Vec<u8>, number: f64| {
        if statistic.is_count && number as i64 as f64 == number {
            serde_json::to_writer(out, &(number as i64))
        } else {
            serde_json::to_writer(out, &number)
        }
    };
    match (&statistic.values, statistic.values.of(row)) {
        (Values::Labels(labels), _) => serde_json::to_writer(out, &labels[row])?,
        (_, None) => out.extend_from_slice(b"null"),
        (Values::Numbers(_), Some(numbers)) => write_number(out, numbers[0])?,
        (Values::Lists(_), Some(numbers)) => {
            out.push(b'[');
            for (index, number) in numbers.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_number(out, *number)?;
            }
            out.push(b']');
        }
    }
    Ok(())
}
