//! What a file's name, or else its start, says of its format.

use std::io::{self, Read};
use std::path::Path;

use dj_sql_formats::{Content, Kind, TEXT_SUFFIXES};

use super::compression::Compression;

pub const KNOWN: &str = "Parquet, Arrow, JSON, JSON Lines, CSV, TSV and plain text, \
                         each known by its suffix, after which can come .gz, .zst, .bz2 or .xz";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// It is JSON Lines, or is read as that.
    Lines(Kind),
    Parquet,
    /// Arrow IPC, as a file or as a stream.
    Arrow,
}

/// A format, and the compression around it.
pub type Packing = (Format, Option<Compression>);

impl Format {
    fn of_suffix(suffix: &str) -> Option<Self> {
        Some(match suffix {
            "parquet" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "jsonl" | "ndjson" | "json" => Self::Lines(Kind::Json),
            "csv" => Self::Lines(Kind::Csv),
            "tsv" => Self::Lines(Kind::Tsv),
            _ => TEXT_SUFFIXES.contains(&suffix).then_some(Self::Lines(Kind::Text))?,
        })
    }

    /// What a file's name stands for.
    pub fn of(path: &Path) -> Option<Packing> {
        let (path, compression) = Compression::split(path);
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let format = Self::of_suffix(name.rsplit_once('.')?.1)?;
        (!format.has_columns() || compression.is_none()).then_some((format, compression))
    }

    /// What a suffix such as `csv` or `jsonl.gz` stands for.
    pub fn named(suffix: &str) -> Option<Packing> {
        Self::of(format!("file.{suffix}").as_ref())
    }

    /// What the content looks like. Anything that is not recognised is taken for CSV.
    pub fn sniff(open: impl Fn() -> io::Result<Content>) -> io::Result<Packing> {
        let start = |content: Content| {
            let mut start = Vec::new();
            content.take(4096).read_to_end(&mut start).map(|_| start)
        };
        let stored = start(open()?)?;
        let compression = Compression::sniff(&stored);
        let start = match compression {
            Some(compression) => start(compression.decoder(open()?)?)?,
            None if stored.starts_with(b"PAR1") => return Ok((Self::Parquet, None)),
            None if stored.starts_with(b"ARROW1") || stored.starts_with(&[0xff; 4]) => {
                return Ok((Self::Arrow, None));
            }
            None => stored,
        };
        // Past a byte-order mark, and the zeros of UTF-16.
        let is_json =
            matches!(start.iter().find(|it| it.is_ascii_graphic()), None | Some(b'{' | b'['));
        Ok((Self::Lines(if is_json { Kind::Json } else { Kind::Csv }), compression))
    }

    /// Whether it is stored by columns, with their types.
    pub fn has_columns(self) -> bool {
        !matches!(self, Self::Lines(_))
    }

    /// Whether `path` is named like a file of rows.
    pub fn is_table(path: &Path) -> bool {
        Self::of(path).is_some_and(|(format, _)| format != Self::Lines(Kind::Text))
    }
}
