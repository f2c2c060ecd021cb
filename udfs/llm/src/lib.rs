//! Asks language models on OpenAI-compatible servers, and starts vLLM or llama.cpp.
//!
//! Each row has a thread of its own, so all of this is plain blocking code.

mod cache;
mod client;
mod images;
mod managed;
mod model;
mod operators;
mod outcome;
mod schema;
mod secrets;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod waiting;

use dj_sql_core::lock;
pub use images::image_part;
pub use model::{Model, Reply, Request};
pub use operators::{embed_variant, operators, similarity_variant};

/// An environment variable, unless it is blank.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
