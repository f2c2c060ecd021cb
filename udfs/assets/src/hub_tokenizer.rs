//! A Hugging Face tokenizer that an operator uses without its network.

use std::path::PathBuf;
use std::sync::Arc;

use dj_sql_core::{Asset, NoDownloads, OperatorError, Progress};

use crate::shared::{Lazy, shared};
use crate::{FETCH, Repository, Vocabulary};

/// A tokenizer that is read on first use, and downloaded then if need be.
#[derive(Default)]
pub struct HubTokenizer {
    name: String,
    value: Lazy<Vocabulary>,
}

impl HubTokenizer {
    /// `name` is what [`Repository::open`] takes.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), value: Lazy::default() }
    }

    /// The tokenizer.
    pub fn get(&self) -> Result<&Vocabulary, OperatorError> {
        self.value.get(|| self.read(None))
    }

    fn read(&self, progress: Option<&dyn Progress>) -> Result<Arc<Vocabulary>, OperatorError> {
        let repository = Repository::open(&self.name, progress)?;
        shared(&files(&repository)?, || Vocabulary::load(&repository))
    }
}

fn files(repository: &Repository<'_>) -> Result<Vec<PathBuf>, OperatorError> {
    Vocabulary::files(repository).map_err(|error| {
        let origin = repository.origin();
        let Some(address) = origin.address else { return error };
        OperatorError::new(format!(
            "{error}\nIts tokenizer is published at {address}. {FETCH} gets it into {}; or put \
             its files in $DATA_JUICER_EXTERNAL_MODELS_HOME/{}",
            origin.path.display(),
            origin.name
        ))
    })
}

impl Asset for HubTokenizer {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn address(&self) -> Option<String> {
        Repository::origin_of(&self.name).address
    }

    fn path(&self) -> PathBuf {
        Repository::origin_of(&self.name).path
    }

    fn is_present(&self) -> bool {
        Repository::open(&self.name, Some(&NoDownloads)).and_then(|it| files(&it)).is_ok()
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        files(&Repository::open(&self.name, Some(progress))?).map(drop)
    }

    fn load(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.value.load(|| self.read(Some(progress)))
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::testing::{Server, file, reply};

    #[test]
    fn asking_whether_it_is_present_downloads_nothing() {
        let (home, server) = (TempDir::new().unwrap(), Server::start(|_| file("{}")));
        let asking = || files(&server.repository(&home, false).heard_by(&NoDownloads));
        assert!(asking().is_err() && server.requests().is_empty());
        let fetched = files(&server.repository(&home, false)).unwrap();
        assert_eq!(asking().unwrap(), fetched);
    }

    #[test]
    fn a_failure_says_where_it_is_published_and_where_it_goes() {
        let (home, server) = (TempDir::new().unwrap(), Server::start(|_| reply(403, &[], "")));
        for offline in [false, true] {
            let error = files(&server.repository(&home, offline)).unwrap_err().to_string();
            let address = format!("{}/org/model", server.url);
            for part in [&address, "hub/models--org--model", "assets fetch", "_HOME/org/model"] {
                assert!(error.contains(part), "{error}");
            }
        }
    }
}
