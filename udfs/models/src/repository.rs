//! The files of a model, in a local folder or on the hub.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use dj_sql_core::{OperatorError, Progress};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::hub::{HubModel, Settings, is_plain_path};

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";

pub(crate) struct Repository<'a> {
    name: &'a str,
    /// `None` if `name` is a folder.
    hub: Option<HubModel>,
    progress: Option<&'a dyn Progress>,
}

/// Weights that are on disk.
pub(crate) struct Weights {
    /// What the worker loads. It is absolute, so that one model has one name there.
    pub folder: PathBuf,
    pub bytes: u64,
}

impl<'a> Repository<'a> {
    pub fn open(name: &'a str, progress: Option<&'a dyn Progress>) -> Result<Self, OperatorError> {
        let mut repository = Self { name, hub: None, progress };
        if !Path::new(name).is_dir() {
            let hub = HubModel::new(name, Settings::from_environment()).ok_or_else(|| {
                repository.error("this is neither a folder nor a name like `owner/model`")
            })?;
            repository.hub = Some(hub);
        }
        Ok(repository)
    }

    /// An error that names the model.
    pub fn error(&self, problem: impl Display) -> OperatorError {
        OperatorError::new(format!("model `{}`: {problem}", self.name))
    }

    /// `config.json`, provided that its architecture is one of `supported`.
    ///
    /// The worker checks this too, but only after the weights have been downloaded.
    pub fn config<T: DeserializeOwned>(&self, supported: &[&str]) -> Result<T, OperatorError> {
        #[derive(Deserialize)]
        struct Architecture {
            model_type: String,
        }
        let Architecture { model_type } = self.json(CONFIG)?;
        if !supported.contains(&model_type.as_str()) {
            return Err(self.error(format!(
                "its architecture is `{model_type}`, and this operator supports only `{}`",
                supported.join("`, `")
            )));
        }
        self.json(CONFIG)
    }

    pub fn weights(&self) -> Result<Weights, OperatorError> {
        let path = self.file(WEIGHTS)?;
        let read = || {
            let folder = path.with_file_name(".").canonicalize()?;
            std::io::Result::Ok(Weights { folder, bytes: fs::metadata(&path)?.len() })
        };
        read().map_err(|error| self.error(format!("{WEIGHTS}: {error}")))
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, OperatorError> {
        self.optional_json(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn optional_json<T: DeserializeOwned>(
        &self,
        file: &str,
    ) -> Result<Option<T>, OperatorError> {
        let Some(path) = self.optional_file(file)? else { return Ok(None) };
        let bytes = fs::read(path).map_err(|error| self.error(format!("{file}: {error}")))?;
        serde_json::from_slice(&bytes)
            .map(Some)
            .map_err(|error| self.error(format!("{file}: {error}")))
    }

    /// Fails unless the model really lacks `file`, and it is not just missing from the cache.
    pub fn confirm_absent(&self, file: &str) -> Result<(), OperatorError> {
        match &self.hub {
            Some(hub) if hub.is_offline() && !hub.is_known_to_lack(file) => Err(self.missing(file)),
            _ => Ok(()),
        }
    }

    pub fn file(&self, file: &str) -> Result<PathBuf, OperatorError> {
        self.optional_file(file)?.ok_or_else(|| self.missing(file))
    }

    fn optional_file(&self, file: &str) -> Result<Option<PathBuf>, OperatorError> {
        if !is_plain_path(file) {
            return Err(self.error(format!("`{file}` is not a file in the model's folder")));
        }
        match &self.hub {
            None => Ok(Some(Path::new(self.name).join(file)).filter(|path| path.is_file())),
            Some(hub) => hub
                .fetch(file, self.progress)
                .map_err(|error| self.error(format!("cannot download {file}: {error}"))),
        }
    }

    fn missing(&self, file: &str) -> OperatorError {
        self.error(match &self.hub {
            Some(hub) if hub.is_offline() => {
                format!("{file} is not in the cache, and HF_HUB_OFFLINE forbids downloading it")
            }
            Some(_) if file == CONFIG => "there is no such folder, nor such a model".to_owned(),
            _ => format!("it has no {file}"),
        })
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
