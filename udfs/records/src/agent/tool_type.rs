use std::cmp::Reverse;

use dj_sql_core::{
    Analyzer, Document, Effect, Fields, META, Operand, OperatorError, Written, text_field,
};
use dj_sql_text::python::strip;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::python::{items, shown};
use crate::row::{self, last_of_each, texts_field};

/// Labels a row with the tools that are most frequent in its list of tools.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentToolType {
    /// The label that lists the tools.
    tool_types_meta_key: String,
    /// The label for the most frequent tool. Of equals, it is the first.
    primary_key: String,
    /// The label for the list of the most frequent tools.
    dominant_key: String,
    /// The most tools in that list. Null lists all.
    top_k_dominant: Option<i64>,
}

impl Default for AgentToolType {
    fn default() -> Self {
        Self {
            tool_types_meta_key: "agent_tool_types".into(),
            primary_key: "primary_tool_type".into(),
            dominant_key: "dominant_tool_types".into(),
            top_k_dominant: Some(5),
        }
    }
}

impl Analyzer for AgentToolType {
    const NAME: &str = "agent_tool_type_mapper";
    const EFFECT: Effect = Effect::Edit;
    const INPUT: Operand = Operand::ROW;

    fn fields(&self) -> Fields {
        row::together([META])
    }

    fn writes(&self) -> Vec<Written> {
        let fields = [text_field(&self.primary_key), texts_field(&self.dominant_key)];
        last_of_each(fields).into_iter().map(Written::label).collect()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let key = &self.tool_types_meta_key;
        let row = row::read(document, key)?;
        let mut counts = IndexMap::<String, usize>::new();
        // SQL can give the list without the labels around it.
        for tool in items(&row.get(META).unwrap_or(&row)[key]) {
            *counts.entry(strip(&shown(tool)).to_owned()).or_default() += 1;
        }
        let mut ranked: Vec<_> = counts.into_iter().filter(|(name, _)| !name.is_empty()).collect();
        ranked.sort_by_key(|(_, count)| Reverse(*count));
        let most = self.top_k_dominant.map_or(usize::MAX, |most| most.try_into().unwrap_or(0));
        let names: Vec<String> = ranked.into_iter().take(most).map(|(name, _)| name).collect();
        Ok(json!({&self.primary_key: names.first(), &self.dominant_key: names}))
    }
}
