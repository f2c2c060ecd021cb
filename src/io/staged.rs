//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use datafusion::common::Result;
use tempfile::{NamedTempFile, TempPath};

use super::write_error;

const NOT_A_FILE: &str = "it exists and is not a regular file";

/// A file being written under a hidden name beside its final one. Dropping it removes it.
#[derive(Debug)]
pub struct Staged {
    temporary: TempPath,
    path: PathBuf,
}

impl Staged {
    /// Creates the file and its folder.
    pub fn create(path: &Path) -> Result<(Self, File)> {
        let (file, temporary, target) = open(path).map_err(|error| write_error(path, error))?;
        Ok((Self { temporary, path: target }, file))
    }

    /// The same file, to get another name in its folder.
    pub fn named(self, path: PathBuf) -> Result<Self> {
        match fs::metadata(&path) {
            Ok(existing) if !existing.is_file() => return Err(write_error(&path, NOT_A_FILE)),
            Ok(existing) => fs::set_permissions(&self.temporary, existing.permissions())
                .map_err(|error| write_error(&path, error))?,
            Err(_) => {}
        }
        Ok(Self { path, ..self })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives the file its final name, in place of what was there.
    pub fn commit(self) -> Result<()> {
        self.temporary.persist(&self.path).map_err(|error| write_error(&self.path, error.error))
    }
}

fn open(path: &Path) -> io::Result<(File, TempPath, PathBuf)> {
    // A link is written through, and a device or a pipe is never replaced by a file.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let existing = fs::metadata(&target).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Err(io::Error::other(NOT_A_FILE));
    }
    let folder = target.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)?;
    // Not tempfile's own way to create it, whose permissions let no one else read the output.
    let staged: NamedTempFile = tempfile::Builder::new()
        .prefix(".dj-sql-")
        .suffix(".tmp")
        .make_in(folder, |path| File::create_new(path))?;
    let (file, temporary) = staged.into_parts();
    if let Some(existing) = existing {
        file.set_permissions(existing.permissions())?;
    }
    Ok((file, temporary, target))
}

/// Replaces the file at `path` with what `fill` writes.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let (staged, mut file) = Staged::create(path)?;
    fill(&mut file).map_err(|error| write_error(path, error))?;
    staged.commit()
}
