//! Asks language models on OpenAI-compatible servers, and starts vLLM or llama.cpp.

mod images;
mod model;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;

use dj_sql_core::Definition;
pub use images::image_part;
pub use model::{Model, Reply, Request};

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    Vec::new()
}
