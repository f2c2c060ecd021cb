//! The files of a model, in a local folder or on the hub.

use std::fmt::Display;
use std::fs;
use std::path::PathBuf;

use dj_sql_core::{OperatorError, Origin, Progress};
use serde::de::DeserializeOwned;

use crate::hub::{HubModel, Settings, is_plain_path};
use crate::places::Environment;

/// The file that describes a model's network.
pub const CONFIG: &str = "config.json";

/// A model's files. One that is on the hub is downloaded when it is first asked for.
pub struct Repository<'a> {
    name: String,
    source: Source,
    progress: Option<&'a dyn Progress>,
}

enum Source {
    Folder(PathBuf),
    Hub(Box<HubModel>),
}

impl<'a> Repository<'a> {
    /// `name` is a folder, `owner/model` or `owner/model@revision`. A folder of that name in
    /// `$DATA_JUICER_EXTERNAL_MODELS_HOME` comes first, as it does in Data-Juicer.
    pub fn open(name: &str, progress: Option<&'a dyn Progress>) -> Result<Self, OperatorError> {
        let hub = || Some(Source::Hub(HubModel::new(name, Settings::from_environment())?.into()));
        let source = Self::folder(name).map(Source::Folder).or_else(hub).ok_or_else(|| {
            OperatorError::new(format!(
                "model `{name}`: this is neither a folder nor a name like `owner/model` or \
                 `owner/model@revision`"
            ))
        })?;
        Ok(Self { name: name.to_owned(), source, progress })
    }

    /// The folder that `name` stands for, unless it stands for a model on the hub.
    pub fn folder(name: &str) -> Option<PathBuf> {
        let external = Environment::current().external_repository(name);
        external.into_iter().chain([name.into()]).find(|folder| folder.is_dir())
    }

    /// Whether the environment forbids downloads from the hub.
    pub fn is_hub_offline() -> bool {
        Settings::from_environment().offline
    }

    #[cfg(any(test, feature = "testing"))]
    pub(crate) fn on(name: &str, hub: HubModel) -> Self {
        Self { name: name.to_owned(), source: Source::Hub(hub.into()), progress: None }
    }

    #[cfg(test)]
    pub(crate) fn heard_by(self, progress: &'a dyn Progress) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Where the model called `name` is published and kept. This downloads nothing.
    pub fn origin_of(name: &str) -> Origin {
        let nowhere = |_| Origin { name: name.to_owned(), address: None, path: name.into() };
        Self::open(name, None).map_or_else(nowhere, |repository| repository.origin())
    }

    pub(crate) fn origin(&self) -> Origin {
        match &self.source {
            Source::Folder(it) => {
                Origin { name: self.name.clone(), address: None, path: it.clone() }
            }
            Source::Hub(hub) => hub.origin(&self.name),
        }
    }

    /// An error that names the model.
    pub fn error(&self, problem: impl Display) -> OperatorError {
        OperatorError::new(format!("model `{}`: {problem}", self.name))
    }

    /// An error that names one of its files.
    pub fn error_in(&self, file: &str, problem: impl Display) -> OperatorError {
        self.error(format!("{file}: {problem}"))
    }

    /// A file that it must have, parsed.
    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, OperatorError> {
        self.optional_json(file)?.ok_or_else(|| self.missing(file))
    }

    /// A file that it may lack, parsed.
    pub fn optional_json<T: DeserializeOwned>(
        &self,
        file: &str,
    ) -> Result<Option<T>, OperatorError> {
        let parsed = self.optional_text(file)?.map(|text| serde_json::from_str(&text));
        parsed.transpose().map_err(|error| self.error_in(file, error))
    }

    pub(crate) fn text(&self, file: &str) -> Result<String, OperatorError> {
        self.optional_text(file)?.ok_or_else(|| self.missing(file))
    }

    /// With any kind of line end as `\n`, as Python reads it.
    pub(crate) fn optional_text(&self, file: &str) -> Result<Option<String>, OperatorError> {
        let Some(path) = self.optional_file(file)? else { return Ok(None) };
        let text = fs::read_to_string(path).map_err(|error| self.error_in(file, error))?;
        Ok(Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")))
    }

    /// Whether it is sure that the model lacks a `file` that was not found, which may otherwise
    /// just be missing from the cache.
    pub fn surely_lacks(&self, file: &str) -> bool {
        !matches!(&self.source, Source::Hub(hub) if hub.is_offline() && !hub.is_known_to_lack(file))
    }

    /// The path of a file that it must have.
    pub fn file(&self, file: &str) -> Result<PathBuf, OperatorError> {
        self.optional_file(file)?.ok_or_else(|| self.missing(file))
    }

    /// The path of a file that it may lack.
    pub fn optional_file(&self, file: &str) -> Result<Option<PathBuf>, OperatorError> {
        if !is_plain_path(file) {
            return Err(self.error(format!("`{file}` is not a file in the model's folder")));
        }
        match &self.source {
            Source::Folder(folder) => Ok(Some(folder.join(file)).filter(|path| path.is_file())),
            Source::Hub(hub) => hub
                .fetch(file, self.progress)
                .map_err(|error| self.error(format!("cannot download {file}: {error}"))),
        }
    }

    /// The error for a `file` that was not found.
    pub fn missing(&self, file: &str) -> OperatorError {
        self.error(match &self.source {
            Source::Hub(hub) if hub.is_offline() => format!(
                "{file} is not in the cache, and HF_HUB_OFFLINE forbids downloading it. Run once \
                 without that, or name a folder."
            ),
            Source::Hub(_) if file == CONFIG => {
                "there is no such folder, nor such a model".to_owned()
            }
            _ => format!("it has no {file}"),
        })
    }
}
