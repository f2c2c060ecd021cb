//! What a file's name, or else its start, says of its format.

use std::io::{self, Read};
use std::path::Path;

use dj_sql_formats::{Content, Kind, Medium, TEXT_SUFFIXES};

use super::compression::Compression;

pub const KNOWN: &str = "Parquet, Arrow, JSON, JSON Lines, CSV, TSV, plain text, WebDataset and \
                         media, each known by its suffix. All but Parquet, Arrow and media can \
                         also end in .gz, .zst, .bz2 or .xz";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// It is JSON Lines, or is read as that.
    Lines(Kind),
    Parquet,
    /// Arrow IPC, as a file or as a stream.
    Arrow,
    /// A shard of a WebDataset.
    Tar,
    /// The file is one row, and is not opened.
    Media(Medium),
}

/// The formats that can make one table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Lines,
    /// Those that store columns, with their types.
    Columns,
    Samples,
    Media,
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
            "tar" => Self::Tar,
            _ if let Some(medium) = Medium::of_suffix(suffix) => Self::Media(medium),
            _ => TEXT_SUFFIXES.contains(&suffix).then_some(Self::Lines(Kind::Text))?,
        })
    }

    /// What a file's name stands for.
    pub fn of(path: &Path) -> Option<Packing> {
        let (path, compression) = Compression::split(path);
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let format = Self::of_suffix(name.rsplit_once('.')?.1)?;
        let is_streamed = matches!(format.family(), Family::Lines | Family::Samples);
        (is_streamed || compression.is_none()).then_some((format, compression))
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
        if start.get(257..263).is_some_and(|it| it == b"ustar\0" || it == b"ustar ")
            && start.contains(&0)
        {
            return Ok((Self::Tar, compression));
        }
        // Past a byte-order mark, and the zeros of UTF-16.
        let is_json =
            matches!(start.iter().find(|it| it.is_ascii_graphic()), None | Some(b'{' | b'['));
        Ok((Self::Lines(if is_json { Kind::Json } else { Kind::Csv }), compression))
    }

    pub fn family(self) -> Family {
        match self {
            Self::Lines(_) => Family::Lines,
            Self::Parquet | Self::Arrow => Family::Columns,
            Self::Tar => Family::Samples,
            Self::Media(_) => Family::Media,
        }
    }

    /// Whether `path` is named like a file of rows.
    pub fn is_table(path: &Path) -> bool {
        Self::of(path)
            .is_some_and(|(format, _)| !matches!(format, Self::Lines(Kind::Text) | Self::Media(_)))
    }
}
