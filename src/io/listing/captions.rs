//! Finds the `.txt` that lies beside a media file, under its name.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::io::blob::Blob;
use crate::io::format::Format;
use crate::io::input_file::InputFile;
use crate::io::storage::address;

const SUFFIX: &str = "txt";

pub fn is_caption(path: &Path) -> bool {
    path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case(SUFFIX))
}

/// The glob for the captions of a `location` in a store, if that matches only media files.
pub fn beside(location: &str) -> Option<String> {
    let shown = dj_sql_store::redact(location);
    let (_, name) = shown.rsplit_once('/')?;
    let (stem, _) = name.rsplit_once('.')?;
    let at = location
        .rfind(name)
        .filter(|_| matches!(Format::of(name.as_ref()), Some((Format::Media(_), _))))?;
    // As a glob it may match nothing.
    Some(format!("{}{stem}.tx[t]{}", &location[..at], &location[at + name.len()..]))
}

/// Files that may be captions, by their paths without the suffix.
#[derive(Default)]
pub struct Captions(HashMap<PathBuf, Blob>);

impl Captions {
    pub fn add(&mut self, path: &Path, blob: &Blob) {
        if is_caption(path) {
            self.0.insert(path.with_extension(""), blob.clone());
        }
    }

    /// Gives each media file its own. On this machine, one that no glob has matched counts too.
    pub fn attach(&self, files: &mut [InputFile]) {
        for file in files.iter_mut().filter(|file| matches!(file.format, Format::Media(_))) {
            file.caption = self.0.get(&file.path.with_extension("")).cloned().or_else(|| {
                let path =
                    Some(file.path.with_extension(SUFFIX)).filter(|it| address(it).is_none())?;
                fs::metadata(&path)
                    .ok()
                    .filter(fs::Metadata::is_file)
                    .map(|it| Blob::local(path, &it))
            });
        }
    }
}
