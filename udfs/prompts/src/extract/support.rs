use super::source::Source;
use crate::kit::*;

const SYSTEM: &str = "The user gives a text and a summary of one part of it. Find the passage that \
    the summary is about. Reply with that passage, word for word, and nothing else.";
const INPUT: &str = "<text>\n{text}\n</text>\n<summary>\n{summary}\n</summary>";

arguments! {
    /// Has a language model quote the passage of a text that a summary is about. A row without a
    /// summary stays as it is.
    pub struct Support {
        /// The label with the summary.
        summary_key: String = "event_description",
        /// The label for the passage.
        support_text_key: String = "support_text",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{text}` and `{summary}`.
        input_template: Template,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        api: Api,
    }
}

impl Analyzer for Support {
    asks!("extract_support_text_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", INPUT, &["text", "summary"])?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.source.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.source.writes([text_field(&self.support_text_key)])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let row = Row::of(document, &self.source.text_key)?;
        if row.has_labels(&[&self.support_text_key]) {
            return Ok(json!({}));
        }
        let Some(summary) = row.member(META, &self.summary_key).and_then(Value::as_str) else {
            return pass(document, Self::NAME, &format!("the label `{}`", self.summary_key));
        };
        let input = self.input_template.fill(&[&row.text(&self.source.text_key)?, summary]);
        let messages = exchange(self.system_prompt.or(SYSTEM), input);
        Ok(json!({&self.support_text_key: self.api.client.ask(document, &messages, not_blank)?}))
    }
}
