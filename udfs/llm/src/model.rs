//! A model on a server, and one exchange with it.

use dj_sql_core::{Access, Document, OperatorError, Values};
use serde_json::Value;

use crate::client::{Call, ask};
use crate::outcome::Outcome;

/// A model, and where it is served.
#[derive(Clone, Default)]
pub struct Model {
    /// What a request calls it. For a managed server, a folder, a file or a name on the Hub.
    pub name: String,
    /// The servers to share the requests among. With none, those in `OPENAI_BASE_URL`.
    pub base_urls: Vec<String>,
    /// With none, `OPENAI_API_KEY`.
    pub api_key: Option<String>,
    /// The path after the base URL, if it is not the usual one.
    pub endpoint: Option<String>,
    /// Where the text is in a reply, if not at `choices.0.message.content`.
    pub response_path: Option<String>,
    /// The seconds that one try may take, if not the usual.
    pub timeout: Option<f64>,
    /// The seconds for which a server may be down before the job fails, if not the usual.
    pub patience: Option<f64>,
    /// If dj-sql is to start the server: its options, as Data-Juicer's `model_params`.
    pub managed: Option<Values>,
}

/// What a model is asked.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// As the API has them.
    pub messages: Vec<Value>,
    /// The other members of the request's body, such as `temperature`.
    pub sampling: Values,
    /// Equal requests get one reply, unless they differ in this. It is not sent.
    pub sample: u128,
    /// Whether a reply that has reached its limit of tokens will do.
    pub may_be_cut: bool,
}

/// What it answers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    /// Its words.
    pub text: String,
    /// The tokens of the prompt and of the reply, if the server has told them.
    pub tokens: Option<(u64, u64)>,
}

impl Model {
    /// Waits for the reply. An error that is not fatal is the row's.
    pub fn chat(&self, document: &Document<'_>, request: &Request) -> Result<Reply, OperatorError> {
        let access = document.situation()?.access;
        let mut call =
            self.call("chat/completions", "choices.0.message.content", &request.sampling);
        call.body.insert("messages".to_owned(), request.messages.clone().into());
        call.sample = request.sample;
        match access.host.wait(|| ask(access, self, call))? {
            Outcome::Rejected(reason) => Err(OperatorError::new(reason)),
            Outcome::Reply { is_cut: true, .. } if !request.may_be_cut => Err(OperatorError::new(
                "the reply is cut off at its limit of tokens. Raise `max_tokens`.",
            )),
            Outcome::Reply { value, tokens, .. } => Ok(Reply { text: text_of(value)?, tokens }),
        }
    }

    /// The embedding of a text. It blocks, so the caller must be in `Host::wait`.
    pub(crate) fn embed(
        &self,
        access: &Access,
        text: &str,
        dimensions: Option<u64>,
    ) -> Result<Vec<f64>, OperatorError> {
        let mut call = self.call("embeddings", "data.0.embedding", &Values::new());
        call.body.insert("input".to_owned(), text.into());
        call.body.insert("encoding_format".to_owned(), "float".into());
        call.body.extend(dimensions.map(|count| ("dimensions".to_owned(), count.into())));
        match ask(access, self, call)? {
            Outcome::Rejected(reason) => Err(OperatorError::new(reason)),
            Outcome::Reply { value, .. } => serde_json::from_value::<Vec<f64>>(value)
                .ok()
                .filter(|vector| !vector.is_empty())
                .ok_or_else(|| OperatorError::new("the reply is malformed: it is not a vector")),
        }
    }

    fn call<'a>(&'a self, endpoint: &'a str, response_path: &'a str, more: &Values) -> Call<'a> {
        let mut body = more.clone();
        // The whole reply is needed anyway.
        body.retain(|name, _| !matches!(name.as_str(), "stream" | "stream_options"));
        // A server of one model needs no name.
        if !self.name.is_empty() {
            body.insert("model".to_owned(), self.name.clone().into());
        }
        let given = |own: &'a Option<String>| own.as_deref().filter(|it| !it.is_empty());
        Call {
            endpoint: given(&self.endpoint).unwrap_or(endpoint),
            response_path: given(&self.response_path).unwrap_or(response_path),
            body,
            sample: 0,
        }
    }
}

/// Some servers give a list of parts.
fn text_of(content: Value) -> Result<String, OperatorError> {
    match content {
        Value::String(text) => Ok(text),
        Value::Array(parts) if parts.iter().any(|part| part["text"].is_string()) => {
            Ok(parts.iter().filter_map(|part| part["text"].as_str()).collect())
        }
        _ => Err(OperatorError::new("the reply is malformed: it is not text")),
    }
}
