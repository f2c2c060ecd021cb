//! Downloads of single files from their public addresses.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use dj_sql_core::{OperatorError, Progress};

use crate::atomic::beside;
use crate::client::{Client, with_retries};
use crate::{FETCH, Failure, Place};

/// How the pages begin that servers and proxies send in place of a file.
const PAGES: [&str; 5] =
    ["<!doctype", "<html", "<head", "<?xml", "version https://git-lfs.github.com"];

impl Place {
    /// The error for a file that was not found.
    pub(crate) fn missing(&self) -> OperatorError {
        let Self { name, home, .. } = self;
        let home = home.display();
        OperatorError::new(match self.addresses.first() {
            Some(address) => format!(
                "`{name}` is not on this machine. {FETCH} gets it; or download {address} and save \
                 it as {home}"
            ),
            None if Path::new(name).is_absolute() => format!("there is no file `{name}`"),
            None => format!("there is no file `{name}`, nor {home}. Name it by its path."),
        })
    }

    /// Puts the file at its home, from the first address whose answer passes `check`.
    pub(crate) fn download(
        &self,
        progress: &dyn Progress,
        check: &dyn Fn(&Path) -> Result<(), String>,
    ) -> Result<(), OperatorError> {
        if self.addresses.is_empty() {
            return Err(self.missing());
        }
        let mut failures = String::new();
        for address in &self.addresses {
            match with_retries(|| self.download_from(address, progress, check)) {
                Ok(()) => return Ok(()),
                Err(error) => failures += &format!("\n  {address}: {error}"),
            }
        }
        Err(OperatorError::new(format!(
            "cannot download `{}`:{failures}\nGet it by other means, and save it as {}",
            self.name,
            self.home.display()
        )))
    }

    fn download_from(
        &self,
        address: &str,
        progress: &dyn Progress,
        check: &dyn Fn(&Path) -> Result<(), String>,
    ) -> Result<(), Failure> {
        let unwritable = |error| format!("cannot write {}: {error}", self.home.display());
        let mut partial = beside(&self.home).map_err(unwritable)?;
        let report = |done, total| progress.download(&self.name, done, total);
        Client::anonymous().download(address, None, &mut partial, &report)?;
        refuse_pages(partial.path())?;
        check(partial.path()).map_err(|problem| format!("what came is not the file: {problem}"))?;
        partial.as_file().sync_all().map_err(unwritable)?;
        match partial.persist_noclobber(&self.home) {
            // Another process was quicker.
            Err(_) if self.home.is_file() => Ok(()),
            result => Ok(result.map(drop).map_err(|it| unwritable(it.error))?),
        }
    }
}

fn refuse_pages(path: &Path) -> Result<(), Failure> {
    let mut start = Vec::new();
    File::open(path)?.take(256).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start).to_lowercase();
    match start.trim_start_matches('\u{feff}').trim_start() {
        _ if start.is_empty() => Err("the answer is empty".into()),
        start if PAGES.iter().any(|page| start.starts_with(page)) => {
            Err("the answer is a web page, and not the file".into())
        }
        _ => Ok(()),
    }
}
