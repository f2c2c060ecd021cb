//! Where an image's bytes come from.

use std::fs::{self, File};
use std::io::{BufReader, Cursor};
use std::path::Path;

use dj_sql_core::OperatorError;
use image::RgbImage;

use crate::decode::{Failure, decode};

/// The most characters of a path that an error repeats: a column may hold any text.
const QUOTED_CHARS: usize = 300;

/// One image in a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImageSource<'a> {
    /// A local file.
    Path(&'a str),
    /// The bytes of a file. Data-Juicer leaves these unrotated, whatever their EXIF data says.
    Bytes(&'a [u8]),
    /// The bytes in a `{bytes, path}` struct, which are read as a file is.
    Embedded(&'a [u8]),
}

impl ImageSource<'_> {
    /// Decodes the first frame. A relative path starts from `folder`, if there is one.
    pub fn load(self, folder: Option<&Path>) -> Result<RgbImage, OperatorError> {
        let unreadable = |name: &str, reason: Failure| {
            let name: String = name.chars().take(QUOTED_CHARS).collect();
            OperatorError::new(format!("cannot read the image {name}: {reason}"))
        };
        match self {
            Self::Path(url) if is_url(url) => {
                Err(unreadable(url, "URLs are not supported; download it first".into()))
            }
            Self::Path(path) => {
                let path = folder.unwrap_or(Path::new("")).join(path);
                load_file(&path).map_err(|reason| unreadable(&path.to_string_lossy(), reason))
            }
            Self::Bytes(bytes) | Self::Embedded(bytes) => {
                decode(Cursor::new(bytes), matches!(self, Self::Embedded(_)))
                    .map_err(|reason| unreadable("bytes", reason))
            }
        }
    }
}

fn is_url(text: &str) -> bool {
    let in_scheme = |byte: u8| byte.is_ascii_alphanumeric() || b"+-".contains(&byte);
    text.starts_with("data:image/")
        || text.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(in_scheme))
}

fn load_file(path: &Path) -> Result<RgbImage, Failure> {
    // Before opening it, since opening a pipe waits for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err("it is not a regular file".into());
    }
    decode(BufReader::with_capacity(1 << 16, File::open(path)?), true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_path_starts_from_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let (image, path) = (RgbImage::new(3, 2), folder.path().join("a.png"));
        image.save(&path).unwrap();
        assert_eq!(ImageSource::Path("a.png").load(Some(folder.path())), Ok(image.clone()));
        let absolute = ImageSource::Path(path.to_str().unwrap());
        assert_eq!(absolute.load(Some(Path::new("elsewhere"))), Ok(image));
    }

    #[test]
    fn what_is_not_an_image_file_is_rejected_with_the_reason() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("text.jpg"), "words").unwrap();
        for (path, reason) in [
            ("http://127.0.0.1/a.jpg", "URLs are not supported"),
            (".", "not a regular file"),
            ("absent.jpg", "absent.jpg: No such file"),
            ("text.jpg", "not a JPEG, PNG"),
            ("nul\0.jpg", "NUL"),
        ] {
            let error = ImageSource::Path(path).load(Some(folder.path())).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
    }
}
