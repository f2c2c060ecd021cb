use crate::kit::*;

const SYSTEM: &str = "The user shows prompts for one task, each after 【提示词】. Write one that would \
    get better results. Keep their form and language, change only some words or settings, and \
    repeat none of them. Reply with 【提示词】 and then the new prompt, and nothing else.";

arguments! {
    /// Has a language model write better versions of a row's prompt, and gives a row for each. Each
    /// version is an example for the next. A row without a prompt stays as it is.
    pub struct OptimizePrompt {
        /// The model's name on the server, or a local model.
        api_or_hf_model: String = "Qwen/Qwen2.5-7B-Instruct",
        /// Whether the model is local, and runs on a server that dj-sql starts.
        is_hf_model: bool,
        /// The same as `is_hf_model`.
        enable_vllm: bool,
        /// The field with the prompt.
        prompt_key: String = "prompt",
        /// How many versions are written.
        gen_num: NonZeroUsize = 3,
        /// The most examples that the model sees.
        max_example_num: NonZeroUsize = 3,
        /// Whether the row itself is kept too.
        keep_original_sample: bool = true,
        /// How often to ask for a version before the row is rejected.
        retry_num: usize = 3,
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{}` for the examples.
        input_template: Template,
        /// An example, with `{}` for what `prompt_template` gives.
        example_template: Template,
        /// A prompt, with `{}` for its text.
        prompt_template: Template,
        /// Finds the new prompt in a reply.
        output_pattern: Finder<1>,
        #[serde(flatten)]
        endpoint: Endpoint,
        #[serde(skip)]
        client: Client,
    }
}

impl Analyzer for OptimizePrompt {
    asks!("optimize_prompt_mapper", Effect::Edits);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", "{}", &["0"])?;
        self.example_template.prepare("example_template", "\nAn example:\n{}", &["0"])?;
        self.prompt_template.prepare("prompt_template", "【提示词】\n{}\n", &["0"])?;
        let is_local = self.is_hf_model || self.enable_vllm;
        self.client = self.endpoint.client(&self.api_or_hf_model, is_local, self.retry_num)?;
        self.output_pattern.prepare("output_pattern", "【提示词】(.*?)(?=【|$)", DOTALL)
    }

    fn fields(&self) -> Fields {
        reads([self.prompt_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        vec![Written::column(text_field(&self.prompt_key))]
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let Ok(original) = Row::of(document, &self.prompt_key)?.text(&self.prompt_key) else {
            return Ok(json!([pass(document, Self::NAME, &format!("`{}`", self.prompt_key))?]));
        };
        let show = |it: &String| self.example_template.fill(&[&self.prompt_template.fill(&[it])]);
        let parse = |reply: &str| not_blank(self.output_pattern.first(reply)?[0]);
        let mut prompts = vec![original];
        for version in 0..self.gen_num.get() {
            let latest = &prompts[prompts.len().saturating_sub(self.max_example_num.get())..];
            let input = self.input_template.fill(&[&latest.iter().map(show).collect::<String>()]);
            let messages = exchange(self.system_prompt.or(SYSTEM), input);
            prompts.push(
                self.client.seeded(seed(document, version)?).ask(document, &messages, parse)?,
            );
        }
        let kept = prompts.iter().skip(usize::from(!self.keep_original_sample));
        Ok(kept.map(|prompt| json!({&self.prompt_key: prompt})).collect())
    }
}
