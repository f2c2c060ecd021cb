mod history;
mod shorten;
mod skills;

use std::borrow::Cow;

use arrow_schema::{DataType, Field};
use dj_sql_core::{
    Analyzer, Document, Effect, Fields, Operand, OperatorError, Written, json_field, text_field,
};
use dj_sql_text::python::strip;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::message::{Message, messages, plain_text};
use crate::python::{either, is_true, items, shown};
use crate::row::{self, check_distinct, count_field, last_of_each, texts_field};
use history::{History, Rules};

/// The fields that are copied, and their labels.
const LINEAGE: [(&str, &str); 3] = [
    ("request_model", "agent_request_model"),
    ("pt", "agent_pt"),
    ("total_cost_time", "agent_total_cost_time_ms"),
];
/// The roles whose last message is noted, and their labels.
const LAST: [(&str, &str); 2] =
    [("user", "agent_last_user_msg_idx"), ("assistant", "agent_last_assistant_msg_idx")];

/// Turns an agent's messages into a text, a history of turns, and the last query and response. It
/// labels the row with its number of turns, its tools and its skills.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentDialogNormalize {
    /// The field with the messages.
    messages_key: String,
    /// The field with the choices, which give the response if the last turn has none.
    choices_key: String,
    /// The field for the whole dialogue as text.
    text_key: String,
    /// The field for the turns, each a list of a query and a response.
    history_key: String,
    /// The field for the last query.
    query_key: String,
    /// The field for the last response.
    response_key: String,
    /// Whether to list the tools that are called and the skills that are named.
    extract_tool_skill_tags: bool,
    /// What the text calls the user.
    user_label: String,
    /// What the text calls the assistant.
    assistant_label: String,
    /// Whether to copy `request_model`, `pt` and `total_cost_time` to labels.
    copy_lineage_fields: bool,
    /// Whether to copy the request's id to a label.
    copy_request_id: bool,
    /// The first of these fields that is not empty has that id.
    request_id_keys: Vec<String>,
    #[serde(flatten)]
    rules: Rules,
}

impl Default for AgentDialogNormalize {
    fn default() -> Self {
        Self {
            messages_key: "messages".into(),
            choices_key: "choices".into(),
            text_key: "text".into(),
            history_key: "dialog_history".into(),
            query_key: "query".into(),
            response_key: "response".into(),
            extract_tool_skill_tags: true,
            user_label: "User".into(),
            assistant_label: "Assistant".into(),
            copy_lineage_fields: true,
            copy_request_id: true,
            request_id_keys: ["request_id", "trace_id", "id"].map(String::from).into(),
            rules: Rules::default(),
        }
    }
}

impl AgentDialogNormalize {
    fn transcript(&self, turns: &[[String; 2]]) -> String {
        let speakers = [&self.user_label, &self.assistant_label];
        let said = turns.iter().flat_map(|turn| speakers.iter().zip(turn));
        let said = said.filter(|(_, words)| !words.is_empty());
        said.map(|(speaker, words)| format!("{speaker}: {words}")).collect::<Vec<_>>().join("\n\n")
    }

    fn request_id(&self, row: &Value) -> Option<String> {
        let given = self.request_id_keys.iter().map(|key| &row[key]).filter(|id| !id.is_null());
        given.map(|id| strip(&shown(id)).to_owned()).find(|id| !id.is_empty())
    }
}

/// The first text among the choices.
fn reply(choices: &Value) -> String {
    let contents = items(choices).iter().map(|choice| {
        let message = either(choice, &["message", "delta"]);
        &(if is_true(message) { message } else { choice })["content"]
    });
    let mut texts = contents.filter(|it| it.is_string() || it.is_array()).map(plain_text);
    texts.find(|text| !text.is_empty()).unwrap_or_default()
}

/// Each name once. For none, Data-Juicer lists one empty name.
fn tags<'a>(names: impl Iterator<Item = Cow<'a, str>>) -> Value {
    let names: IndexSet<_> = names.collect();
    let names: Vec<&str> = names.iter().map(|it| strip(it)).filter(|it| !it.is_empty()).collect();
    if names.is_empty() { json!([""]) } else { names.into() }
}

impl Analyzer for AgentDialogNormalize {
    const NAME: &str = "agent_dialog_normalize_mapper";
    const EFFECT: Effect = Effect::Edit;
    const INPUT: Operand = Operand::ROW;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        check_distinct(&self.writes())
    }

    fn fields(&self) -> Fields {
        let ids = self.request_id_keys.iter().filter(|_| self.copy_request_id);
        let named = [&self.messages_key, &self.choices_key].into_iter().chain(ids);
        let lineage = LINEAGE.iter().filter(|_| self.copy_lineage_fields).map(|(key, _)| *key);
        row::together(named.map(String::as_str).chain(lineage))
    }

    fn writes(&self) -> Vec<Written> {
        let turns = DataType::new_list(DataType::new_list(DataType::Utf8View, true), true);
        let columns = last_of_each([
            text_field(&self.text_key),
            Field::new(&self.history_key, turns, true),
            text_field(&self.query_key),
            text_field(&self.response_key),
        ]);
        let mut labels = vec![
            Field::new("agent_dialog_history_compressed", DataType::Boolean, true),
            count_field("agent_turn_count"),
        ];
        if self.extract_tool_skill_tags {
            labels.extend(["agent_tool_types", "agent_skill_types"].map(texts_field));
        }
        labels.extend(LAST.map(|(_, label)| count_field(label)));
        if self.copy_request_id {
            labels.push(text_field("agent_request_id"));
        }
        if self.copy_lineage_fields {
            labels.extend(LINEAGE.map(|(_, label)| json_field(label)));
        }
        let columns = columns.into_iter().map(Written::column);
        columns.chain(labels.into_iter().map(Written::label)).collect()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let row = row::read(document, &self.messages_key)?;
        let messages = messages(&row, &self.messages_key)?;
        let texts: Vec<_> = messages.iter().map(|it| plain_text(&it.members["content"])).collect();
        let History { turns, is_shortened, .. } = History::of(&messages, &texts, &self.rules);
        let [query, response] = turns.last().cloned().unwrap_or_default();
        let response = if response.is_empty() { reply(&row[&self.choices_key]) } else { response };
        let mut result = json!({
            &self.text_key: self.transcript(&turns),
            &self.history_key: turns,
            &self.query_key: query,
            &self.response_key: response,
            "agent_dialog_history_compressed": is_shortened,
            "agent_turn_count": turns.len(),
        });
        if self.extract_tool_skill_tags {
            result["agent_tool_types"] = tags(messages.iter().flat_map(Message::tools).map(shown));
            let skills = texts.iter().flat_map(|text| skills::named_in(text));
            result["agent_skill_types"] = tags(skills.map(Cow::from));
        }
        for (role, label) in LAST {
            result[label] = messages.iter().rposition(|message| message.role == role).into();
        }
        if self.copy_request_id {
            result["agent_request_id"] = self.request_id(&row).into();
        }
        if self.copy_lineage_fields {
            for (key, label) in LINEAGE {
                result[label] = row[key].clone();
            }
        }
        Ok(result)
    }
}
