//! The operators that speak to a server directly.

mod connection;
mod embed;
mod llm;
mod text_embd_similarity;

use dj_sql_core::{Definition, Values};
use serde_json::Value;

/// Every operator of this crate that has a name of its own.
pub fn operators() -> Vec<Definition> {
    vec![Definition::analyzer::<llm::Llm>()]
}

/// What takes the place of the local `embed`, if these arguments ask for a server.
pub fn embed_variant(values: &Values) -> Option<Definition> {
    let has_url = values.get("base_url").is_some_and(|url| !url.is_null());
    (has_url || is_true(values, "api")).then(Definition::analyzer::<embed::Embed>)
}

/// The same for `text_embd_similarity_filter`, which asks a server unless `is_hf_model` is true.
pub fn similarity_variant(values: &Values) -> Option<Definition> {
    (!is_true(values, "is_hf_model"))
        .then(Definition::analyzer::<text_embd_similarity::TextEmbdSimilarity>)
}

fn is_true(values: &Values, name: &str) -> bool {
    values.get(name) == Some(&Value::Bool(true))
}
