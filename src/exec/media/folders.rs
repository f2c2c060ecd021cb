//! Where a row's relative paths start: at the folder of the file that they were read from.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use crate::exec::job::Job;
use crate::io::FileTable;
use crate::io::row_id::RowId;
use crate::io::storage::address;

/// No file is found under this, and the error that says so shows it.
const UNKNOWN: &str = "/<one of several folders; after a join or an aggregate, use absolute paths>";

/// The files that an operator's input may come from.
#[derive(Clone, Default)]
pub struct Folders {
    files: HashSet<Arc<Path>>,
    /// If they are all in one.
    only: Option<Arc<Path>>,
    are_remote: bool,
}

impl Folders {
    pub fn of(tables: &[&FileTable]) -> Self {
        let files = tables.iter().flat_map(|table| table.files.iter());
        let files: HashSet<Arc<Path>> = files.map(|file| file.path.as_path().into()).collect();
        let folders: HashSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
        let only = folders.iter().next().filter(|_| folders.len() == 1).map(|it| Arc::from(*it));
        let are_remote = files.iter().any(|file| address(file).is_some());
        Self { files, only, are_remote }
    }

    /// Whether a row's media may have to be fetched.
    pub fn may_fetch(&self, job: &Job) -> bool {
        job.settings.fetch_urls || self.are_remote
    }

    /// `None` is the working folder, for paths that come from no file.
    pub fn of_row(&self, row: Option<RowId>, job: &Job) -> Option<Arc<Path>> {
        if self.files.is_empty() || self.only.is_some() {
            return self.only.clone();
        }
        // After a join, the id may be that of the other side's row.
        let file = row.and_then(|row| job.file(row.file)).filter(|it| self.files.contains(&**it));
        Some(file.as_deref().and_then(Path::parent).unwrap_or(Path::new(UNKNOWN)).into())
    }
}
