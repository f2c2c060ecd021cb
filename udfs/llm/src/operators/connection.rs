//! The arguments that say where a model is served.

use dj_sql_core::OperatorError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Model, variable};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(super) enum Strings {
    One(String),
    Several(Vec<String>),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Connection {
    /// The server's address, such as `http://127.0.0.1:8000/v1`, or a list of servers to share the
    /// work among. By default, `OPENAI_BASE_URL`.
    pub base_url: Option<Strings>,
    /// The server's key. By default, `OPENAI_API_KEY`.
    api_key: Option<String>,
    /// The environment variable that holds the key, which keeps it out of the query.
    api_key_env: Option<String>,
    /// The seconds that one try may take. By default, 600.
    timeout: Option<f64>,
    /// The seconds for which a server may be down before the job fails. By default, 60.
    patience: Option<f64>,
}

impl Connection {
    pub fn check(&self) -> Result<(), OperatorError> {
        let lengths = [("timeout", self.timeout), ("patience", self.patience)];
        match lengths.iter().find(|(_, seconds)| seconds.is_some_and(|it| it <= 0.0)) {
            Some((name, _)) => Err(OperatorError::new(format!("`{name}` must be above 0"))),
            None => Ok(()),
        }
    }

    /// This reads the environment, which a job that is only planned need not have.
    pub fn model(&self, name: &str) -> Result<Model, OperatorError> {
        // The name is not repeated, since it may be the key itself by mistake.
        let unset = || OperatorError::fatal("the variable that `api_key_env` names is not set");
        let api_key = match (&self.api_key, &self.api_key_env) {
            (None, Some(name)) => Some(variable(name).ok_or_else(unset)?),
            (key, _) => key.clone(),
        };
        let base_urls = match self.base_url.clone() {
            Some(Strings::One(url)) => vec![url],
            Some(Strings::Several(urls)) => urls,
            None => Vec::new(),
        };
        let (name, timeout, patience) = (name.to_owned(), self.timeout, self.patience);
        Ok(Model { name, base_urls, api_key, timeout, patience, ..Model::default() })
    }
}
