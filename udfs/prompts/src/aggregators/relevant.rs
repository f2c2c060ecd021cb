use super::attribute::INPUT;
use super::group::Group;
use crate::kit::*;

const SYSTEM: &str = "In the user's documents, find the entities of the type \"{entity_type}\" \
    that matter most to {entity}. Leave out {entity}, under any name. Reply in this form, with the \
    Chinese headings unchanged:\n\
    ## 分析\n<how each matters>\n## 列表\n<their names, with commas, the most important first>";

arguments! {
    /// Has a language model rank the entities that matter most to one entity in the texts of a
    /// group. It sees the first texts, as far as they fit in one request.
    pub struct Relevant {
        /// The entity. It is required.
        entity: Prompt,
        /// The type of the entities to list. It is required.
        query_entity_type: Prompt,
        /// The key for the list in `__dj__batch_meta__`.
        output_key: String = "most_relevant_entities",
        /// The instructions, with `{entity}` and `{entity_type}`.
        system_prompt_template: Template,
        /// The message, with those and `{sub_docs}`.
        input_template: Template,
        /// Finds the list, which is split at any punctuation.
        output_pattern: Finder<1>,
        #[serde(flatten)]
        group: Group,
        #[serde(flatten)]
        api: Api,
    }
}

impl Relevant {
    fn subject(&self) -> Result<[&str; 2]> {
        let entity = required("entity", &self.entity)?;
        Ok([entity, required("query_entity_type", &self.query_entity_type)?])
    }
}

impl Analyzer for Relevant {
    asks!("most_relevant_entities_aggregator", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.subject()?;
        let fields = ["entity", "entity_type", "sub_docs"];
        self.system_prompt_template.prepare("system_prompt_template", SYSTEM, &fields[..2])?;
        self.input_template.prepare("input_template", INPUT, &fields)?;
        self.output_pattern.prepare("output_pattern", r"\#\#\s*列表\s*(.*?)\Z", VERBOSE)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.group.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.group.writes(texts_field(&self.output_key))
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let [entity, kind] = self.subject()?;
        self.group.edit(document, Self::NAME, &self.output_key, |texts| {
            let texts = self.group.head(&texts);
            if texts.is_empty() {
                return Err(OperatorError::new("the first text is longer than `max_token_num`"));
            }
            let input = self.input_template.fill(&[entity, kind, &texts.join("\n\n")]);
            let messages = exchange(&self.system_prompt_template.fill(&[entity, kind]), input);
            self.api.client.ask(document, &messages, |reply| {
                Ok(split_at_punctuation(strip(self.output_pattern.first(reply)?[0])))
            })
        })
    }
}
