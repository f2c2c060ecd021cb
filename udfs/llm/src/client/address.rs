//! Where requests go, and with what key.

use dj_sql_core::OperatorError;
use url::Url;

use crate::secrets::{Secrets, shown};
use crate::{Model, variable};

const OPENAI: &str = "https://api.openai.com/v1";

pub(crate) struct Address {
    /// The endpoint on each server, sorted.
    pub urls: Vec<Url>,
    pub key: Option<String>,
}

impl Address {
    /// What the model says, or else the environment.
    pub fn of(model: &Model, endpoint: &str) -> Result<Self, OperatorError> {
        let key = model.api_key.clone().filter(|key| !key.trim().is_empty());
        let key = key.or_else(|| variable("OPENAI_API_KEY"));
        // As in Data-Juicer, an endpoint can be a whole URL.
        if endpoint.starts_with("http://") || endpoint.starts_with("https://") {
            return Self::new(endpoint, "", key);
        }
        let bases = Some(model.base_urls.join(",")).filter(|bases| !bases.trim().is_empty());
        let bases = bases
            .or_else(|| variable("OPENAI_BASE_URL"))
            .or_else(|| variable("OPENAI_API_URL"))
            .or_else(|| key.as_ref().map(|_| OPENAI.to_owned()));
        let advice = "no server is named. Set OPENAI_BASE_URL (such as http://127.0.0.1:8000/v1) \
                      and, if it needs one, OPENAI_API_KEY; or set `enable_vllm` to have dj-sql \
                      start a server.";
        Self::new(&bases.ok_or_else(|| OperatorError::fatal(advice))?, endpoint, key)
    }

    /// `bases` has commas between the base URLs.
    pub fn new(bases: &str, endpoint: &str, key: Option<String>) -> Result<Self, OperatorError> {
        let bases = bases.split(',').map(str::trim).filter(|base| !base.is_empty());
        let urls: Option<Vec<Url>> = bases.map(|base| join(base, endpoint)).collect();
        // The URL is not repeated: where its password is cannot be told.
        let problem = "a base URL is not valid. It should be like http://127.0.0.1:8000/v1.";
        let mut urls = urls.filter(|it| !it.is_empty()).ok_or(OperatorError::fatal(problem))?;
        urls.sort();
        urls.dedup();
        let key = key.map(|key| key.trim().to_owned());
        if key.iter().flat_map(|key| key.chars()).any(|it| !matches!(it, ' '..='~')) {
            return Err(OperatorError::fatal(
                "the API key has a character that no header can hold",
            ));
        }
        Ok(Self { urls, key })
    }

    /// What the replies depend on: not who asks.
    pub fn identity(&self) -> String {
        let place = |url: &Url| format!("{}?{}", shown(url), url.query().unwrap_or_default());
        let mut places: Vec<String> = self.urls.iter().map(place).collect();
        places.sort();
        places.join(" ")
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::new(self.key.as_deref(), &self.urls)
    }
}

fn join(base: &str, endpoint: &str) -> Option<Url> {
    let mut url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let (path, query) = endpoint.split_once('?').unwrap_or((endpoint, ""));
    if !path.is_empty() {
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    }
    if !query.is_empty() {
        url.set_query(Some(&url.query().map_or(query.to_owned(), |own| format!("{own}&{query}"))));
    }
    url.set_fragment(None);
    Some(url)
}
