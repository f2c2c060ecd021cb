use super::source::{Source, TEXT};
use crate::kit::*;

const SYSTEM: &str = "Retell the user's text as a list of events, in its language. Cover all that \
    happens, add nothing, and keep the names. If nothing happens, reply NONE. Otherwise write \
    these three lines for each event, numbered in order, with the Chinese labels and their \
    full-width colons unchanged:\n\
    ### 情节1：\n- **情节描述**：<what happens, and why>\n- **相关人物**：<its main characters, with commas>";
const OUTPUT: &str = r"
    \#\#\#\s*情节(\d+)：\s*
    -\s*\*\*情节描述\*\*\s*：\s*(.*?)\s*
    -\s*\*\*相关人物\*\*\s*：\s*(.*?)(?=\#\#\#|\Z)";

arguments! {
    /// Has a language model list the events of a text and who is in them. Each gets a row.
    pub struct Events {
        /// The label for the event.
        event_desc_key: String = "event_description",
        /// The label for its characters.
        relevant_char_key: String = "relevant_characters",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{text}`.
        input_template: Template,
        /// Finds the number, the description and the characters of each event.
        output_pattern: Finder<3>,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        api: Api,
    }
}

impl Analyzer for Events {
    asks!("extract_event_mapper", Effect::Edits);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", TEXT, &["text"])?;
        self.output_pattern.prepare("output_pattern", OUTPUT, VERBOSE)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.source.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.source.writes([text_field(&self.event_desc_key), texts_field(&self.relevant_char_key)])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let keys = [self.event_desc_key.as_str(), &self.relevant_char_key];
        let Some(text) = self.source.unless_labelled(document, &keys)? else {
            return Ok(json!([{}]));
        };
        let messages = exchange(self.system_prompt.or(SYSTEM), self.input_template.fill(&[&text]));
        let events = self.api.client.ask_list(document, &messages, |reply| {
            let events = self.output_pattern.listed(reply)?.into_iter();
            Ok(events
                .map(|[_, event, who]| json!({keys[0]: event, keys[1]: split_at_punctuation(who)}))
                .collect())
        });
        events.map(Value::Array)
    }
}
