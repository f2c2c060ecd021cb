//! What a path or an address in a row may lead to. It is data, and anyone may have written it.

use std::fs;
use std::path::{Path, PathBuf};

use dj_sql_core::{Access, address_in};

use crate::Failure;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    File(PathBuf),
    Address(String),
}

fn is_address(text: &str) -> bool {
    let in_scheme = |byte: u8| byte.is_ascii_alphanumeric() || b"+-".contains(&byte);
    text.split_once("://").is_some_and(|(scheme, _)| scheme.bytes().all(in_scheme))
}

/// The scheme and the bucket or the server, or else a data set on the Hugging Face Hub.
fn site(address: &str) -> Vec<&str> {
    address.split('/').take(if address.starts_with("hf:") { 5 } else { 3 }).collect()
}

impl Place {
    /// Where `path` leads from `folder`, which may be an address.
    pub fn of(path: &str, folder: Option<&Path>) -> Self {
        match (path.strip_prefix("file://"), folder.and_then(Path::to_str)) {
            (Some(path), _) if path.starts_with('/') => Self::File(path.into()),
            _ if is_address(path) => Self::Address(path.to_owned()),
            (_, Some(folder)) if is_address(folder) && !path.starts_with('/') => {
                Self::Address(address_in(folder, path))
            }
            _ => Self::File(folder.unwrap_or(Path::new("")).join(path)),
        }
    }

    /// The same place, if a row in `folder` may name it.
    pub fn allowed(self, folder: Option<&Path>, access: &Access) -> Result<Self, Failure> {
        let home = folder.and_then(Path::to_str).filter(|it| is_address(it));
        match (self, &access.root) {
            (Self::Address(_), Some(_)) => Err("this program lets rows name no address".into()),
            (Self::Address(address), None) => {
                match access.allows_urls || home.is_some_and(|it| site(it) == site(&address)) {
                    true => Ok(Self::Address(address)),
                    false => {
                        Err("an address in a row is fetched only with --fetch-urls, or after \
                                  SET dj.fetch_urls = true"
                            .into())
                    }
                }
            }
            // One answer for both, which does not tell what exists outside.
            (Self::File(path), Some(root)) => match fs::canonicalize(path) {
                Ok(path) if path.starts_with(root) => Ok(Self::File(path)),
                _ => Err("it is not a file in the folder that this program allows".into()),
            },
            (file, None) => Ok(file),
        }
    }

    /// An address comes without a user, a password or a query.
    pub fn shown(&self) -> String {
        let address = match self {
            Self::File(path) => return path.to_string_lossy().into_owned(),
            Self::Address(address) => address.split('?').next().unwrap_or_default(),
        };
        let (scheme, rest) = address.split_once("://").unwrap_or_default();
        let host = &rest[..rest.find('/').unwrap_or(rest.len())];
        format!("{scheme}://{}", &rest[host.rfind('@').map_or(0, |at| at + 1)..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(path: &str, folder: impl AsRef<Path>, access: &Access) -> bool {
        let folder = Some(folder.as_ref());
        Place::of(path, folder).allowed(folder, access).is_ok()
    }

    #[test]
    fn a_row_reaches_its_own_store_and_no_other() {
        let closed = Access::default();
        assert!(is_allowed("../../../a.jpg", "s3://bucket/data", &closed));
        assert!(is_allowed("s3://bucket/a.jpg", "s3://bucket/data", &closed));
        for (path, folder) in [
            ("s3://bucket2/a.jpg", "s3://bucket/data"),
            ("http://127.0.0.1:1@127.0.0.2/a.jpg", "http://127.0.0.1:1/data"),
            ("../../other/a.jpg", "hf://datasets/owner/name/data"),
            ("http://127.0.0.1/a.jpg", "/data"),
        ] {
            assert!(!is_allowed(path, folder, &closed), "{path}");
            assert!(is_allowed(path, folder, &Access { allows_urls: true, ..Access::default() }));
        }
    }

    #[test]
    fn no_spelling_leads_out_of_a_root() {
        let top = tempfile::tempdir().unwrap();
        let (root, outside) =
            (top.path().canonicalize().unwrap().join("in"), top.path().join("inner"));
        fs::create_dir(&root).unwrap();
        fs::write(root.join("a"), "").and(fs::write(&outside, "")).unwrap();
        std::os::unix::fs::symlink(&outside, root.join("link")).unwrap();
        let access = Access { root: Some(root.clone()), allows_urls: true, ..Access::default() };
        assert!(is_allowed("../in/a", &root, &access));
        let absolute = outside.to_str().unwrap();
        for path in ["../inner", "link", absolute, &format!("file://{absolute}"), "s3://b/a"] {
            assert!(!is_allowed(path, &root, &access), "{path}");
        }
    }
}
