use super::pair::{Both, Pair};
use crate::kit::*;

const OUTPUT: &str = "Human:(.*?)Assistant:(.*?)(?=Human|$)";

arguments! {
    /// Has a local model write questions and answers about a text, and gives a row for each pair.
    pub struct FromText {
        /// The model. It gets the bare text, so it must be trained for this, or be told.
        hf_model: String = "alibaba-pai/pai-qwen1_5-7b-doc2qa",
        /// The field with the text.
        text_key: String = "text",
        /// The most pairs from one text.
        max_num: Option<NonZeroUsize>,
        /// Instructions, for a model that needs them.
        system_prompt: Prompt,
        /// Finds each question and its answer. By default they follow `Human:` and `Assistant:`.
        output_pattern: Finder<2>,
        #[serde(flatten)]
        pair: Pair,
        #[serde(flatten)]
        local: Local,
        #[serde(skip)]
        client: Client,
    }
}

impl Analyzer for FromText {
    asks!("generate_qa_from_text_mapper", Effect::Edits);

    fn prepare(&mut self) -> Result<()> {
        self.client = self.local.client(&self.hf_model)?;
        self.output_pattern.prepare("output_pattern", OUTPUT, DOTALL)
    }

    fn fields(&self) -> Fields {
        reads([self.text_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        self.pair.writes::<Both>()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let text = Row::of(document, &self.text_key)?.text(&self.text_key)?;
        let [query, response] = self.pair.keys();
        self.client.ask(document, &exchange(self.system_prompt.or(""), text), |reply| {
            let pairs = self.output_pattern.some(reply)?.into_iter();
            let pairs = pairs.take(self.max_num.map_or(usize::MAX, NonZeroUsize::get));
            Ok(pairs.map(|[q, a]| json!({query: strip(q), response: strip(a)})).collect())
        })
    }
}
