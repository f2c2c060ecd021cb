//! Where rows are written: one file, shards with Data-Juicer's names, or Hive partitions.

mod claim;
pub mod csv;
mod gzip;
mod parts;
pub mod shards;
mod sink;
mod staged;
pub mod text;

use std::fs;
use std::num::NonZeroU64;
use std::path::{Component, Path, PathBuf};

use datafusion::common::Result;
use dj_sql_formats::Kind;
use xxhash_rust::xxh3::xxh3_64;

pub use claim::{Claim, STAGE, private_folder};
pub use parts::{Parts, Shelf, Written};
pub use staged::{Staged, publish};

use super::blob::Blob;
use super::compression::Compression;
use super::format::Format;
use super::storage::{Storage, address, folder_of};
use super::write_error;

pub const STATS_SUFFIX: &str = "_stats.jsonl";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OutputFormat {
    Jsonl,
    /// One array.
    Json,
    Csv,
    Tsv,
    Parquet,
    Arrow,
    /// A WebDataset.
    Tar,
}

impl OutputFormat {
    /// The one that is `asked` for by name, or else that of the suffix.
    pub fn of(path: &Path, asked: Option<&str>) -> Option<Self> {
        let plain = Compression::split(path).0;
        let suffix = asked.or_else(|| plain.extension()?.to_str())?.to_ascii_lowercase();
        match Format::named(if suffix == "webdataset" { "tar" } else { &suffix })? {
            // `.arrows` promises a stream, and what is written is a file.
            _ if suffix == "arrows" => None,
            (_, Some(_)) | (Format::Lines(Kind::Text) | Format::Media(_), _) => None,
            (Format::Lines(Kind::Json), _) => {
                Some(if suffix == "json" { Self::Json } else { Self::Jsonl })
            }
            (Format::Lines(Kind::Csv), _) => Some(Self::Csv),
            (Format::Lines(Kind::Tsv), _) => Some(Self::Tsv),
            (Format::Parquet, _) => Some(Self::Parquet),
            (Format::Arrow, _) => Some(Self::Arrow),
            (Format::Tar, _) => Some(Self::Tar),
        }
    }

