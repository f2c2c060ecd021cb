//! One image, video or sound in a row.

use std::any::Any;
use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dj_sql_core::{Access, Media, OperatorError, Share, size};
use xxhash_rust::xxh3::Xxh3;

use crate::Failure;
use crate::column::{Source, sources};
use crate::content::{Content, GULP};
use crate::reach::Place;

/// The most characters of a path that an error repeats: a column may hold any text.
const QUOTED_CHARS: usize = 300;

/// A file that has not been opened. Its methods share what they read with other operators.
#[derive(Clone, Copy)]
pub struct MediaFile<'a> {
    /// What the row says of it.
    pub source: Source<'a>,
    pub(crate) folder: Option<&'a Path>,
    pub(crate) access: &'a Access,
}

/// The files in a row, in order. A null row has none.
pub fn files<'a>(media: &Media<'a>) -> Result<Vec<MediaFile<'a>>, OperatorError> {
    let file = |source| MediaFile { source, folder: media.folder, access: media.access };
    Ok(sources(media.column, media.row)?.into_iter().map(file).collect())
}

/// The Base64 in a `data:` URL.
fn inline_data(path: &str) -> Option<&str> {
    let (kind, data) = path.strip_prefix("data:")?.split_once(',')?;
    kind.ends_with(";base64").then_some(data)
}

fn regular(path: &Path) -> Result<u64, Failure> {
    let facts = fs::metadata(path)?;
    if facts.is_file() { Ok(facts.len()) } else { Err("it is not a regular file".into()) }
}

impl<'a> MediaFile<'a> {
    /// As in Data-Juicer's scores and hashes, a path that a row repeats counts once.
    pub fn each_path_once(files: &mut Vec<Self>) {
        let mut paths = HashSet::new();
        files.retain(|it| !it.is_repeat(&mut paths));
    }

    pub(crate) fn is_repeat(&self, paths: &mut HashSet<&'a str>) -> bool {
        matches!(self.source, Source::Path(path) if !paths.insert(path))
    }

    /// Its bytes on the disk.
    pub fn size(&self) -> Result<u64, OperatorError> {
        self.reading("file", || match self.allowed()? {
            Some(Place::File(path)) => regular(&path),
            _ => Ok(self.open()?.len()),
        })
    }

    /// All of it, if that is within the memory limit.
    pub fn bytes(&self) -> Result<Vec<u8>, OperatorError> {
        self.reading("file", || {
            let content = self.open()?;
            let _share = self.reserve(content.len())?;
            let mut bytes = Vec::with_capacity(content.len() as usize);
            content.reader(GULP).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    /// Where it is, unless it is in the row.
    pub(crate) fn place(&self) -> Option<Place> {
        match self.source {
            Source::Path(path) if inline_data(path).is_none() => Some(Place::of(path, self.folder)),
            _ => None,
        }
    }

    fn allowed(&self) -> Result<Option<Place>, Failure> {
        self.place().map(|place| place.allowed(self.folder, self.access)).transpose()
    }

    pub(crate) fn open(&self) -> Result<Content<'a>, Failure> {
        match (self.allowed()?, self.source) {
            (Some(Place::File(path)), _) => {
                // Before opening it, since opening a pipe waits for a writer.
                let length = regular(&path)?;
                Ok(Content::File(Arc::new(File::open(path)?), length))
            }
            (Some(Place::Address(address)), _) => self.fetch(&address),
            (_, Source::Bytes(bytes) | Source::Embedded(bytes)) => {
                Ok(Content::Memory(bytes.into()))
            }
            (_, Source::Path(url)) => {
                let bytes = STANDARD.decode(inline_data(url).unwrap_or_default());
                Ok(Content::Memory(bytes.map_err(|_| "its data URL is not Base64")?.into()))
            }
        }
    }

    fn fetch(&self, address: &str) -> Result<Content<'a>, Failure> {
        let (access, key) = (self.access, self.key("file"));
        let file = match access.fetched.get::<File>(key) {
            Some(file) => file,
            None => {
                let file = Arc::new(tempfile::tempfile_in(&access.temp_dir)?);
                (access.fetch)(address, &file)?;
                access.fetched.put(key, file.clone(), file.metadata()?.len());
                file
            }
        };
        let length = file.metadata()?.len();
        Ok(Content::File(file, length))
    }

    /// Under which `what` of it is kept. The folder is part of it, and so what the row may reach.
    pub(crate) fn key(&self, what: impl Hash) -> u128 {
        let mut hasher = Xxh3::new();
        (what, self.source, self.folder).hash(&mut hasher);
        hasher.digest128()
    }

    /// Something small that is known of it, or else `find`s that.
    pub(crate) fn remembered<T: Any + Send + Sync + Clone>(
        &self,
        what: &str,
        find: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let key = self.key(what);
        if let Some(known) = self.access.decoded.get::<T>(key) {
            return Ok(T::clone(&known));
        }
        find().inspect(|found| self.access.decoded.put(key, Arc::new(found.clone()), 0))
    }

    /// Waits until so many bytes are free. Whatever is to be fetched must have been by now.
    pub(crate) fn reserve(&self, bytes: u64) -> Result<Share<'a>, Failure> {
        match self.access.memory_limit {
            Some(limit) if bytes > limit => {
                let (bytes, limit) = (size::display(bytes), size::display(limit));
                Err(format!("it needs {bytes}, over the memory limit of {limit}").into())
            }
            _ => Ok(self.access.memory.take(bytes)),
        }
    }

    /// What `work` gives, or an error that names the file as a `kind` of thing.
    pub(crate) fn reading<T>(
        &self,
        kind: &str,
        work: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, OperatorError> {
        work().map_err(|reason| match reason.downcast::<OperatorError>() {
            Ok(worded) => *worded,
            Err(reason) => {
                let name = self.place().map_or("bytes".to_owned(), |it| it.shown());
                let name: String = name.chars().take(QUOTED_CHARS).collect();
                OperatorError::new(format!("cannot read the {kind} {name}: {reason}"))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;

    fn load(path: &str, folder: &Path) -> Result<RgbImage, OperatorError> {
        let access = &Access::default();
        MediaFile { source: Source::Path(path), folder: Some(folder), access }
            .pixels(3, |image| Ok(image.clone()))
    }

    #[test]
    fn a_relative_path_starts_from_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let (image, path) = (RgbImage::new(3, 2), folder.path().join("a.png"));
        image.save(&path).unwrap();
        assert_eq!(load("a.png", folder.path()), Ok(image.clone()));
        let inline = format!("data:image/png;base64,{}", STANDARD.encode(fs::read(&path).unwrap()));
        for path in [path.to_str().unwrap(), &inline] {
            assert_eq!(load(path, Path::new("elsewhere")), Ok(image.clone()));
        }
    }

    #[test]
    fn what_is_not_an_image_file_is_rejected_with_the_reason() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("text.jpg"), "words").unwrap();
        for (path, reason) in [
            (
                "http://me:secret@127.0.0.1/a.jpg?token=1",
                "image http://127.0.0.1/a.jpg: an address",
            ),
            (".", "not a regular file"),
            ("absent.jpg", "absent.jpg: No such file"),
            ("text.jpg", "not a JPEG, PNG"),
            ("nul\0.jpg", "NUL"),
            ("data:image/png;base64,?", "not Base64"),
        ] {
            let error = load(path, folder.path()).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
    }
}
