//! The files of a model, in a local folder or on the hub.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use dj_sql_core::{OperatorError, Progress};
use serde::de::DeserializeOwned;

use crate::hub::{HubModel, Settings, is_plain_path};

pub(crate) const CONFIG: &str = "config.json";

pub(crate) struct Repository<'a> {
    name: String,
    /// `None` if `name` is a folder.
    hub: Option<HubModel>,
    progress: Option<&'a dyn Progress>,
}

impl<'a> Repository<'a> {
    /// `name` is a folder, `owner/model` or `owner/model@revision`.
    pub fn open(name: &str, progress: Option<&'a dyn Progress>) -> Result<Self, OperatorError> {
        let mut repository = Self { name: name.to_owned(), hub: None, progress };
        if !Path::new(name).is_dir() {
            let hub = HubModel::new(name, Settings::from_environment()).ok_or_else(|| {
                repository.error(
                    "this is neither a folder nor a name like `owner/model` or \
                     `owner/model@revision`",
                )
            })?;
            repository.hub = Some(hub);
        }
        Ok(repository)
    }

    #[cfg(test)]
    pub fn on(hub: HubModel) -> Self {
        Self { name: "test".to_owned(), hub: Some(hub), progress: None }
    }

    /// An error that names the model.
    pub fn error(&self, problem: impl Display) -> OperatorError {
        OperatorError::new(format!("model `{}`: {problem}", self.name))
    }

    /// An error that names one of its files.
    pub fn error_in(&self, file: &str, problem: impl Display) -> OperatorError {
        self.error(format!("{file}: {problem}"))
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, OperatorError> {
        self.optional_json(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn optional_json<T: DeserializeOwned>(
        &self,
        file: &str,
    ) -> Result<Option<T>, OperatorError> {
        let parsed = self.optional_text(file)?.map(|text| serde_json::from_str(&text));
        parsed.transpose().map_err(|error| self.error_in(file, error))
    }

    pub fn text(&self, file: &str) -> Result<String, OperatorError> {
        self.optional_text(file)?.ok_or_else(|| self.missing(file))
    }

    /// With any kind of line end as `\n`, as Python reads it.
    pub fn optional_text(&self, file: &str) -> Result<Option<String>, OperatorError> {
        let Some(path) = self.optional_file(file)? else { return Ok(None) };
        let text = fs::read_to_string(path).map_err(|error| self.error_in(file, error))?;
        Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")))
    }

    /// Whether it is sure that the model lacks a `file` that was not found, which may otherwise
    /// just be missing from the cache.
    pub fn surely_lacks(&self, file: &str) -> bool {
        self.hub.as_ref().is_none_or(|hub| !hub.is_offline() || hub.is_known_to_lack(file))
    }

    pub fn file(&self, file: &str) -> Result<PathBuf, OperatorError> {
        self.optional_file(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn optional_file(&self, file: &str) -> Result<Option<PathBuf>, OperatorError> {
        if !is_plain_path(file) {
            return Err(self.error(format!("`{file}` is not a file in the model's folder")));
        }
        match &self.hub {
            None => Ok(Some(Path::new(&self.name).join(file)).filter(|path| path.is_file())),
            Some(hub) => hub
                .fetch(file, self.progress)
                .map_err(|error| self.error(format!("cannot download {file}: {error}"))),
        }
    }

    /// The error for a `file` that was not found.
    pub fn missing(&self, file: &str) -> OperatorError {
        self.error(match &self.hub {
            Some(hub) if hub.is_offline() => format!(
                "{file} is not in the cache, and HF_HUB_OFFLINE forbids downloading it. Run once \
                 without that, or name a folder."
            ),
            Some(_) if file == CONFIG => "there is no such folder, nor such a model".to_owned(),
            _ => format!("it has no {file}"),
        })
    }
}

#[cfg(test)]
impl Repository<'static> {
    pub fn of(folder: &tempfile::TempDir) -> Self {
        Self::open(folder.path().to_str().unwrap(), None).unwrap()
    }
}

/// A folder with these JSON files in it.
#[cfg(test)]
pub(crate) fn folder_with(files: &[(&str, serde_json::Value)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }
    folder
}
