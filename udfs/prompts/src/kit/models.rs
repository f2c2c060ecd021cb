//! The arguments by which Data-Juicer's operators choose a model.

use dj_sql_llm::Model;

use super::{
    Client, NonZeroUsize, Prompt, Result, Value, Values, arguments, json, sampling, wrong,
};

/// The most tokens in a local model's reply, unless the user says otherwise.
const LOCAL_MAX_TOKENS: u64 = 512;

arguments! {
    pub struct Served {
        /// The server's `base_url`, `api_key` and `timeout`. For a local model without a
        /// `base_url`, the options of the server that dj-sql starts.
        model_params: Option<Values>,
        /// Whether a reply that has reached its limit of tokens is used, as in Data-Juicer.
        allow_truncated: bool,
    }
}

impl Served {
    fn client(
        &self,
        name: &str,
        local: Option<Values>,
        sampling: Values,
        tries: usize,
    ) -> Result<Client> {
        let mut client = Client::new(self.model(name, local)?, sampling, tries);
        client.may_be_cut = self.allow_truncated;
        Ok(client)
    }

    /// The model `name`. A local one comes with the options that `model_params` adds to.
    fn model(&self, name: &str, local: Option<Values>) -> Result<Model> {
        let mut rest = self.model_params.clone().unwrap_or_default();
        rest.retain(|_, value| !value.is_null());
        if let Some(urls) = rest.get_mut("base_url").filter(|urls| urls.is_string()) {
            *urls = json!([urls.take()]);
        }
        let base_urls = take(&mut rest, "base_url", "a URL or a list of them")?;
        let base_urls: Vec<String> = base_urls.unwrap_or_default();
        let api_key = take(&mut rest, "api_key", "a string")?;
        let timeout: Option<f64> = take(&mut rest, "timeout", "a number of seconds")?;
        if timeout.is_some_and(|seconds| seconds <= 0.0) {
            return Err(wrong("model_params", "`timeout` must be positive"));
        }
        // These would change where a request goes, or what it says.
        rest.retain(|key, value| key != "api_backend" || *value != "openai_compatible");
        let unsupported = ["api_backend", "default_headers", "default_query"];
        if let Some(key) = unsupported.iter().find(|key| rest.contains_key(**key)) {
            return Err(wrong("model_params", format!("`{key}` is not supported")));
        }
        let options = local.filter(|_| base_urls.is_empty());
        let managed = options.map(|options| options.into_iter().chain(rest).collect());
        Ok(Model {
            name: name.to_owned(),
            base_urls,
            api_key,
            timeout,
            managed,
            ..Model::default()
        })
    }
}

/// The message leaves the value out, since it may be a secret.
fn take<T: serde::de::DeserializeOwned>(
    params: &mut Values,
    key: &str,
    kind: &str,
) -> Result<Option<T>> {
    let value = params.shift_remove(key).map(serde_json::from_value).transpose();
    value.map_err(|_| wrong("model_params", format!("`{key}` must be {kind}")))
}

arguments! {
    pub struct Params {
        #[serde(flatten)]
        served: Served,
        /// Sent with each request, such as `temperature`. For a local model, the names of
        /// transformers and vLLM work too.
        sampling_params: Option<Values>,
    }
}

impl Params {
    /// See [`Served::model`]. A local model's reply is as long as it likes.
    pub fn unlimited(&self, name: &str, local: Option<Values>, tries: usize) -> Result<Client> {
        let mut given = self.sampling_params.clone().unwrap_or_default();
        given.shift_remove("stream");
        let sampling = if local.is_some() { sampling::for_api(given) } else { given };
        self.served.client(name, local, sampling, tries)
    }

    /// The same, with Data-Juicer's limit for a local model.
    pub fn client(&self, name: &str, local: Option<Values>, tries: usize) -> Result<Client> {
        let is_local = local.is_some();
        let mut client = self.unlimited(name, local, tries)?;
        if is_local && !client.sampling.contains_key("max_completion_tokens") {
            client.sampling.entry("max_tokens").or_insert(json!(LOCAL_MAX_TOKENS));
        }
        Ok(client)
    }
}

arguments! {
    pub struct Endpoint {
        /// The path after the base URL, if not `/chat/completions`.
        api_endpoint: Prompt,
        /// Where the text is in a reply, if not at `choices.0.message.content`.
        response_path: Prompt,
        #[serde(flatten)]
        params: Params,
    }
}

impl Endpoint {
    pub fn client(&self, name: &str, is_local: bool, tries: usize) -> Result<Client> {
        let mut client = self.params.client(name, is_local.then(Values::new), tries)?;
        if !is_local {
            let endpoint = self.api_endpoint.given();
            if endpoint.is_some_and(|path| !path.to_lowercase().contains("chat")) {
                return Err(wrong("api_endpoint", "only chat completions are supported"));
            }
            client.model.endpoint = endpoint.map(str::to_owned);
            client.model.response_path = self.response_path.given().map(str::to_owned);
        }
        Ok(client)
    }
}

arguments! {
    pub struct Api {
        /// The model's name on the server.
        api_model: String = "gpt-4o",
        /// How often to ask before the row is rejected.
        try_num: NonZeroUsize = 3,
        #[serde(flatten)]
        endpoint: Endpoint,
        #[serde(skip)]
        pub client: Client,
    }
}

impl Api {
    pub fn prepare(&mut self) -> Result<()> {
        self.client = self.endpoint.client(&self.api_model, false, self.try_num.get())?;
        Ok(())
    }
}

arguments! {
    pub struct Local {
        /// It has no effect: the model runs on a server that dj-sql starts either way.
        enable_vllm: bool,
        #[serde(flatten)]
        params: Params,
    }
}

impl Local {
    pub fn client(&self, name: &str) -> Result<Client> {
        self.params.client(name, Some(Values::new()), 1)
    }
}

arguments! {
    pub struct Generation {
        /// The most tokens in a reply.
        max_new_tokens: NonZeroUsize = 256,
        /// How random a reply is.
        temperature: Option<f64> = 0.2,
        /// The share of the probability that is sampled from.
        top_p: Option<f64>,
        /// The width of a beam search, which only vLLM does.
        num_beams: NonZeroUsize = 1,
        #[serde(flatten)]
        served: Served,
    }
}

impl Generation {
    pub fn client(&self, name: &str) -> Result<Client> {
        let given: [(&str, Value); 4] = [
            ("max_new_tokens", json!(self.max_new_tokens)),
            ("temperature", json!(self.temperature)),
            ("top_p", json!(self.top_p)),
            ("num_beams", json!(self.num_beams)),
        ];
        let sampling = sampling::for_api(given.into_iter().map(|(k, v)| (k.into(), v)).collect());
        self.served.client(name, Some(Values::new()), sampling, 1)
    }
}
