use dj_sql_text::python_float;

use super::relation;
use super::source::{COMPLETE, Source};
use crate::kit::*;

const PROMPT: &str = "List the entities in the text below that are of these types: {entity_types}. \
    Then list the clear relations between them. Write in the text's language, and use no \
    parentheses inside a record. The two kinds of record are:\n\
    (\"entity\"{tuple_delimiter}<name>{tuple_delimiter}<type>{tuple_delimiter}<description>)\n\
    (\"relationship\"{tuple_delimiter}<one name>{tuple_delimiter}<the other name>{tuple_delimiter}\
    <how they are related>{tuple_delimiter}<keywords, with commas>{tuple_delimiter}\
    <strength, from 1 to 10>)\n\
    Put {record_delimiter} between records. End with {completion_delimiter}, even with no record.\
    \n\n<text>\n{input_text}\n</text>";
const FIELDS: &[&str] =
    &["tuple_delimiter", "record_delimiter", "completion_delimiter", "entity_types", "input_text"];
const CONTINUE: &str = "Read the text again, and write the records that you have left out.";
const IF_LOOP: &str = "Is any entity still left out? Reply with one word: YES or NO";
const ENTITY: [&str; 3] = ["entity_name", "entity_type", "entity_entity_description"];

arguments! {
    /// Has a language model list the entities of a text and their relations, for a knowledge graph.
    pub struct Graph {
        /// The types of entity, if not organization, person, geo and event.
        entity_types: Option<Vec<String>>,
        /// The label for the entities.
        entity_key: String = "entity",
        /// The label for the relations.
        relation_key: String = "relation",
        /// The message, with `{input_text}`, `{entity_types}` and the names of the delimiters.
        prompt_template: Template,
        /// What stands between the parts of a record, if not `<|>`.
        tuple_delimiter: Prompt,
        /// What stands between records, if not `##`.
        record_delimiter: Prompt,
        /// What ends the list, if not `<|COMPLETE|>`.
        completion_delimiter: Prompt,
        /// How often at most the model is asked for more.
        max_gleaning: usize = 1,
        /// Asks for more.
        continue_prompt: Prompt,
        /// Asks whether there is more.
        if_loop_prompt: Prompt,
        /// Finds the parts of each entity.
        entity_pattern: Finder<1>,
        /// Finds the parts of each relation.
        relation_pattern: Finder<1>,
        #[serde(flatten)]
        source: Source,
        #[serde(flatten)]
        api: Api,
    }
}

impl Graph {
    fn delimiters(&self) -> [&str; 3] {
        let complete = self.completion_delimiter.or(COMPLETE);
        [self.tuple_delimiter.or("<|>"), self.record_delimiter.or("##"), complete]
    }

    /// All the records of one conversation.
    fn glean(&self, document: &Document<'_>, prompt: &str, attempt: usize) -> Result<String> {
        let say = |history: &mut Vec<Value>, words: &str| {
            history.push(message("user", words));
            let reply = self.api.client.send(document, history, attempt)?.text;
            history.push(message("assistant", reply.as_str()));
            Result::<String>::Ok(reply)
        };
        let mut history = Vec::new();
        let mut records = say(&mut history, prompt)?;
        for round in 0..self.max_gleaning {
            if round > 0 {
                let answer = say(&mut history.clone(), self.if_loop_prompt.or(IF_LOOP))?;
                if strip(&answer).trim_matches('"').trim_matches('\'').to_lowercase() != "yes" {
                    break;
                }
            }
            records += &say(&mut history, self.continue_prompt.or(CONTINUE))?;
        }
        Ok(records)
    }

    /// The distinct records that have `N` parts.
    fn records<'a, const N: usize>(
        &self,
        pattern: &Finder<1>,
        reply: &'a str,
    ) -> Result<Vec<[&'a str; N]>> {
        let records = pattern.all(reply)?.into_iter().filter_map(|[record]| {
            let parts = record.split(self.delimiters()[0]).map(|part| strip(unquoted(strip(part))));
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().try_into().ok()
        });
        Ok(distinct(records))
    }

    fn parse(&self, reply: &str) -> Result<[Vec<Value>; 2]> {
        let entities: Vec<Value> =
            self.records(&self.entity_pattern, reply)?.into_iter().map(entity).collect();
        if entities.is_empty() {
            let has_ended = reply.contains(self.delimiters()[2]) || is_none(reply);
            let is_empty = has_ended && self.entity_pattern.all(reply)?.is_empty();
            return is_empty.then(Default::default).ok_or_else(|| self.entity_pattern.mismatch());
        }
        let relations = self.records(&self.relation_pattern, reply)?.into_iter();
        let relations =
            relations.filter_map(|[source, target, description, keywords, strength]| {
                let (keywords, strength) =
                    (split_at_punctuation(keywords), python_float(strength)?);
                Some(relation::record([source, target, description], &keywords, Some(strength)))
            });
        Ok([entities, relations.collect()])
    }
}

fn entity(parts: [&str; 3]) -> Value {
    ENTITY.into_iter().zip(parts).collect()
}

fn unquoted(text: &str) -> &str {
    let is_quoted =
        ['"', '\''].iter().any(|&quote| text.starts_with(quote) && text.ends_with(quote));
    if is_quoted { text.get(1..text.len() - 1).unwrap_or_default() } else { text }
}

impl Analyzer for Graph {
    asks!("extract_entity_relation_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.prompt_template.prepare("prompt_template", PROMPT, FIELDS)?;
        self.entity_pattern.prepare("entity_pattern", r#"\("entity"(.*?)\)"#, VERBOSE)?;
        self.relation_pattern.prepare("relation_pattern", r#"\("relationship"(.*?)\)"#, VERBOSE)?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.source.fields()
    }

    fn writes(&self) -> Vec<Written> {
        let entities = list_field(&self.entity_key, record_type(ENTITY.map(text_field)));
        self.source.writes([entities, relation::field(&self.relation_key)])
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let keys = [self.entity_key.as_str(), &self.relation_key];
        let Some(text) = self.source.unless_labelled(document, &keys)? else {
            return Ok(json!({}));
        };
        let types = match self.entity_types.as_deref() {
            None | Some([]) => "organization, person, geo, event".to_owned(),
            Some(types) => types.join(", "),
        };
        let [tuple, record, complete] = self.delimiters();
        let prompt = self.prompt_template.fill(&[tuple, record, complete, &types, &text]);
        let once = |attempt| {
            let reply = self.glean(document, &prompt, attempt)?;
            self.parse(&reply).map_err(|reason| unreadable(&reply, &reason))
        };
        let [mut entities, relations] =
            self.api.client.retry(once, |[entities, _]| !entities.is_empty())?;
        if entities.is_empty() {
            entities.push(entity([""; 3]));
        }
        Ok(json!({keys[0]: entities, keys[1]: relation::or_blank(relations, Some(0.0))}))
    }
}
