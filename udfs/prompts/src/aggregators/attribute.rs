use super::group::Group;
use super::nested::Summary;
use crate::kit::*;

const SYSTEM: &str = "From the user's documents, sum up this about {entity}: {attribute}. Leave \
    out all else, and any detail on which they disagree. Keep the names, write in their language, \
    and use at most {word_limit} words. Reply in this form, with the headings unchanged:\n\
    # {entity}\n## {attribute}\n<the summary>\n{example}";
pub const INPUT: &str = "Documents about {entity}:\n\n{sub_docs}";
const OUTPUT: &str = r"\#\s*{entity}\s*\#\#\s*{attribute}\s*(.*?)\Z";

arguments! {
    /// Has a language model sum up an attribute of an entity from the texts of a group.
    pub struct Attribute {
        /// The entity. It is required.
        entity: Prompt,
        /// The attribute. It is required.
        attribute: Prompt,
        /// The key for the summary in `__dj__batch_meta__`.
        output_key: String = "entity_attribute",
        /// The most words that the model is asked for.
        word_limit: NonZeroUsize = 100,
        /// The instructions, with `{entity}`, `{attribute}`, `{word_limit}` and `{example}`.
        system_prompt_template: Template,
        /// An example for the instructions.
        example_prompt: Prompt,
        /// The message, with `{entity}`, `{attribute}` and `{sub_docs}`.
        input_template: Template,
        /// Finds the summary. It may use `{entity}` and `{attribute}`.
        output_pattern_template: Template,
        #[serde(flatten)]
        group: Group,
        #[serde(flatten)]
        api: Api,
        #[serde(skip)]
        pattern: Finder<1>,
        #[serde(skip)]
        summary: Summary,
    }
}

impl Attribute {
    fn subject(&self) -> Result<[&str; 2]> {
        Ok([required("entity", &self.entity)?, required("attribute", &self.attribute)?])
    }
}

impl Analyzer for Attribute {
    asks!("entity_attribute_aggregator", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        let name = "output_pattern_template";
        let fields = ["entity", "attribute", "word_limit", "example"];
        self.system_prompt_template.prepare("system_prompt_template", SYSTEM, &fields)?;
        self.input_template.prepare(
            "input_template",
            INPUT,
            &["entity", "attribute", "sub_docs"],
        )?;
        self.output_pattern_template.prepare(name, OUTPUT, &fields[..2])?;
        self.pattern =
            Finder::from_template(name, &self.output_pattern_template, &self.subject()?)?;
        self.summary.prepare()?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.group.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.group.writes(text_field(&self.output_key))
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let [entity, attribute] = self.subject()?;
        let (limit, example) = (self.word_limit.to_string(), self.example_prompt.or(""));
        let system = self.system_prompt_template.fill(&[entity, attribute, &limit, example]);
        self.group.edit(document, Self::NAME, &self.output_key, |texts| {
            let parts = self.group.runs(&texts).into_iter().map(|run| {
                let input = self.input_template.fill(&[entity, attribute, &run.join("\n\n")]);
                let parse = |reply: &str| not_blank(self.pattern.first(reply)?[0]);
                self.api.client.ask(document, &exchange(&system, input), parse)
            });
            self.summary.of(document, &self.api, &self.group, parts.collect::<Result<_>>()?)
        })
    }
}
