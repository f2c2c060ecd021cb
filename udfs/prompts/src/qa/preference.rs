use super::Pair;
use crate::kit::*;

const SYSTEM: &str = "The user gives a reference, a question and a good answer. Write an answer \
    that is its opposite in one way, such as its tone, its facts, its speaker or its stance, in \
    the same language. Reply in this form, with the markers unchanged:\n\
    【回答】\n<the new answer>\n【原因】\n<how it is the opposite>";
const INPUT: &str = "<reference>\n{reference}\n</reference>\nQuestion: {query}\nAnswer: {response}";
const OUTPUT: &str = r".*?【回答】\s*(.*?)\s*【原因】\s*(.*)";

arguments! {
    /// Has a language model write a worse answer to a question, for training on preferences.
    pub struct Preference {
        /// The field with the reference, which a row may lack.
        text_key: String = "text",
        /// The field for the worse answer.
        rejected_key: String = "rejected_response",
        /// The field for the model's reason.
        reason_key: String = "reason",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{reference}`, `{query}` and `{response}`.
        input_template: Template,
        /// Finds the answer and the reason in a reply.
        output_pattern: Finder<2>,
        #[serde(flatten)]
        pair: Pair,
        #[serde(flatten)]
        api: Api,
    }
}

impl Analyzer for Preference {
    asks!("pair_preference_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare(
            "input_template",
            INPUT,
            &["reference", "query", "response"],
        )?;
        self.output_pattern.prepare("output_pattern", OUTPUT, DOTALL)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        reads(self.pair.keys().into_iter().chain([self.text_key.as_str()]))
    }

    fn writes(&self) -> Vec<Written> {
        [&self.rejected_key, &self.reason_key].map(|key| Written::column(text_field(key))).into()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let row = Row::of(document, &self.pair.query_key)?;
        let reference = row.text(&self.text_key).unwrap_or_default();
        let [query, response] = self.pair.keys().map(|key| row.text(key));
        let input = self.input_template.fill(&[&reference, &query?, &response?]);
        self.api.client.ask(document, &exchange(self.system_prompt.or(SYSTEM), input), |reply| {
            let [answer, reason] = self.output_pattern.at_start(reply)?.map(not_blank);
            Ok(json!({&self.rejected_key: answer?, &self.reason_key: reason?}))
        })
    }
}
