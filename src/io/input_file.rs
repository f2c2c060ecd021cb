//! One file of a table: what its name says of it, and its content.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use datafusion::common::Result;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use dj_sql_formats::{Content, Kind, Layout, TEXT_SUFFIXES};

use super::read_error;
use crate::report::Listener;

/// How often a table says what it has assumed of a file.
const MOST_NOTICES: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// It is JSON Lines, or is read as that.
    Lines(Kind),
    Parquet,
}

impl Format {
    fn of_suffix(suffix: &str) -> Option<Self> {
        Some(Self::Lines(match suffix {
            "parquet" => return Some(Self::Parquet),
            "jsonl" | "ndjson" | "json" => Kind::Json,
            "csv" => Kind::Csv,
            "tsv" => Kind::Tsv,
            _ => TEXT_SUFFIXES.contains(&suffix).then_some(Kind::Text)?,
        }))
    }

    /// The format and the compression that a file's name stands for.
    pub fn of(path: &Path) -> Option<(Self, FileCompressionType)> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        let (name, compression) = match name.rsplit_once('.')? {
            (rest, "gz") => (rest, FileCompressionType::GZIP),
            (rest, "zst" | "zstd") => (rest, FileCompressionType::ZSTD),
            (rest, "bz2") => (rest, FileCompressionType::BZIP2),
            (rest, "xz") => (rest, FileCompressionType::XZ),
            _ => (name.as_str(), FileCompressionType::UNCOMPRESSED),
        };
        let format = Self::of_suffix(name.rsplit_once('.')?.1)?;
        (format != Self::Parquet || !compression.is_compressed()).then_some((format, compression))
    }

    /// Whether `path` is named like a file of rows.
    pub fn is_table(path: &Path) -> bool {
        Self::of(path).is_some_and(|(format, _)| format != Self::Lines(Kind::Text))
    }
}

/// What the files of one table are looked at with.
#[derive(Debug, Default)]
pub struct Surveyor {
    /// The columns that stay text, however they look.
    texts: Vec<String>,
    listener: Listener,
    notices: AtomicUsize,
}

impl Surveyor {
    /// `files`, to be looked at afresh with these.
    pub fn assign(files: &[InputFile], texts: Vec<String>, listener: Listener) -> Arc<[InputFile]> {
        let surveyor = Arc::new(Self { texts, listener, notices: AtomicUsize::new(0) });
        let afresh = |file: &InputFile| InputFile {
            surveyor: surveyor.clone(),
            layout: Arc::default(),
            ..file.clone()
        };
        files.iter().map(afresh).collect()
    }

    fn tell(&self, path: &Path, notice: &str) {
        match self.notices.fetch_add(1, Ordering::Relaxed) {
            ..MOST_NOTICES => self.listener.notice(&format!("{}: {notice}", path.display())),
            MOST_NOTICES => self.listener.notice("more files are read with such assumptions"),
            _ => {}
        }
    }
}

#[derive(Debug, Clone)]
pub struct InputFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// The index of its location among those of its table.
    pub source: usize,
    pub format: Format,
    surveyor: Arc<Surveyor>,
    compression: FileCompressionType,
    /// Found when it is first read.
    layout: Arc<OnceLock<Layout>>,
}

impl InputFile {
    /// The file at `path`, if its name is that of a format that can be read.
    pub fn recognise(path: &Path) -> Result<Option<Self>> {
        let Some((format, compression)) = Format::of(path) else { return Ok(None) };
        let bytes = match fs::metadata(path) {
            Ok(file) if file.is_file() => file.len(),
            // A folder of sources may well have a broken link.
            _ if !Format::is_table(path) => return Ok(None),
            // Its start would be used up in finding the columns, and those rows lost.
            Ok(_) => return Err(read_error(path, "it is not a regular file")),
            Err(error) => return Err(read_error(path, error)),
        };
        let (path, (surveyor, layout)) = (path.to_owned(), Default::default());
        Ok(Some(Self { path, bytes, source: 0, format, surveyor, compression, layout }))
    }

    /// As Data-Juicer has it: in lower case, and with that of the compression.
    pub fn suffix(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let dot = name.rmatch_indices('.').nth(self.is_compressed().into());
        name[dot.map_or(0, |(at, _)| at)..].to_owned()
    }

    pub fn is_compressed(&self) -> bool {
        self.compression.is_compressed()
    }

    pub fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(|error| read_error(&self.path, error))
    }

    fn content(&self) -> io::Result<Content> {
        self.compression.convert_read(File::open(&self.path)?).map_err(io::Error::other)
    }

    /// Its rows as JSON lines, and whether they had to be [converted](Layout::convert).
    pub fn lines(&self) -> io::Result<(Content, bool)> {
        let Format::Lines(kind) = self.format else {
            return Err(io::Error::other("it is not text"));
        };
        let layout = match self.layout.get() {
            Some(layout) => layout,
            None => {
                let found = Layout::survey(kind, &|| self.content(), &self.surveyor.texts)?;
                self.layout.get_or_init(|| {
                    found
                        .notices()
                        .iter()
                        .for_each(|notice| self.surveyor.tell(&self.path, notice));
                    found
                })
            }
        };
        Ok(if layout.is_lines() {
            (self.content()?, false)
        } else {
            (layout.convert(self.content()?), true)
        })
    }
}
