//! Asks language models on OpenAI-compatible servers, and starts vLLM or llama.cpp.

mod model;

use dj_sql_core::Definition;
pub use model::{Model, Reply, Request};

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    Vec::new()
}
