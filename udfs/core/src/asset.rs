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
