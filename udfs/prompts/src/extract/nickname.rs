use super::relation;
use super::source::{Source, TEXT};
use crate::kit::*;

const SYSTEM: &str = "Find the nicknames by which people in the user's text address each other. \
    Give at most one for each speaker and listener. If there is none, reply NONE. Otherwise write \
    these four lines for each, numbered in order, with the Chinese labels and their full-width \
    colons unchanged:\n\
    ### 称呼方式1\n- **说话人**：<speaker>\n- **被称呼人**：<listener>\n\
    - **<speaker>对<listener>的昵称**：<nickname>";
const OUTPUT: &str = r"
    \#\#\#\s*称呼方式(\d+)\s*
    -\s*\*\*说话人\*\*\s*：\s*(.*?)\s*
    -\s*\*\*被称呼人\*\*\s*：\s*(.*?)\s*
    -\s*\*\*(.*?)对(.*?)的昵称\*\*\s*：\s*(.*?)(?=\#\#\#|\Z)";

arguments! {
    /// Has a language model list what the people in a text call each other.
    pub struct Nicknames {
        /// The label for the nicknames.
        nickname_key: String = "nickname",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{text}`.
        input_template: Template,
        /// Finds a number, the speaker, the listener, both of them again, and the nickname.
        output_pattern: Finder<6>,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        api: Api,
    }
}

impl Nicknames {
    fn parse(&self, reply: &str) -> Result<Vec<Value>> {
        let found = self.output_pattern.listed(reply)?.into_iter().filter_map(|groups| {
            let [_, speaker, listener, from, to, nickname] = groups.map(strip);
            let texts = [speaker, listener, nickname];
            let is_sound = (speaker, listener) == (from, to) && listener != nickname;
            (is_sound && !texts.contains(&"")).then_some(texts)
        });
        let record = |texts| relation::record(texts, &["nickname".to_owned()], None);
        Ok(distinct(found).into_iter().map(record).collect())
    }
}

impl Analyzer for Nicknames {
    asks!("extract_nickname_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", TEXT, &["text"])?;
        self.output_pattern.prepare("output_pattern", OUTPUT, VERBOSE)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.source.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.source.writes([relation::field(&self.nickname_key)])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let key = self.nickname_key.as_str();
        let Some(text) = self.source.unless_labelled(document, &[key])? else {
            return Ok(json!({}));
        };
        let messages = exchange(self.system_prompt.or(SYSTEM), self.input_template.fill(&[&text]));
        let nicknames = self.api.client.ask_list(document, &messages, |reply| self.parse(reply))?;
        Ok(json!({key: relation::or_blank(nicknames, None)}))
    }
}
