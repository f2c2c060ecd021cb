//! The block lists that come with datatrove. dj-sql does not ship them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use dj_sql_assets::ModelFile;
use dj_sql_core::{Asset, OperatorError, Progress};
use flate2::read::GzDecoder;

use super::block_list::{Exact, List};

const ARCHIVE: &str = "url_filterblacklistsv0_3_0.tar.gz";

/// What datatrove's archive holds.
pub struct Archive {
    /// The blocked domains.
    pub domains: Exact,
    /// The blocked URLs.
    pub urls: Exact,
}

impl Archive {
    fn open(path: &Path) -> io::Result<Self> {
        let mut archive = tar::Archive::new(GzDecoder::new(File::open(path)?));
        let (mut domains, mut urls) = (None, None);
        for member in archive.entries()? {
            let member = member?;
            let list = match &*member.path_bytes() {
                b"domains" => &mut domains,
                b"urls" => &mut urls,
                _ => continue,
            };
            *list = Some(Exact::read(member)?);
        }
        // The checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        let both = domains.zip(urls).map(|(domains, urls)| Self { domains, urls });
        both.ok_or_else(|| io::Error::other("it does not hold both `domains` and `urls`"))
    }
}

/// The archive, in the folder that the user has named. Without one it is an asset that is missing.
pub struct IntegratedLists(Option<ModelFile<Archive>>);

impl IntegratedLists {
    /// Those in datatrove's folder `assets`.
    pub fn new(folder: Option<&str>) -> Self {
        Self(folder.map(|folder| ModelFile::new(&format!("{folder}/{ARCHIVE}"), Archive::open)))
    }

    /// What the archive holds.
    pub fn get(&self) -> Result<&Archive, OperatorError> {
        self.file()?.get()
    }

    fn file(&self) -> Result<&ModelFile<Archive>, OperatorError> {
        self.0.as_ref().ok_or_else(|| {
            OperatorError::new(
                "`use_integrated_lists` needs datatrove's block lists, which dj-sql does not ship. \
                 Get them with `pip install --no-deps --target lists datatrove` and set \
                 `integrated_lists_dir` to `lists/datatrove/assets`, or set \
                 `use_integrated_lists` to false to use your own lists alone",
            )
        })
    }
}

impl Asset for IntegratedLists {
    fn name(&self) -> String {
        ARCHIVE.to_owned()
    }

    fn address(&self) -> Option<String> {
        None
    }

    fn path(&self) -> PathBuf {
        self.0.as_ref().map_or_else(|| Path::new("datatrove/assets").join(ARCHIVE), Asset::path)
    }

    fn is_present(&self) -> bool {
        self.0.as_ref().is_some_and(Asset::is_present)
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.file()?.fetch(progress)
    }

    fn load(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.file()?.load(progress)
    }
}

/// Writes a folder such as datatrove's.
#[cfg(test)]
pub fn stand_in(members: &[(&str, &str)], files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let file = File::create(folder.path().join(ARCHIVE)).unwrap();
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, Default::default()));
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_an_archive_that_is_cut_short_or_lacks_a_list() {
        let folder = stand_in(&[("urls", "a.com/b\n"), ("domains", "c.com\n")], &[]);
        let path = folder.path().join(ARCHIVE);
        assert!(Archive::open(&path).unwrap().domains.contains("c.com"));
        let whole = std::fs::read(&path).unwrap();
        for length in 0..whole.len() {
            std::fs::write(&path, &whole[..length]).unwrap();
            assert!(Archive::open(&path).is_err(), "{length}");
        }
        assert!(Archive::open(&stand_in(&[("urls", "a")], &[]).path().join(ARCHIVE)).is_err());
    }
}
