//! One output of text, or of samples: how its rows are encoded, and how they fill its files.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use dj_sql_formats::webdataset::{Draft, END, Naming};

use super::csv::Csv;
use super::{Output, OutputFormat, Parts, Staged, Written, gzip};
use crate::io::compression::Compression;
use crate::io::jsonl::Layout;
use crate::io::write_error;

/// What comes before a row of an array, but for the first.
const COMMA: &[u8] = b",\n";
const END_OF_ARRAY: &[u8] = b"\n]\n";

pub struct Encoder {
    layout: Layout,
    format: OutputFormat,
    csv: Option<Csv>,
    compression: Option<Compression>,
    is_one_member: bool,
}

/// Rows as they are written in the middle of a file.
#[derive(Default)]
pub struct Encoded {
    plain: Vec<u8>,
    /// Where each ends, unless each is a line.
    ends: Vec<usize>,
    compressed: Option<Vec<u8>>,
    /// What the keys of the samples after these depend on.
    naming: Naming,
}

impl Encoder {
    pub fn new(layout: Layout, output: &Output) -> Self {
        let Output { format, compression, escapes_formulas, .. } = *output;
        let separator = if format == OutputFormat::Tsv { b'\t' } else { b',' };
        let csv = matches!(format, OutputFormat::Csv | OutputFormat::Tsv)
            .then_some(Csv { separator, escapes_formulas });
        Self { layout, format, csv, compression, is_one_member: output.is_one_member() }
    }

    pub fn is_compressed(&self) -> bool {
        self.compression.is_some()
    }

    pub fn encode(&self, batches: &[RecordBatch]) -> Result<Encoded> {
        let mut all = Encoded::default();
        for batch in batches {
            let (bytes, ends) = match self.csv {
                Some(csv) => {
                    csv.encode(batch, &Vec::from_iter(self.layout.computed().map(|it| it.1)))?
                }
                None => (self.layout.encode(batch)?, Vec::new()),
            };
            all.ends.extend(ends.into_iter().map(|end| all.plain.len() + end));
            if self.format == OutputFormat::Json {
                for line in bytes.split_inclusive(|byte| *byte == b'\n') {
                    all.plain.extend_from_slice(COMMA);
                    all.plain.extend_from_slice(&line[..line.len() - 1]);
                    all.ends.push(all.plain.len());
                }
            } else if all.plain.is_empty() {
                all.plain = bytes;
            } else {
                all.plain.extend_from_slice(&bytes);
            }
        }
        self.compress(all)
    }

    /// `drafts` under these `keys`, which have left `naming` as it is.
    pub fn encode_samples(
        &self,
        drafts: Vec<Draft>,
        keys: &[String],
        naming: Naming,
    ) -> Result<Encoded> {
        let plain = Vec::with_capacity(drafts.iter().map(Draft::bytes).sum());
        let mut all = Encoded { plain, naming, ..Encoded::default() };
        for (draft, key) in drafts.into_iter().zip(keys) {
            draft.write(key, &mut all.plain);
            all.ends.push(all.plain.len());
        }
        self.compress(all)
    }

    fn compress(&self, mut all: Encoded) -> Result<Encoded> {
        let compression = self.compression.filter(|_| !all.plain.is_empty());
        all.compressed =
            compression.map(|it| compressed(&all.plain, it, self.is_one_member)).transpose()?;
        Ok(all)
    }
}

fn compressed(plain: &[u8], compression: Compression, is_one_member: bool) -> io::Result<Vec<u8>> {
    if is_one_member { gzip::piece(plain) } else { compression.member(plain) }
}

pub struct Sink {
    parts: Parts,
    file: File,
    written: Written,
    /// What each file starts with.
    header: Vec<u8>,
}

