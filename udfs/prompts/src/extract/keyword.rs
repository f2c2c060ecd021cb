use super::source::{COMPLETE, Source};
use crate::kit::*;

const PROMPT: &str = "Name the main themes of the text below as a few keywords, in its language, \
    with no punctuation inside a keyword. Reply with one line of this form:\n\
    (\"content_keywords\" \"<the keywords, with commas>\"){completion_delimiter}\n\n\
    <text>\n{input_text}\n</text>";

arguments! {
    /// Has a language model name the themes of a text.
    pub struct Keywords {
        /// The label for the keywords.
        keyword_key: String = "keyword",
        /// The message, with `{input_text}` and `{completion_delimiter}`.
        prompt_template: Template,
        /// What ends the reply, if not `<|COMPLETE|>`.
        completion_delimiter: Prompt,
        /// Finds each list of keywords, which is split at any punctuation.
        output_pattern: Finder<1>,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        api: Api,
    }
}

impl Analyzer for Keywords {
    asks!("extract_keyword_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        let fields = ["completion_delimiter", "input_text"];
        self.prompt_template.prepare("prompt_template", PROMPT, &fields)?;
        self.output_pattern.prepare("output_pattern", r#"\("content_keywords"(.*?)\)"#, VERBOSE)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.source.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.source.writes([texts_field(&self.keyword_key)])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let key = self.keyword_key.as_str();
        let Some(text) = self.source.unless_labelled(document, &[key])? else {
            return Ok(json!({}));
        };
        let complete = self.completion_delimiter.or(COMPLETE);
        let messages = exchange("", self.prompt_template.fill(&[complete, &text]));
        let keywords = self.api.client.ask_list(document, &messages, |reply| {
            let lists = if strip(reply) == complete {
                Vec::new()
            } else {
                self.output_pattern.listed(reply)?
            };
            Ok(lists.into_iter().flat_map(|[list]| split_at_punctuation(list)).collect())
        })?;
        Ok(json!({key: keywords}))
    }
}
