//! Gathers messages into turns: a query, and all that the assistant and its tools say to it.

use dj_sql_text::python::strip;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::shorten::shortened;
use crate::agent::message::Message;
use crate::python::shown;

/// The most tools that stand for a message without text.
const TOOLS_SHOWN: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rules {
    /// Whether system messages go in front of the next query. If not, they are left out.
    include_system_in_first_user: bool,
    /// A longer tool result loses its middle. 0 is no limit.
    history_tool_result_max_chars: i64,
    /// The same for a turn's whole response.
    history_max_assistant_trace_chars: i64,
    /// The same for a query.
    history_max_user_chars: i64,
    /// The share of a shortened text that is from its start, held between 0.35 and 0.85.
    history_compress_head_ratio: f64,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            include_system_in_first_user: false,
            history_tool_result_max_chars: 10_000,
            history_max_assistant_trace_chars: 0,
            history_max_user_chars: 0,
            history_compress_head_ratio: 0.62,
        }
    }
}

pub struct History<'a> {
    /// Each query and its response.
    pub turns: Vec<[String; 2]>,
    /// Whether any text was over its limit.
    pub is_shortened: bool,
    rules: &'a Rules,
}

impl<'a> History<'a> {
    /// `texts` has the text of each message.
    pub fn of(messages: &[Message<'_>], texts: &[String], rules: &'a Rules) -> Self {
        let mut history = Self { turns: Vec::new(), is_shortened: false, rules };
        let mut instructions = Vec::new();
        for (message, text) in messages.iter().zip(texts) {
            match message.role.as_str() {
                "system" if rules.include_system_in_first_user && !text.is_empty() => {
                    instructions.push(text.as_str());
                }
                "user" => {
                    instructions.push(text);
                    let query = strip(&std::mem::take(&mut instructions).join("\n\n")).to_owned();
                    let query = history.capped(query, rules.history_max_user_chars);
                    history.turns.push([query, String::new()]);
                }
                "assistant" if text.is_empty() => history.respond("\n\n", &calls(message)),
                "assistant" => history.respond("\n\n", text),
                "tool" => {
                    let result = history.capped(text.clone(), rules.history_tool_result_max_chars);
                    if !history.turns.is_empty() {
                        history.respond("\n", &format!("[Tool result]\n{result}"));
                    }
                }
                _ => {}
            }
        }
        history
    }

    /// Adds to the last turn's response, or starts a turn without a query.
    fn respond(&mut self, separator: &str, words: &str) {
        let [query, mut response] = self.turns.pop().unwrap_or_default();
        if !response.is_empty() && !words.is_empty() {
            response.push_str(separator);
        }
        response.push_str(words);
        let response = self.capped(response, self.rules.history_max_assistant_trace_chars);
        self.turns.push([query, response]);
    }

    fn capped(&mut self, text: String, limit: i64) -> String {
        let limit = usize::try_from(limit).unwrap_or(0);
        if limit == 0 || text.len() <= limit || text.chars().count() <= limit {
            return text;
        }
        self.is_shortened = true;
        shortened(&text, limit, self.rules.history_compress_head_ratio)
    }
}

fn calls(message: &Message<'_>) -> String {
    let names: IndexSet<_> = message.tools().map(shown).collect();
    let more = names.len().saturating_sub(TOOLS_SHOWN);
    let mut listed: Vec<_> = names.into_iter().take(TOOLS_SHOWN).collect();
    if more > 0 {
        listed.push(format!("...+{more}").into());
    }
    if listed.is_empty() { String::new() } else { format!("[Tool calls: {}]", listed.join(", ")) }
}
