use super::source::{Source, TEXT};
use crate::kit::*;

const SYSTEM: &str = "From the user's text, describe this about {entity}: {attribute}. Then quote \
    the short passages that show it best. Write in the text's language. If the text does not tell, \
    reply NONE. Otherwise reply in this form, with the headings and their full-width colons \
    unchanged, and number any further passages:\n\
    ## {attribute}：\n<the description>\n### 代表性示例摘录1：\n```\n<a passage>\n```";
const DESCRIPTION: &str = r"\#\#\s*{attribute}：\s*(.*?)(?=\#\#\#|\Z)";
const QUOTE: &str = r"\#\#\#\s*代表性示例摘录(\d+)：\s*```\s*(.*?)```\s*(?=\#\#\#|\Z)";

arguments! {
    /// Has a language model describe each attribute of each entity in a text, with quotations. It
    /// writes four lists, which have an item for each such pair.
    pub struct Attributes {
        /// The entities.
        query_entities: Vec<String>,
        /// The attributes.
        query_attributes: Vec<String>,
        /// The label for the entities.
        entity_key: String = "main_entities",
        /// The label for the attributes.
        attribute_key: String = "attributes",
        /// The label for the descriptions.
        attribute_desc_key: String = "attribute_descriptions",
        /// The label for the quotations.
        support_text_key: String = "attribute_support_texts",
        /// Whether a description needs a quotation.
        require_support_demos: bool = true,
        /// The instructions, with `{entity}` and `{attribute}`.
        system_prompt_template: Template,
        /// The message, with `{text}`.
        input_template: Template,
        /// Finds the description in a reply. It may use `{attribute}`.
        attr_pattern_template: Template,
        /// Finds the number and the text of each quotation.
        demo_pattern: Finder<2>,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        api: Api,
        #[serde(skip)]
        patterns: Vec<Finder<1>>,
    }
}

impl Attributes {
    fn keys(&self) -> [&str; 4] {
        [&self.entity_key, &self.attribute_key, &self.attribute_desc_key, &self.support_text_key]
    }

    /// The description and its quotations, if there is one.
    fn parse(&self, reply: &str, pattern: &Finder<1>) -> Result<Vec<(String, Vec<String>)>> {
        let description = match pattern.first(reply) {
            Err(_) if is_none(reply) => return Ok(Vec::new()),
            found => not_blank(found?[0])?,
        };
        let quotes = self.demo_pattern.all(reply)?.into_iter();
        let quotes: Vec<String> = quotes.flat_map(|[_, quote]| not_blank(quote)).collect();
        if quotes.is_empty() && self.require_support_demos {
            return Err(self.demo_pattern.mismatch());
        }
        Ok(vec![(description, quotes)])
    }
}

impl Analyzer for Attributes {
    asks!("extract_entity_attribute_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        let name = "attr_pattern_template";
        self.attr_pattern_template.prepare(name, DESCRIPTION, &["attribute"])?;
        for attribute in &self.query_attributes {
            self.patterns.push(Finder::from_template(
                name,
                &self.attr_pattern_template,
                &[attribute],
            )?);
        }
        self.system_prompt_template.prepare(
            "system_prompt_template",
            SYSTEM,
            &["entity", "attribute"],
        )?;
        self.input_template.prepare("input_template", TEXT, &["text"])?;
        self.demo_pattern.prepare("demo_pattern", QUOTE, VERBOSE)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.source.fields()
    }

    fn writes(&self) -> Vec<Written> {
        let [texts @ .., quotes] = self.keys();
        self.source
            .writes(texts.map(texts_field).into_iter().chain([list_field(quotes, texts_type())]))
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let Some(text) = self.source.unless_labelled(document, &self.keys())? else {
            return Ok(json!({}));
        };
        let input = self.input_template.fill(&[&text]);
        let mut lists: [Vec<Value>; 4] = Default::default();
        for entity in &self.query_entities {
            for (attribute, pattern) in self.query_attributes.iter().zip(&self.patterns) {
                let system = self.system_prompt_template.fill(&[entity, attribute]);
                let messages = exchange(&system, input.as_str());
                let mut found =
                    self.api.client.ask_list(document, &messages, |it| self.parse(it, pattern))?;
                let (description, quotes) = found.pop().unwrap_or_default();
                let items = [json!(entity), json!(attribute), json!(description), json!(quotes)];
                lists.iter_mut().zip(items).for_each(|(list, item)| list.push(item));
            }
        }
        Ok(self.keys().into_iter().zip(lists).collect())
    }
}
