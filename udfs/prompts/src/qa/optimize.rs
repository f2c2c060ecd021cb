use super::pair::{PAIR, Pair, Part};
use crate::kit::*;

const INPUT: &str = "The pair to improve:\n{}";
const OUTPUT: &str = r".*?【问题】\s*(.*?)\s*【回答】\s*(.*)";

arguments! {
    #[schemars(description = P::OPTIMIZE.help)]
    pub struct Optimize<P: Part> {
        /// A local model, or the model's name on the server.
        api_or_hf_model: String = "Qwen/Qwen2.5-7B-Instruct",
        /// Whether the model is local, and runs on a server that dj-sql starts.
        is_hf_model: bool = true,
        /// It makes the model local too.
        enable_vllm: bool,
        /// How often to ask before the row is rejected.
        try_num: NonZeroUsize = 3,
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{}` for the pair.
        input_template: Template,
        /// The pair, with `{}` for the question and for the answer.
        qa_pair_template: Template,
        /// Finds the question and the answer in a reply. It has no effect if only one is rewritten.
        output_pattern: Finder<2>,
        #[serde(flatten)]
        pair: Pair,
        #[serde(flatten)]
        endpoint: Endpoint,
        #[serde(flatten)]
        _part: P,
        #[serde(skip)]
        client: Client,
    }
}

impl<P: Part + Arguments> Analyzer for Optimize<P> {
    asks!(P::OPTIMIZE.name, Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", INPUT, &["0"])?;
        self.qa_pair_template.prepare("qa_pair_template", PAIR, &["0", "1"])?;
        if P::REWRITES == [true, true] {
            self.output_pattern.prepare("output_pattern", OUTPUT, DOTALL)?;
        }
        let is_local = self.is_hf_model || self.enable_vllm;
        self.client = self.endpoint.client(&self.api_or_hf_model, is_local, self.try_num.get())?;
        Ok(())
    }

    fn fields(&self) -> Fields {
        reads(self.pair.keys())
    }

    fn writes(&self) -> Vec<Written> {
        self.pair.writes::<P>()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let row = Row::of(document, &self.pair.query_key)?;
        let input = self.input_template.fill(&[&self.pair.show(&row, &self.qa_pair_template)?]);
        let messages = exchange(self.system_prompt.or(P::OPTIMIZE.system), input);
        self.client.ask(document, &messages, |it| self.pair.edit::<P>(it, &self.output_pattern))
    }
}
