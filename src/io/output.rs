//! Where rows are written: one file, or shards with Data-Juicer's names.

use std::fs::{self, File};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use datafusion::common::Result;

use super::staged::Staged;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OutputFormat {
    Jsonl,
    /// One array.
    Json,
    Parquet,
}

impl OutputFormat {
    /// The one that is `asked` for by name, or else that of the suffix.
    pub fn of(path: &Path, asked: Option<&str>) -> Option<Self> {
        match asked.or_else(|| path.extension()?.to_str())?.to_ascii_lowercase().as_str() {
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "json" => Some(Self::Json),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }

    pub fn suffix(self) -> &'static str {
        ["jsonl", "json", "parquet"][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Output {
    pub path: PathBuf,
    pub format: OutputFormat,
    /// The most bytes in a shard: as they are written or, for Parquet, before they are encoded.
    pub shard_size: Option<NonZeroU64>,
}

impl Output {
    pub fn whole(path: PathBuf, format: OutputFormat) -> Self {
        Self { path, format, shard_size: None }
    }

    /// The bytes that a file has room for.
    pub fn room(&self) -> u64 {
        self.shard_size.map_or(u64::MAX, u64::from)
    }

    /// Data-Juicer cuts the name at its first dot.
    fn stem(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.split('.').next().unwrap_or_default().to_owned()
    }

    fn shard(&self, index: usize, count: usize) -> PathBuf {
        let (stem, suffix, width) =
            (self.stem(), self.format.suffix(), count.to_string().len() + 1);
        self.path.with_file_name(format!("{stem}-{index:0width$}-of-{count:0width$}.{suffix}"))
    }

    /// Whether another output, such as `wiki.de.jsonl` beside `wiki.en.jsonl`, has the same shards.
    pub fn shares_shards(&self) -> bool {
        self.path.file_stem().is_some_and(|stem| *stem != *self.stem())
    }

    /// The files beside it that are named like its shards, in order.
    pub fn old_shards(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path.with_file_name(".")).into_iter().flatten().flatten();
        let names = entries
            .map(|entry| entry.file_name())
            .filter(|it| self.has_shard(&it.to_string_lossy()));
        let mut shards: Vec<PathBuf> = names.map(|name| self.path.with_file_name(name)).collect();
        shards.sort();
        shards
    }

    /// Whether a file beside it with this name could be one of its shards.
    pub fn has_shard(&self, name: &str) -> bool {
        let numbers = name.strip_prefix(&format!("{}-", self.stem()));
        let numbers = numbers.and_then(|it| it.strip_suffix(&format!(".{}", self.format.suffix())));
        let numbers = numbers.and_then(|it| it.split_once("-of-"));
        numbers
            .is_some_and(|(index, count)| [index, count].iter().all(|it| it.parse::<u64>().is_ok()))
    }
}

/// The files of an output while they are written.
pub struct Parts {
    pub output: Output,
    staged: Vec<Staged>,
}

impl Parts {
    pub fn new(output: Output) -> Self {
        Self { output, staged: Vec::new() }
    }

    pub fn open_next(&mut self) -> Result<File> {
        // A shard's name has their number in it, which is known only at the end.
        let unnamed = self.output.shard_size.map(|_| self.output.shard(0, 0));
        let (staged, file) = Staged::create(unnamed.as_ref().unwrap_or(&self.output.path))?;
        self.staged.push(staged);
        Ok(file)
    }

    pub fn finish(self) -> Result<Vec<Staged>> {
        let (count, staged) = (self.staged.len(), self.staged);
        if self.output.shard_size.is_none() {
            return Ok(staged);
        }
        staged
            .into_iter()
            .enumerate()
            .map(|(index, it)| it.named(self.output.shard(index, count)))
            .collect()
    }
}
