//! How one entity stands to another.

use crate::kit::*;

const TEXTS: [&str; 3] =
    ["relation_source_entity", "relation_target_entity", "relation_description"];
const KEYWORDS: &str = "relation_keywords";
const STRENGTH: &str = "relation_strength";

/// A list of relations.
pub fn field(name: &str) -> Field {
    let rest = [texts_field(KEYWORDS), Field::new(STRENGTH, DataType::Float64, true)];
    list_field(name, record_type(TEXTS.map(text_field).into_iter().chain(rest)))
}

/// `texts` are its source, its target and its description.
pub fn record(texts: [&str; 3], keywords: &[String], strength: Option<f64>) -> Value {
    let texts = TEXTS.into_iter().zip(texts.map(Value::from));
    texts.chain([(KEYWORDS, json!(keywords)), (STRENGTH, json!(strength))]).collect()
}

/// Data-Juicer writes a blank relation where there is none.
pub fn or_blank(relations: Vec<Value>, strength: Option<f64>) -> Vec<Value> {
    if relations.is_empty() { vec![record([""; 3], &[], strength)] } else { relations }
}
