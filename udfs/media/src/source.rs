//! Where an image's bytes come from.

use std::fs::{self, File};
use std::io::{BufReader, Cursor};
use std::path::Path;

use dj_sql_core::{Fetch, OperatorError, address_in};
use image::RgbImage;

use crate::decode::{Failure, decode};

/// The most characters of a path that an error repeats: a column may hold any text.
const QUOTED_CHARS: usize = 300;

/// One image in a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImageSource<'a> {
    /// A file or an address.
    Path(&'a str),
    /// The bytes of a file. Data-Juicer leaves these unrotated, whatever their EXIF data says.
    Bytes(&'a [u8]),
    /// The bytes in a `{bytes, path}` struct, which are read as a file is.
    Embedded(&'a [u8]),
}

impl ImageSource<'_> {
    /// Decodes the first frame. A relative path starts from `folder`, if there is one.
    pub fn load(self, folder: Option<&Path>, fetch: Fetch<'_>) -> Result<RgbImage, OperatorError> {
        let unreadable = |name: &str, reason: Failure| {
            let name: String = name.chars().take(QUOTED_CHARS).collect();
            OperatorError::new(format!("cannot read the image {name}: {reason}"))
        };
        let remote = |address: &str| {
            let image =
                fetch(address).map_err(Failure::from).and_then(|it| decode(Cursor::new(it), true));
            image.map_err(|reason| unreadable(&without_secrets(address), reason))
        };
        match self {
            Self::Path(url) if url.starts_with("data:image/") => {
                Err(unreadable(url, "data URLs are not supported".into()))
            }
            Self::Path(url) if is_url(url) => remote(url),
            Self::Path(path)
                if !path.starts_with('/')
                    && let Some(folder) = folder.and_then(Path::to_str).filter(|it| is_url(it)) =>
            {
                remote(&address_in(folder, path))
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
    text.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(in_scheme))
}

/// The address without a user, a password or a query.
fn without_secrets(address: &str) -> String {
    let (scheme, rest) = address.split_once("://").unwrap_or_default();
    let (rest, host) =
        (rest.split('?').next().unwrap_or_default(), rest.find('/').unwrap_or(rest.len()));
    format!(
        "{scheme}://{}",
        &rest[rest[..host.min(rest.len())].rfind('@').map_or(0, |at| at + 1)..]
    )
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
    use dj_sql_core::no_fetch;

    use super::*;

    #[test]
    fn a_relative_path_starts_from_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let (image, path) = (RgbImage::new(3, 2), folder.path().join("a.png"));
        image.save(&path).unwrap();
        assert_eq!(
            ImageSource::Path("a.png").load(Some(folder.path()), &no_fetch),
            Ok(image.clone())
        );
        let absolute = ImageSource::Path(path.to_str().unwrap());
        assert_eq!(absolute.load(Some(Path::new("elsewhere")), &no_fetch), Ok(image));
    }

    #[test]
    fn what_is_not_an_image_file_is_rejected_with_the_reason() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("text.jpg"), "words").unwrap();
        for (path, reason) in [
            ("http://me:secret@127.0.0.1/a.jpg?token=1", "image http://127.0.0.1/a.jpg: addresses"),
            (".", "not a regular file"),
            ("absent.jpg", "absent.jpg: No such file"),
            ("text.jpg", "not a JPEG, PNG"),
            ("nul\0.jpg", "NUL"),
        ] {
            let error = ImageSource::Path(path).load(Some(folder.path()), &no_fetch).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
        }
    }
}
