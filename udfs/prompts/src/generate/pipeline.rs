//! Data-Juicer's two pipelines for vLLM, which need no Ray here.

use crate::kit::*;
use crate::qa::Pair;

/// Data-Juicer's, unless `engine_kwargs` has another.
const MAX_MODEL_LEN: u64 = 4096;

arguments! {
    pub struct Engine {
        /// A local model, or the model's name on the server.
        api_or_hf_model: String = "Qwen/Qwen2.5-7B-Instruct",
        /// Whether the model is local, and runs on a server that dj-sql starts.
        is_hf_model: bool = true,
        /// Instructions, if any.
        system_prompt: Prompt,
        /// The options of the server that dj-sql starts.
        engine_kwargs: Option<Values>,
        /// It has no effect: the visible GPUs are used.
        accelerator_type: Prompt,
        #[serde(flatten)]
        pair: Pair,
        #[serde(flatten)]
        params: Params,
        #[serde(skip)]
        client: Client,
    }
}

impl Engine {
    fn prepare(&mut self) -> Result<()> {
        let mut options = self.engine_kwargs.clone().unwrap_or_default();
        options.entry("max_model_len").or_insert(json!(MAX_MODEL_LEN));
        let local = self.is_hf_model.then_some(options);
        self.client = self.params.unlimited(&self.api_or_hf_model, local, 1)?;
        Ok(())
    }

    fn fields(&self) -> Fields {
        reads([self.pair.query_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        vec![Written::column(text_field(&self.pair.response_key))]
    }

    /// Answers the message whose `content` is made from the question.
    fn answer(
        &self,
        document: &Document<'_>,
        content: impl FnOnce(String) -> Result<Value>,
    ) -> Result<Value> {
        let [query, response] = self.pair.keys();
        let content = content(Row::of(document, query)?.text(query)?)?;
        // Recipes repeat a question to sample several answers.
        let is_greedy =
            self.client.sampling.get("temperature").and_then(Value::as_f64) == Some(0.0);
        let client = self.client.seeded(if is_greedy { 0 } else { seed(document, 0)? });
        let reply = client.send(document, &exchange(self.system_prompt.or(""), content), 0)?;
        Ok(json!({response: reply.text}))
    }
}

arguments! {
    /// Has a language model answer each row's question.
    pub struct TextPipeline {
        /// For a model that is not local, the whole URL of the chat completions.
        api_url: Prompt,
        /// The key for that server.
        api_key: Prompt,
        #[serde(flatten)]
        engine: Engine,
    }
}

impl Analyzer for TextPipeline {
    asks!("llm_ray_vllm_engine_pipeline", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.engine.prepare()?;
        let model = &mut self.engine.client.model;
        if let Some(url) = self.api_url.given().filter(|_| !self.engine.is_hf_model) {
            let base = url.trim_end_matches('/').strip_suffix("/chat/completions");
            let base = base.ok_or_else(|| wrong("api_url", "it must end in /chat/completions"))?;
            model.base_urls = vec![base.to_owned()];
        }
        model.api_key = self.api_key.given().map(str::to_owned).or(model.api_key.take());
        Ok(())
    }

    fn fields(&self) -> Fields {
        self.engine.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.engine.writes()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        self.engine.answer(document, |query| Ok(query.into()))
    }
}

arguments! {
    /// Has a vision model answer each row's question about all of its images.
    pub struct VisionPipeline {
        #[serde(flatten)]
        engine: Engine,
    }
}

impl Analyzer for VisionPipeline {
    asks!("vlm_ray_vllm_engine_pipeline", Effect::Edit, images);

    fn prepare(&mut self) -> Result<()> {
        self.engine.prepare()
    }

    fn fields(&self) -> Fields {
        self.engine.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.engine.writes()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        self.engine.answer(document, |query| illustrated(&(query + "\n\n"), &images(document)?))
    }
}
