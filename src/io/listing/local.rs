//! Finds files on this machine.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_core::closest;

use super::{Found, WILDCARDS};
use crate::io::blob::Blob;
use crate::io::format::Format;
use crate::io::input_file::InputFile;
use crate::io::read_error;

pub fn find(location: &str, found: &mut Found) -> Result<()> {
    let mut walk = Walk { found, folders: HashSet::new(), seen: HashSet::new() };
    let path = Path::new(location);
    if path.exists() {
        walk.add(path)
    } else if let Some((scheme, _)) = location.split_once("://") {
        plan_err!("cannot read {scheme}://: the stores are s3, gs, az, hf, http and https")
    } else if location.contains(WILDCARDS) {
        walk.add_matches(location)
    } else if path.try_exists().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        plan_err!("cannot read {location}: there is no permission to enter a folder on its way")
    } else if let Ok(target) = fs::read_link(path) {
        plan_err!("cannot read {location}: it is a broken link to {}", target.display())
    } else {
        plan_err!("no such file or folder: {location}.{}", similar_name(path))
    }
}

fn similar_name(path: &Path) -> String {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(10_000);
    let names: Vec<String> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    closest(&name, names.iter().map(String::as_str)).map_or_else(String::new, |near| {
        format!(" Did you mean {}?", path.with_file_name(near).display())
    })
}

struct Walk<'a> {
    found: &'a mut Found,
    // Links can form a loop, and a glob can match both a folder and what is in it.
    folders: HashSet<PathBuf>,
    seen: HashSet<PathBuf>,
}

impl Walk<'_> {
    fn add_matches(&mut self, pattern: &str) -> Result<()> {
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            case_sensitive: true,
            ..Default::default()
        };
        let matches = glob::glob_with(pattern, options).map_err(|error| {
            plan_datafusion_err!("{pattern} is not a valid glob: {}", error.msg)
        })?;
        for path in matches {
            let path = path.map_err(|error| read_error(error.path(), error.error()))?;
            if self.found.takes_match(&path, pattern, &Path::exists) {
                self.add(&path)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let failed = |error| read_error(path, error);
        let file = fs::metadata(path);
        if !file.as_ref().is_ok_and(fs::Metadata::is_dir) {
            if !self.seen.insert(path.to_owned()) {
                return Ok(());
            }
            match (file, self.found.packing(path)) {
                (Ok(file), Some(packing)) if file.is_file() => {
                    let blob = Blob::local(path.to_owned(), &file);
                    self.found.files.push(InputFile::new(path.to_owned(), blob, packing));
                }
                // A folder of sources may well have a broken link.
                _ if !Format::is_table(path) => self.found.others.push(path.to_owned()),
                (Ok(_), _) => return Err(read_error(path, "it is not a regular file")),
                (Err(error), _) => return Err(failed(error)),
            }
            return Ok(());
        }
        if !self.folders.insert(fs::canonicalize(path).map_err(failed)?) {
            return Ok(());
        }
        let entries = fs::read_dir(path).map_err(failed)?.map(|entry| Ok(entry?.file_name()));
        let mut names = entries.collect::<Result<Vec<_>, _>>().map_err(failed)?;
        names.sort();
        for entry in names.into_iter().map(|name| path.join(name)) {
            if self.found.takes_entry(&entry, &Path::exists) {
                self.add(&entry)?;
            }
        }
        Ok(())
    }
}
