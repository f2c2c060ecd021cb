//! A model on a server, and one exchange with it.

use dj_sql_core::{Document, OperatorError, Values};
use serde_json::Value;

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
        let mut body = request.sampling.clone();
        body.insert("model".into(), self.name.clone().into());
        body.insert("messages".into(), request.messages.clone().into());
        let base = self.base_urls.first().ok_or_else(|| OperatorError::fatal("no base URL"))?;
        let url = format!("{base}{}", self.endpoint.as_deref().unwrap_or("/chat/completions"));
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let key = format!("Bearer {}", self.api_key.as_deref().unwrap_or_default());
        let post = agent.post(url).header("Authorization", key);
        let send = || post.send(Value::Object(body).to_string())?.body_mut().read_to_string();
        let reply = document.situation()?.access.host.wait(send);
        let reply = reply.map_err(|why| OperatorError::new(why.to_string()))?;
        let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
        let path = self.response_path.as_deref().unwrap_or("choices.0.message.content");
        let text = reply.pointer(&format!("/{}", path.replace('.', "/"))).and_then(Value::as_str);
        let text = text.ok_or_else(|| OperatorError::new("the reply has no text"))?.to_owned();
        let count = |name| reply["usage"][name].as_u64();
        Ok(Reply { text, tokens: count("prompt_tokens").zip(count("completion_tokens")) })
    }
}