    pub fn suffix(self) -> &'static str {
        ["jsonl", "json", "csv", "tsv", "parquet", "arrow", "tar"][self as usize]
    }

    pub fn is_json(self) -> bool {
        matches!(self, Self::Jsonl | Self::Json)
    }

    /// Whether its rows follow one another, so that it can be compressed, and continued after any.
    pub fn is_stream(self) -> bool {
        !matches!(self, Self::Parquet | Self::Arrow)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Output {
    /// A file or, for partitions, a folder.
    pub path: PathBuf,
    pub format: OutputFormat,
    pub compression: Option<Compression>,
    /// The most bytes in a shard, before they are compressed or encoded as columns.
    pub shard_size: Option<NonZeroU64>,
    /// The columns that name the folders.
    pub partitioned_by: Vec<String>,
    /// Whether a text in CSV that a spreadsheet would run gets a `'` before it.
    pub escapes_formulas: bool,
}

/// The name of `output` without its suffixes.
fn stem(output: &Path) -> String {
    Compression::split(output).0.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Where a job that writes `output` keeps its records.
pub fn run_folder(output: &Path) -> PathBuf {
    output.with_file_name(format!("_{}.run", stem(output)))
}

/// What tells the records of `output` from those of one with its name in another folder, if they
/// could share `run_folder`.
pub fn folder_tag(output: &Path, run_folder: &Path) -> String {
    match folder_of(output) {
        own if own == folder_of(run_folder) => String::new(),
        own => format!("-{:08x}", xxh3_64(own.as_os_str().as_encoded_bytes()) as u32),
    }
}

/// Data-Juicer's name for the statistics file that goes with `output`.
pub fn stats_file(output: &Path) -> PathBuf {
    output.with_file_name(stem(output) + STATS_SUFFIX)
}

impl Output {
    /// One file, compressed as its name says.
    pub fn whole(path: PathBuf, format: OutputFormat) -> Self {
        let (compression, partitioned_by) = (Compression::split(&path).1, Vec::new());
        Self {
            path,
            format,
            compression,
            shard_size: None,
            partitioned_by,
            escapes_formulas: false,
        }
    }

    /// Whether its compressed pieces are [parts of one member](gzip), and not members themselves.
    fn is_one_member(&self) -> bool {
        self.format == OutputFormat::Tar && self.compression == Some(Compression::Gzip)
    }

    pub fn is_partitioned(&self) -> bool {
        !self.partitioned_by.is_empty()
    }

    pub fn run_folder(&self) -> PathBuf {
        // A folder's name has no suffix, whatever dots are in it.
        run_folder(&if self.is_partitioned() {
            self.path.with_added_extension("folder")
        } else {
            self.path.clone()
        })
    }

    pub fn is_one_file(&self) -> bool {
        self.shard_size.is_none() && !self.is_partitioned()
    }

    /// The bytes that a file has room for.
    pub fn room(&self) -> u64 {
        self.shard_size.map_or(u64::MAX, u64::from)
    }

    /// The part of it in the folders with these names.
    pub fn partition(&self, folders: &str) -> Self {
        let path = self.path.join(folders).join(format!("data.{}", self.suffix()));
        Self { path, partitioned_by: Vec::new(), ..self.clone() }
    }

    /// The folder that its files are in.
    pub fn folder(&self) -> &Path {
        if self.is_partitioned() { &self.path } else { self.path.parent().unwrap_or(&self.path) }
    }

    fn suffix(&self) -> String {
        let compression = self.compression.map(|it| format!(".{}", it.suffix()));
        format!("{}{}", self.format.suffix(), compression.unwrap_or_default())
    }

    /// Data-Juicer cuts the name at its first dot.
    fn shard_stem(&self) -> String {
        stem(&self.path).split('.').next().unwrap_or_default().to_owned()
    }

    /// The name of one of its `count` files.
    pub fn file(&self, index: usize, count: usize) -> PathBuf {
        if self.shard_size.is_none() {
            return self.path.clone();
        }
        let (stem, suffix, width) = (self.shard_stem(), self.suffix(), count.to_string().len() + 1);
        self.path.with_file_name(format!("{stem}-{index:0width$}-of-{count:0width$}.{suffix}"))
    }

    /// Whether another output, such as `wiki.de.jsonl` beside `wiki.en.jsonl`, has the same shards.
    pub fn shares_shards(&self) -> bool {
        self.shard_size.is_some() && !self.is_partitioned() && stem(&self.path) != self.shard_stem()
    }

    /// A path that it has in common with any output whose files could be mixed with its own.
    fn key(&self) -> PathBuf {
        let shared = format!("{}.{}", self.shard_stem(), self.suffix());
        if self.shares_shards() { self.path.with_file_name(shared) } else { self.path.clone() }
    }

    /// Whether the file at this path in its [folder](Self::folder) would be taken for a part of it.
    pub fn has_part(&self, name: &Path) -> bool {
        if self.is_partitioned() {
            let is_plain = |part| matches!(part, Component::Normal(it) if !it.as_encoded_bytes().starts_with(b"."));
            return name.components().all(is_plain);
        }
        let numbers =
            name.to_str().and_then(|it| it.strip_prefix(&format!("{}-", self.shard_stem())));
        let numbers = numbers.and_then(|it| it.strip_suffix(&format!(".{}", self.suffix())));
        let numbers = numbers.and_then(|it| it.split_once("-of-"));
        numbers
            .is_some_and(|(index, count)| [index, count].iter().all(|it| it.parse::<u64>().is_ok()))
    }

    /// The files that there are of [those](Self::has_part), in order.
    pub fn old_parts(&self, storage: &Storage) -> Result<Vec<(PathBuf, Blob)>> {
        let mut files = Vec::new();
        if let Some(folder) = address(self.folder()) {
            let folder = glob::Pattern::escape(folder.trim_end_matches('/'));
            let pattern = match self.is_partitioned() {
                true => format!("{folder}/**/*"),
                false => format!("{folder}/{}-*-of-*", glob::Pattern::escape(&self.shard_stem())),
            };
            let objects =
                storage.stores.list(&pattern).map_err(|it| write_error(&self.path, it))?;
            let depth = self.folder().iter().count();
            for object in objects {
                let name: PathBuf = Path::new(object.address()).iter().skip(depth).collect();
                files.extend(
                    self.has_part(&name).then(|| (self.folder().join(name), Blob::remote(object))),
                );
            }
        } else {
            self.walk(Path::new(""), &mut files);
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }

    fn walk(&self, below: &Path, files: &mut Vec<(PathBuf, Blob)>) {
        for entry in
            fs::read_dir(self.folder().join(below).join(".")).into_iter().flatten().flatten()
        {
            let name = below.join(entry.file_name());
            let path = self.folder().join(&name);
            match self.has_part(&name).then(|| entry.metadata()) {
                Some(Ok(file)) if file.is_dir() && self.is_partitioned() => self.walk(&name, files),
                Some(Ok(file)) => files.push((path.clone(), Blob::local(path, &file))),
                _ => {}
            }
        }
    }
}
