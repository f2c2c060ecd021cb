use super::pair::{PAIR, Pair, Part};
use crate::kit::*;

const INPUT: &str = "{reference}\n{qa_pair}";
const REFERENCE: &str = "<reference>\n{}\n</reference>";
const OUTPUT: &str = r"【问题】\s*(.*?)\s*【回答】\s*(.*)";

arguments! {
    #[schemars(description = P::CALIBRATE.help)]
    pub struct Calibrate<P: Part> {
        /// The field with the reference.
        text_key: String = "text",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{reference}` and `{qa_pair}`.
        input_template: Template,
        /// The reference, with `{}` for its text.
        reference_template: Template,
        /// The pair, with `{}` for the question and for the answer.
        qa_pair_template: Template,
        /// Finds the question and the answer in a reply. For the answer alone, its last group
        /// counts. For the question alone, it has no effect.
        output_pattern: Prompt,
        #[serde(flatten)]
        pair: Pair,
        #[serde(flatten)]
        api: Api,
        #[serde(flatten)]
        _part: P,
        #[serde(skip)]
        both: Finder<2>,
        #[serde(skip)]
        answer: Option<Finder<1>>,
    }
}

impl<P: Part + Arguments> Analyzer for Calibrate<P> {
    asks!(P::CALIBRATE.name, Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", INPUT, &["reference", "qa_pair"])?;
        self.reference_template.prepare("reference_template", REFERENCE, &["0"])?;
        self.qa_pair_template.prepare("qa_pair_template", PAIR, &["0", "1"])?;
        let pattern = self.output_pattern.or(OUTPUT);
        match P::REWRITES {
            [true, true] => self.both.prepare("output_pattern", pattern, PLAIN)?,
            [false, true] if pattern != OUTPUT => {
                self.answer.insert(Finder::default()).prepare("output_pattern", pattern, PLAIN)?;
            }
            _ => {}
        }
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        reads(self.pair.keys().into_iter().chain([self.text_key.as_str()]))
    }

    fn writes(&self) -> Vec<Written> {
        self.pair.writes::<P>()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let row = Row::of(document, &self.text_key)?;
        let reference = self.reference_template.fill(&[&row.text(&self.text_key)?]);
        let pair = self.pair.show(&row, &self.qa_pair_template)?;
        let input = self.input_template.fill(&[&reference, &pair]);
        let messages = exchange(self.system_prompt.or(P::CALIBRATE.system), input);
        self.api.client.ask(document, &messages, |reply| {
            let answer = self.answer.as_ref().and_then(|pattern| pattern.last_group(reply));
            self.pair.edit::<P>(answer.unwrap_or(reply), &self.both)
        })
    }
}
