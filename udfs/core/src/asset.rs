//! Files that an operator needs, and that dj-sql does not ship.

use std::path::PathBuf;

use crate::{OperatorError, Progress};

/// A model, a word list or a tokenizer. Making one touches neither the disk nor the network, so a
/// recipe can be checked and printed without it.
pub trait Asset: Send + Sync {
    /// Its file's name, or its repository's.
    fn name(&self) -> String;

    /// Where it is published, if it is.
    fn address(&self) -> Option<String>;

    /// Where it is, or else where it belongs.
    fn path(&self) -> PathBuf;

    /// Whether it is on this machine.
    fn is_present(&self) -> bool;

    /// Downloads it, unless it is present. It appears whole or not at all.
    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError>;

    /// Reads it, unless it has been read. The engine calls this before a job's first row.
    fn load(&self, progress: &dyn Progress) -> Result<(), OperatorError>;
}

/// Where a [`Model`](crate::Model)'s files come from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Origin {
    /// See [`Asset::name`].
    pub name: String,
    /// See [`Asset::address`].
    pub address: Option<String>,
    /// See [`Asset::path`].
    pub path: PathBuf,
}

/// Makes a load fail where it would download, to learn whether all is on this machine.
pub struct NoDownloads;

impl Progress for NoDownloads {
    fn download(&self, _: &str, _: u64, _: Option<u64>) {}

    fn may_download(&self) -> bool {
        false
    }
}
