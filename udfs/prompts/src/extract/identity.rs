use dj_sql_text::python::splitlines;

use super::source::{Source, TEXT};
use crate::kit::*;

const SYSTEM: &str = "From the user's text, work out what {entity2} is to {entity1}, and not the \
    other way round. Name it in a word or a few, in the text's language, without punctuation. If \
    they are one person, say that it is another identity. Reply with these two lines, with the \
    Chinese words and their full-width colons unchanged:\n\
    分析推理：<your reasoning>\n所以{entity2}是{entity1}的：<the relation>";
const OUTPUT: &str = r"\s*分析推理：\s*(.*?)\s*所以{entity2}是{entity1}的：\s*(.*?)\Z";
/// A line that draws a conclusion in other words.
const CONCLUSION: &str = r"(?:所以|因此|故|可见).{0,48}?[：:]\s*(.+?)(?:\s*$)";

arguments! {
    /// Has a language model say what one entity in a text is to another.
    pub struct Identity {
        /// The first entity. It is required.
        source_entity: Prompt,
        /// The entity whose relation to the first is named. It is required.
        target_entity: Prompt,
        /// The label for the relation.
        output_key: String = "role_relation",
        /// The instructions, with `{entity1}` and `{entity2}`.
        system_prompt_template: Template,
        /// The message, with those and `{text}`.
        input_template: Template,
        /// Finds the reasoning and the relation. It may use `{entity1}` and `{entity2}`.
        output_pattern_template: Template,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        api: Api,
        #[serde(skip)]
        pattern: Finder<2>,
        #[serde(skip)]
        conclusion: Finder<1>,
    }
}

impl Identity {
    fn entities(&self) -> Result<[&str; 2]> {
        let source = required("source_entity", &self.source_entity)?;
        Ok([source, required("target_entity", &self.target_entity)?])
    }

    fn parse(&self, reply: &str) -> Result<String> {
        let exact = self.pattern.all(reply)?.pop().and_then(|[_, it]| not_blank(it).ok());
        let loose = splitlines(reply).filter_map(|line| {
            let [relation] = self.conclusion.first(strip(line)).ok()?;
            let relation = strip(relation).trim_matches(['。', '.', '"', '\'']);
            (!relation.is_empty()).then(|| relation.to_owned())
        });
        exact.or_else(|| loose.last()).ok_or_else(|| self.pattern.mismatch())
    }
}

impl Analyzer for Identity {
    asks!("relation_identity_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        let (name, fields) = ("output_pattern_template", ["entity1", "entity2", "text"]);
        self.system_prompt_template.prepare("system_prompt_template", SYSTEM, &fields[..2])?;
        self.input_template.prepare("input_template", TEXT, &fields)?;
        self.output_pattern_template.prepare(name, OUTPUT, &fields[..2])?;
        self.pattern =
            Finder::from_template(name, &self.output_pattern_template, &self.entities()?)?;
        self.conclusion.prepare("a conclusion", CONCLUSION, PLAIN)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.source.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.source.writes([text_field(&self.output_key)])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let key = self.output_key.as_str();
        let Some(text) = self.source.unless_labelled(document, &[key])? else {
            return Ok(json!({}));
        };
        let [source, target] = self.entities()?;
        let system = self.system_prompt_template.fill(&[source, target]);
        let messages = exchange(&system, self.input_template.fill(&[source, target, &text]));
        Ok(json!({key: self.api.client.ask(document, &messages, |reply| self.parse(reply))?}))
    }
}
