//! The files that mappers make.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use dj_sql_core::{Destination, OperatorError};
use serde::Serialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::content::GULP;
use crate::reach::Place;
use crate::{MediaFile, Source};

/// The most bytes of the source's name in a new one. File systems allow 255 in all.
const STEM_BYTES: usize = 100;

/// What one operator makes of one file.
///
/// Names come from the file's content and the operator's arguments. So a rerun gives the same
/// names, and two files that are both called `0.jpg` never meet.
pub(crate) struct Product<'a> {
    file: MediaFile<'a>,
    operator: &'static str,
    save_dir: Option<&'a str>,
    /// The argument that gives `save_dir`, for errors.
    folder_argument: &'static str,
    stem: String,
    seed: u64,
}

impl<'a> Product<'a> {
    /// `arguments` are all that decide the result.
    pub fn new(
        file: &MediaFile<'a>,
        operator: &'static str,
        arguments: impl Serialize,
        save_dir: &'a Option<String>,
    ) -> Result<Self, OperatorError> {
        let content = file.reading("file", || Ok(file.open()?.hash()?))?;
        let arguments = serde_json::to_vec(&(operator, arguments)).unwrap_or_default();
        let seed = xxh3_64_with_seed(&arguments, content as u64);
        let name = PathBuf::from(file.place().as_ref().map(Place::shown).unwrap_or_default());
        let stem = name.file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.trim_start_matches(['.', '-']).replace(char::is_control, "_");
        let stem = match &stem[..stem.floor_char_boundary(STEM_BYTES)] {
            "" => format!("{seed:016x}"),
            stem => format!("{stem}-{seed:016x}"),
        };
        let save_dir = save_dir.as_deref().filter(|it| !it.is_empty());
        Ok(Self { file: *file, operator, save_dir, folder_argument: "save_dir", stem, seed })
    }

    /// For an operator that has another name for `save_dir`.
    pub fn with_folder_argument(self, folder_argument: &'static str) -> Self {
        Self { folder_argument, ..self }
    }

    /// The `index`th of a series of numbers from 0 up to 1, which is the same in every run.
    pub fn draw(&self, index: u64) -> f64 {
        (xxh3_64_with_seed(&index.to_le_bytes(), self.seed) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn folder(&self) -> io::Result<PathBuf> {
        let argument = self.folder_argument;
        std::path::absolute(match (&self.file.access.destination, self.save_dir) {
            (Destination::Scratch(folder), _) => folder.clone(),
            (_, Some(folder)) if folder.contains("://") => {
                return Err(io::Error::other(format!(
                    "`{argument}` must be a folder on this machine"
                )));
            }
            (_, Some(folder)) => match (folder.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => folder.into(),
            },
            (Destination::Chosen(folder), _) => folder.join(self.operator),
            (Destination::Beside(folder), _) => {
                folder.join(Destination::FOLDER).join(self.operator)
            }
            (Destination::Named, _) => {
                let variable = Destination::VARIABLE;
                let why =
                    format!("the output is not a local file, so set `{argument}` or {variable}");
                return Err(io::Error::other(why));
            }
        })
    }

    /// Writes a file whose name ends in `ending`, and gives its absolute path. It appears whole.
    pub fn save(&self, ending: &str, mut content: impl Read) -> Result<Value, OperatorError> {
        let folder = self.folder();
        let folder =
            folder.map_err(|why| OperatorError::new(format!("cannot write a file: {why}")))?;
        let path = folder.join(format!("{}{ending}", self.stem));
        let mut write = || {
            let parent = path.parent().unwrap_or(&folder);
            fs::create_dir_all(parent)?;
            let mut hidden = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(parent)?;
            io::copy(&mut content, &mut hidden)?;
            hidden.persist(&path)?;
            path.to_str().map(Value::from).ok_or_else(|| io::Error::other("its path is not UTF-8"))
        };
        write().map_err(|why| OperatorError::new(format!("cannot write {}: {why}", path.display())))
    }

    /// The path of the file as it is. One that was in the row is written out, with `extension`.
    pub fn unchanged(
        &self,
        extension: impl FnOnce() -> Result<&'static str, OperatorError>,
    ) -> Result<Value, OperatorError> {
        if let Source::Path(path) = self.file.source {
            return Ok(path.into());
        }
        let content = self.file.reading("file", || self.file.open())?;
        self.save(&format!("-same.{}", extension()?), content.reader(GULP))
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Access;

    use super::*;

    #[test]
    fn a_refused_folder_is_named_by_its_argument() {
        let (access, folder) = (&Access::default(), Some("s3://bucket/frames".to_owned()));
        let file = MediaFile { source: Source::Bytes(b"data"), folder: None, access };
        let product = Product::new(&file, "it", (), &folder).unwrap();
        assert!(product.folder().unwrap_err().to_string().starts_with("`save_dir` must"));
        let product = product.with_folder_argument("frame_dir");
        assert!(product.folder().unwrap_err().to_string().starts_with("`frame_dir` must"));
    }
}
