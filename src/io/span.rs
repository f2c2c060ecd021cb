//! A run of a table's rows that can be read without the others.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use dj_sql_formats::Kind;
use serde::{Deserialize, Serialize};

use super::Place;
use super::format::Format;
use super::input_file::InputFile;
use crate::pool::BATCH_BYTES;

/// Within a file, it can start and end only at a line of plain JSONL, or at a row group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub start: Place,
    pub end: Place,
}

impl Span {
    /// Its part of `files` as a table of its own, and where in that it starts.
    pub fn within(&self, files: &[InputFile]) -> Result<(Arc<[InputFile]>, Place)> {
        let ends_within = self.end.offset > 0;
        let own = files.get(self.start.file..self.end.file + usize::from(ends_within));
        let mut own = own.ok_or_else(|| internal_datafusion_err!("no such files"))?.to_vec();
        if let Some(last) = own.last_mut().filter(|_| ends_within) {
            last.end = Some(self.end.offset);
        }
        Ok((own.into(), Place { file: 0, ..self.start }))
    }
}

/// The line feeds in some bytes of a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breaks {
    pub count: u64,
    /// The offset after the first.
    pub first: Option<u64>,
}

impl Breaks {
    /// Whether `file` may have any at which it can be cut.
    pub fn may_be_in(file: &InputFile) -> bool {
        file.format == Format::Lines(Kind::Json) && file.compression.is_none()
    }

    /// It finds none in a file that has to be converted, such as one array.
    pub fn find(file: &InputFile, bytes: Range<u64>) -> io::Result<Self> {
        let (mut breaks, mut offset) = (Self::default(), bytes.start);
        if !file.is_lines()? {
            return Ok(breaks);
        }
        let content = file.blob.reader(offset)?.take(bytes.end.saturating_sub(offset));
        let mut content = BufReader::with_capacity(BATCH_BYTES, content);
        while let block @ [_, ..] = content.fill_buf()? {
            let first = || Some(offset + memchr::memchr(b'\n', block)? as u64 + 1);
            breaks.first = breaks.first.or_else(first);
            breaks.count += memchr::memchr_iter(b'\n', block).count() as u64;
            let length = block.len();
            offset += length as u64;
            content.consume(length);
        }
        Ok(breaks)
    }
}