impl Sink {
    pub fn open(mut parts: Parts, encoder: &Encoder, written: Written) -> Result<Self> {
        let header = encoder.csv.map(|csv| csv.header(encoder.layout.computed().map(|it| it.0)));
        Ok(Self {
            file: parts.resume(&written)?,
            parts,
            written,
            header: header.unwrap_or_default(),
        })
    }

    fn is_array(&self) -> bool {
        self.parts.output.format == OutputFormat::Json
    }

    /// What each file with rows ends with.
    fn ending(&self) -> &'static [u8] {
        match self.parts.output.format {
            OutputFormat::Json => END_OF_ARRAY,
            OutputFormat::Tar => END,
            _ => &[],
        }
    }

    pub fn naming(&self) -> Naming {
        let (count, last) = self.written.named.clone();
        Naming { count, last }
    }

    pub fn append(
        &mut self,
        Encoded { plain, ends, compressed, naming }: &Encoded,
    ) -> Result<Written> {
        self.written.named = (naming.count, naming.last.clone());
        let room = self.parts.output.room().saturating_sub(self.ending().len() as u64);
        let has_start = self.written.filled > 0 || (self.header.is_empty() && !self.is_array());
        if plain.is_empty() || (has_start && self.written.filled + plain.len() as u64 <= room) {
            self.put(compressed.as_ref().unwrap_or(plain), plain)?;
            return Ok(self.written.clone());
        }
        let lines = ends.is_empty().then(|| memchr::memchr_iter(b'\n', plain).map(|at| at + 1));
        let (mut pending, mut start) = (Vec::new(), 0);
        for end in ends.iter().copied().chain(lines.into_iter().flatten()) {
            let mut row = &plain[std::mem::replace(&mut start, end)..end];
            let filled = self.written.filled + pending.len() as u64;
            if filled > 0 && filled + row.len() as u64 > room {
                self.write(&std::mem::take(&mut pending))?;
                self.close()?;
                self.file = self.parts.open_next()?;
                Arc::make_mut(&mut self.written.closed).push(self.written.bytes);
                (self.written.bytes, self.written.filled, self.written.checksum) = (0, 0, 0);
            }
            if self.written.filled == 0 && pending.is_empty() {
                pending.extend_from_slice(if self.is_array() { b"[" } else { &self.header });
                row = &row[usize::from(self.is_array())..];
            }
            pending.extend_from_slice(row);
        }
        self.write(&pending).map(|()| self.written.clone())
    }

    fn write(&mut self, plain: &[u8]) -> Result<()> {
        match self.parts.output.compression {
            // An empty file is no valid compressed one.
            Some(compression) if !plain.is_empty() || self.written.bytes == 0 => {
                self.put(&compressed(plain, compression, self.parts.output.is_one_member())?, plain)
            }
            _ => self.put(plain, plain),
        }
    }

    fn put(&mut self, bytes: &[u8], plain: &[u8]) -> Result<()> {
        if self.parts.output.is_one_member() && !plain.is_empty() {
            if self.written.bytes == 0 {
                self.put(gzip::HEADER, &[])?;
            }
            self.written.checksum = gzip::checksum(self.written.checksum, plain);
        }
        self.written.bytes += bytes.len() as u64;
        self.written.filled += plain.len() as u64;
        self.file.write_all(bytes).map_err(|error| write_error(&self.parts.output.path, error))
    }

    fn close(&mut self) -> Result<()> {
        self.parts.close(self.written.filled);
        match (self.is_array(), self.written.filled) {
            (true, 0) => self.write(b"[]\n"),
            _ if self.parts.output.is_one_member() => {
                self.write(self.ending())?;
                self.put(&gzip::trailer(self.written.checksum, self.written.filled), &[])
            }
            _ if !self.ending().is_empty() => self.write(self.ending()),
            (_, 0) => self.write(&self.header.clone()),
            _ => Ok(()),
        }
    }

    pub fn finish(mut self) -> Result<Vec<Staged>> {
        self.close().map(|()| self.parts.finish())
    }
}
