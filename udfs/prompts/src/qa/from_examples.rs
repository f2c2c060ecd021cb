use dj_sql_core::Asset;

use super::pair::{Both, PAIR, Pair};
use super::rouge::rouge_l;
use super::seeds::{Dialogue, Seeds};
use crate::kit::*;

const SYSTEM: &str = "The user shows dialogues, in which each question follows 【问题】 and its \
    answer follows 【回答】. Write one new dialogue of the same kind, in the same language, on a \
    subject of your choice. Copy none of the examples, and answer correctly. It may have several \
    turns. Reply with the dialogue alone, with the markers unchanged.";
const EXAMPLE: &str = "\nAn example:\n{}";
const OUTPUT: &str = "【问题】(.*?)【回答】(.*?)(?=【问题】|$)";

arguments! {
    /// Has a local model write a new dialogue for each row, from examples that are drawn at random.
    pub struct FromExamples {
        /// The model.
        hf_model: String = "Qwen/Qwen2.5-7B-Instruct",
        /// A JSONL file of examples, each with `messages` that have a `role` and a `content`.
        seed_file: Prompt,
        /// How many examples the model sees.
        example_num: NonZeroUsize = 3,
        /// A dialogue whose ROUGE-L with an example is higher is left empty.
        similarity_threshold: f64 = 0.7,
        /// A field that seeds the draw, as the row's place does. The model does not see it.
        text_key: String = "text",
        /// The field for the turns before the last.
        history_key: String = "history",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{}` for the examples.
        input_template: Template,
        /// An example, with `{}` for its turns.
        example_template: Template,
        /// A turn, with `{}` for the question and for the answer.
        qa_pair_template: Template,
        /// Finds each question and its answer.
        output_pattern: Finder<2>,
        #[serde(flatten)]
        pair: Pair,
        #[serde(flatten)]
        local: Local,
        #[serde(skip)]
        client: Client,
        #[serde(skip)]
        seeds: Seeds,
    }
}

impl FromExamples {
    fn draw(&self, document: &Document<'_>) -> Result<Vec<&Dialogue>> {
        let mut left: Vec<&Dialogue> = self.seeds.dialogues()?.iter().collect();
        let draws = (0..self.example_num.get()).map(|draw| {
            let place = seed(document, draw)? % left.len() as u128;
            Ok(left.swap_remove(place as usize))
        });
        draws.collect()
    }

    fn show(&self, example: &Dialogue) -> String {
        let turns = example.iter().filter(|turn| turn.iter().all(|text| !text.is_empty()));
        let turns: String = turns.map(|[q, a]| self.qa_pair_template.fill(&[q, a])).collect();
        self.example_template.fill(&[&turns])
    }
}

impl Analyzer for FromExamples {
    asks!("generate_qa_from_examples_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.seeds = Seeds::new(required("seed_file", &self.seed_file)?, self.example_num.get());
        self.input_template.prepare("input_template", "{}", &["0"])?;
        self.example_template.prepare("example_template", EXAMPLE, &["0"])?;
        self.qa_pair_template.prepare("qa_pair_template", &format!("{PAIR}\n"), &["0", "1"])?;
        self.client = self.local.client(&self.hf_model)?;
        self.output_pattern.prepare("output_pattern", OUTPUT, DOTALL)
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&self.seeds]
    }

    fn fields(&self) -> Fields {
        reads([self.text_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        let history = Written::column(list_field(&self.history_key, texts_type()));
        self.pair.writes::<Both>().into_iter().chain([history]).collect()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let examples = self.draw(document)?;
        let shown: String = examples.iter().map(|example| self.show(example)).collect();
        let messages = exchange(self.system_prompt.or(SYSTEM), self.input_template.fill(&[&shown]));
        let client = self.client.seeded(seed(document, 0)?);
        let mut turns: Dialogue = client.ask(document, &messages, |reply| {
            let turns = self.output_pattern.some(reply)?.into_iter();
            Ok(turns.map(|turn| turn.map(|text| strip(text).to_owned())).collect())
        })?;
        let text = |turns: &Dialogue| turns.as_flattened().join("\n") + "\n";
        if examples.iter().any(|it| rouge_l(&text(&turns), &text(it)) > self.similarity_threshold) {
            turns.clear();
        }
        let ([query, response], [q, a]) = (self.pair.keys(), turns.pop().unwrap_or_default());
        Ok(json!({query: q, response: a, &self.history_key: turns}))
    }
}
