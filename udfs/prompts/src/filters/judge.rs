//! The arguments that the `llm_*` operators share.

use crate::kit::*;

arguments! {
    pub struct Judge {
        /// The model's name on the server, or a local model.
        api_or_hf_model: String = "gpt-4o",
        /// Whether the model is local, and runs on a server that dj-sql starts.
        is_hf_model: bool,
        /// The same as `is_hf_model`.
        enable_vllm: bool,
        /// How often to ask before the row is rejected.
        try_num: NonZeroUsize = 3,
        #[serde(flatten)]
        endpoint: Endpoint,
        #[serde(skip)]
        pub client: Client,
    }
}

impl Judge {
    pub fn prepare(&mut self) -> Result<()> {
        let is_local = self.is_hf_model || self.enable_vllm;
        self.client = self.endpoint.client(&self.api_or_hf_model, is_local, self.try_num.get())?;
        Ok(())
    }
}

#[derive(Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    Direct,
    Cot,
    FewShot,
    CotShot,
}

arguments! {
    pub struct Briefing {
        /// A field with background knowledge for the model.
        knowledge_grounding_key: Prompt,
        /// Background knowledge for every row. It takes the place of that field.
        knowledge_grounding_fixed: Prompt,
        /// `direct`, `cot` to reason first, `few_shot` to show `examples`, or `cot_shot` for both.
        strategy: Option<Strategy>,
        /// Worked examples, as text.
        examples: Prompt,
    }
}

impl Briefing {
    pub fn field(&self) -> Option<&str> {
        self.knowledge_grounding_key.given()
    }

    pub fn reasons(&self) -> bool {
        matches!(self.strategy, Some(Strategy::Cot | Strategy::CotShot))
    }

    /// `question`, after the background and the examples.
    pub fn before(&self, row: &Row, question: &str) -> String {
        let fixed = self.knowledge_grounding_fixed.given().map(str::to_owned);
        let background = fixed.or_else(|| row.text(self.field()?).ok()).filter(|it| !it.is_empty());
        let shows = matches!(self.strategy, Some(Strategy::FewShot | Strategy::CotShot));
        let examples = self.examples.given().filter(|_| shows);
        let parts = [
            background.map(|text| format!("<background>\n{text}\n</background>\n\n")),
            examples.map(|text| format!("<examples>\n{text}\n</examples>\n\n")),
        ];
        parts.into_iter().flatten().collect::<String>() + question
    }
}
