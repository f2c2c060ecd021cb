//! Finds files in a store or on the web, by the rules of a local folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use datafusion::common::{Result, plan_err};
use dj_sql_store::{Stores, redact};

use super::{Found, WILDCARDS, captions};
use crate::io::blob::Blob;
use crate::io::input_file::InputFile;
use crate::io::read_error;

pub fn find(location: &str, stores: &Stores, found: &mut Found) -> Result<()> {
    let list = |location: &str| {
        stores.list(location).map_err(|error| read_error(location.as_ref(), error))
    };
    let shown = redact(location);
    let (mut objects, is_link) = (list(location)?, shown.to_ascii_lowercase().starts_with("http"));
    // A glob may match folders.
    if objects.is_empty() && !is_link && location.contains(WILDCARDS) {
        objects = list(&format!("{location}/"))?;
    }
    if objects.is_empty() {
        return plan_err!("no such file or folder: {shown}");
    }
    let all: HashSet<&Path> =
        objects.iter().flat_map(|object| Path::new(object.address()).ancestors()).collect();
    let (named, exists) = (Path::new(&*shown).iter().count(), |path: &Path| all.contains(path));
    for object in &objects {
        let (path, blob) = (PathBuf::from(object.address()), Blob::remote(object.clone()));
        let mut below: Vec<&Path> =
            path.ancestors().take(path.iter().count().saturating_sub(named)).collect();
        below.reverse();
        let is_taken = match shown.contains("**") || below.is_empty() {
            true => found.takes_match(&path, location, &exists),
            false => below.iter().all(|entry| found.takes_entry(entry, &exists)),
        };
        match found.packing(object.name().as_ref()) {
            _ if !is_taken => {}
            Some(packing) => found.files.push(InputFile::new(path, blob, packing)),
            // A link often has no suffix.
            None if is_link => found.sniff(path, blob)?,
            None => found.others.push(path),
        }
    }
    if let Some(pattern) = captions::beside(location).filter(|_| !is_link) {
        for object in list(&pattern)? {
            found.captions.add(object.address().as_ref(), &Blob::remote(object.clone()));
        }
    }
    found.others.dedup();
    Ok(())
}
