use crate::kit::*;

const SYSTEM: &str = "You rewrite a sentence as the user asks. Reply with the new sentence alone.";
const INPUT: &str = "{task_sentence}\n\nThe sentence: \"{text}\"";

arguments! {
    /// Has a local model write a variation of a sentence.
    pub struct Augmentation {
        /// The model.
        hf_model: String = "Qwen/Qwen2-7B-Instruct",
        /// How the sentence is to change. It is required.
        task_sentence: Prompt,
        /// The field with the sentence.
        text_key: String = "text",
        /// The field for the variation. It is required.
        text_key_second: Prompt,
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{text}` and `{task_sentence}`.
        input_template: Template,
        #[serde(flatten)]
        generation: Generation,
        #[serde(skip)]
        client: Client,
    }
}

impl Analyzer for Augmentation {
    asks!("sentence_augmentation_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        required("task_sentence", &self.task_sentence)?;
        required("text_key_second", &self.text_key_second)?;
        self.client = self.generation.client(&self.hf_model)?;
        self.input_template.prepare("input_template", INPUT, &["text", "task_sentence"])
    }

    fn fields(&self) -> Fields {
        reads([self.text_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        vec![Written::column(text_field(self.text_key_second.or("")))]
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let text = Row::of(document, &self.text_key)?.text(&self.text_key)?;
        let input = self.input_template.fill(&[&text, self.task_sentence.or("")]);
        let messages = exchange(self.system_prompt.or(SYSTEM), input);
        let sentence =
            self.client.seeded(seed(document, 0)?).ask(document, &messages, not_blank)?;
        Ok(json!({self.text_key_second.or(""): sentence.trim_matches('"')}))
    }
}
