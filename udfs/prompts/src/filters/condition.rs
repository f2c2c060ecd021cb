use dj_sql_core::{Ends, Grounds, STATS};

use super::judge::{Briefing, Judge};
use crate::kit::*;

const RESULT: &str = "llm_condition_filter_result";
const DIRECT: &str = "You decide whether a text meets a condition. Reply with one word: yes or no.";
const REASONED: &str = "You decide whether a text meets a condition. Write \"Reasoning:\" and work \
    it out briefly. Then end your reply with one word: yes or no.";
const INPUT: &str = "<text>\n{text}\n</text>\n\nIs this true of the text? {condition}";

arguments! {
    /// Keeps texts that meet a condition, as a language model judges. An empty text is dropped.
    pub struct Condition {
        /// The field with the text.
        text_key: String = "text",
        /// The condition, in plain language. With none, every text meets it.
        condition: String,
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{text}` and `{condition}`.
        input_template: Template,
        #[serde(flatten)]
        briefing: Briefing,
        #[serde(flatten)]
        judge: Judge,
    }
}

impl Condition {
    fn parse(&self, reply: &str) -> Result<bool> {
        let reply = strip(reply).to_lowercase();
        let mut words = reply.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
        match words.next_back().filter(|_| self.briefing.reasons()) {
            _ if reply.starts_with("yes") || reply == "y" => Ok(true),
            Some(verdict @ ("yes" | "no")) => Ok(verdict == "yes"),
            _ if reply.starts_with("no") || reply == "n" => Ok(false),
            _ => Err(OperatorError::new("it says neither yes nor no")),
        }
    }
}

impl Analyzer for Condition {
    asks!("llm_condition_filter", Effect::Filter { stats: &[RESULT, Usage::KEY], then: None });

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", INPUT, &["text", "condition"])?;
        self.judge.prepare()?;
        // Only the first word counts.
        self.judge.client.may_be_cut |= !self.briefing.reasons();
        Ok(())
    }

    fn fields(&self) -> Fields {
        reads([self.text_key.as_str(), STATS].into_iter().chain(self.briefing.field()))
    }

    fn output_type(&self) -> DataType {
        record_type([Field::new(RESULT, DataType::Boolean, true), Usage::field()])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let row = Row::of(document, &self.text_key)?;
        let text = row.text(&self.text_key)?;
        let text = strip(&text);
        if text.is_empty() || self.condition.is_empty() {
            return Ok(json!({RESULT: !text.is_empty()}));
        }
        let system = self.system_prompt.or(if self.briefing.reasons() { REASONED } else { DIRECT });
        let input = self.briefing.before(&row, &self.input_template.fill(&[text, &self.condition]));
        self.judge.client.ask_counted(document, &exchange(system, input), |reply| {
            let usage = Usage::add(row.member(STATS, Usage::KEY), reply.tokens);
            Ok(json!({RESULT: self.parse(&reply.text)?, Usage::KEY: usage}))
        })
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        python::is_true(&result[RESULT]) != ends.is_reversed()
    }

    fn grounds(&self, result: &Value) -> Grounds {
        let rule = (!python::is_true(&result[RESULT])).then(|| "condition".to_owned());
        Grounds { value: None, rule }
    }
}
