use super::judge::{Briefing, Judge};
use crate::kit::*;

const SYSTEM: &str = "You fill in a form from the user's input. The form is one JSON object with \
    exactly the keys that are listed. Where the input does not give a value, write null.";
const DIRECT: &str = "<input>\n{input_text}\n</input>\n\nThe keys:\n{output_instructions}\n\n\
    Reply with the JSON object alone.";
const REASONED: &str = "<input>\n{input_text}\n</input>\n\nThe keys:\n{output_instructions}\n\n\
    Work out each value briefly, with no brackets or braces. End with the JSON object.";

arguments! {
    /// Has a language model fill in fields from a row, and puts them in `__dj__meta__`.
    pub struct Extract {
        /// The fields that the model sees. It needs at least one.
        input_keys: Vec<String>,
        /// For each key to fill in, what it is to hold. It needs at least one.
        output_schema: Values,
        /// The label that holds the keys. With null, each is a label itself.
        meta_output_key: Option<String> = "llm_extract",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{input_text}` and `{output_instructions}`.
        input_template: Template,
        #[serde(flatten)]
        briefing: Briefing,
        #[serde(flatten)]
        judge: Judge,
    }
}

impl Extract {
    fn holder(&self) -> Option<&str> {
        self.meta_output_key.as_deref().filter(|key| !key.is_empty())
    }

    fn labels(&self, found: &Value) -> Value {
        let values: Value =
            self.output_schema.keys().map(|key| (key, found[key].clone())).collect();
        match self.holder() {
            Some(holder) => json!({holder: values}),
            None => values,
        }
    }

    /// An object, or a bare list if there is only one key.
    fn parse(&self, reply: &str) -> Result<Value> {
        let span = |open, close| Some(reply.find(open)?..reply.rfind(close)? + 1);
        let [object, list] =
            [span('{', '}'), span('[', ']')].map(|it| it.filter(|it| it.end > it.start));
        let read = |span: std::ops::Range<usize>| serde_json::from_str::<Value>(&reply[span]).ok();
        let only_key = self.output_schema.keys().next().filter(|_| self.output_schema.len() == 1);
        let found = match (object, list) {
            (Some(object), list) if list.as_ref().is_none_or(|it| object.start < it.start) => {
                read(object)
            }
            (_, list) => only_key.zip(list.and_then(read)).map(|(key, list)| json!({key: list})),
        };
        found.ok_or_else(|| OperatorError::new("it has no valid JSON object"))
    }
}

impl Analyzer for Extract {
    asks!("llm_extract_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        if self.input_keys.is_empty() || self.output_schema.is_empty() {
            return Err(OperatorError::new(
                "it needs the arguments `input_keys` and `output_schema`",
            ));
        }
        let input = if self.briefing.reasons() { REASONED } else { DIRECT };
        self.input_template.prepare(
            "input_template",
            input,
            &["input_text", "output_instructions"],
        )?;
        self.judge.prepare()
    }

    fn fields(&self) -> Fields {
        reads(self.input_keys.iter().map(String::as_str).chain([META]).chain(self.briefing.field()))
    }

    fn writes(&self) -> Vec<Written> {
        let fields = match self.holder() {
            Some(holder) => vec![json_field(holder)],
            None => self.output_schema.keys().map(|key| json_field(key)).collect(),
        };
        fields.into_iter().chain([Usage::field()]).map(Written::label).collect()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let row = Row::of(document, &self.input_keys[0])?;
        let line = |key| Some(format!("{key}: {}", row.text(key).ok()?));
        let lines: Vec<String> =
            self.input_keys.iter().map(String::as_str).filter_map(line).collect();
        if lines.is_empty() {
            return Ok(self.labels(&Value::Null));
        }
        let keys =
            self.output_schema.iter().map(|(key, it)| format!("- {key}: {}", python::shown(it)));
        let question =
            self.input_template.fill(&[&lines.join("\n"), &keys.collect::<Vec<_>>().join("\n")]);
        let messages =
            exchange(self.system_prompt.or(SYSTEM), self.briefing.before(&row, &question));
        self.judge.client.ask_counted(document, &messages, |reply| {
            let mut labels = self.labels(&self.parse(&reply.text)?);
            labels[Usage::KEY] = Usage::add(row.member(META, Usage::KEY), reply.tokens);
            Ok(labels)
        })
    }
}
