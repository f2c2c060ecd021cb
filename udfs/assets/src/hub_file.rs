//! A model that is one file of a Hugging Face repository.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dj_sql_core::{Asset, NoDownloads, OperatorError, Progress};

use crate::Repository;
use crate::shared::{Lazy, shared};

/// A file that is read as a `T` on first use, and downloaded then if need be.
pub struct HubFile<T, E> {
    repository: String,
    file: String,
    open: fn(&Path) -> Result<T, E>,
    value: Lazy<T>,
}

impl<T: Send + Sync + 'static, E: Display> HubFile<T, E> {
    /// `None` unless `name` has the form `owner/model/file` or `owner/model@revision/file`.
    pub fn new(name: &str, open: fn(&Path) -> Result<T, E>) -> Option<Self> {
        let (end, _) = name.match_indices('/').nth(1)?;
        let (repository, file) = (name[..end].to_owned(), name[end + 1..].to_owned());
        (!file.is_empty()).then(|| Self { repository, file, open, value: Lazy::default() })
    }

    /// What the file holds.
    pub fn get(&self) -> Result<&T, OperatorError> {
        self.value.get(|| self.read(&Repository::open(&self.repository, None)?))
    }

    fn locate(&self, progress: &dyn Progress) -> Result<PathBuf, OperatorError> {
        Repository::open(&self.repository, Some(progress))?.file(&self.file)
    }

    fn read(&self, repository: &Repository<'_>) -> Result<Arc<T>, OperatorError> {
        let path = repository.file(&self.file)?;
        shared(std::slice::from_ref(&path), || {
            (self.open)(&path).map_err(|problem| {
                OperatorError::new(format!("cannot read {}: {problem}", path.display()))
            })
        })
    }
}

impl<T: Send + Sync + 'static, E: Display> Asset for HubFile<T, E> {
    fn name(&self) -> String {
        format!("{}/{}", self.repository, self.file)
    }

    fn address(&self) -> Option<String> {
        Repository::origin_of(&self.repository).address
    }

    fn path(&self) -> PathBuf {
        self.locate(&NoDownloads).unwrap_or_else(|_| Repository::origin_of(&self.repository).path)
    }

    fn is_present(&self) -> bool {
        self.locate(&NoDownloads).is_ok()
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.locate(progress).map(drop)
    }

    fn load(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.value.load(|| self.read(&Repository::open(&self.repository, Some(progress))?))
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::testing::{Server, file};

    #[test]
    fn the_file_is_what_follows_the_repository() {
        let named = |name| HubFile::new(name, |path| std::fs::read_to_string(path));
        assert!(named("org/model").is_none() && named("org/model/").is_none());
        let (home, server) = (TempDir::new().unwrap(), Server::start(|_| file("weights")));
        let model = named("org/model/small/m.bin").unwrap();
        assert_eq!(model.repository, "org/model");
        assert_eq!(*model.read(&server.repository(&home, false)).unwrap(), "weights");
        assert!(server.requests()[0].contains("/org/model/resolve/main/small/m.bin"));
    }
}
