//! What the operators are made of: arguments, templates, a client that tries again, and parsers.

mod arguments;
mod client;
mod finder;
mod models;
mod replies;
mod row;
mod sampling;
mod template;

pub use std::num::NonZeroUsize;

pub use arrow_schema::{DataType, Field};
pub use dj_sql_core::{
    Analyzer, Arguments, Document, Effect, Fields, META, OperatorError, Values, Written,
    json_field, text_field,
};
pub use dj_sql_text::python::strip;
pub use dj_sql_text::python_values as python;
pub use serde_json::{Value, json};

pub use arguments::{Prompt, literal, required, wrong};
pub(crate) use arguments::{arguments, asks};
pub use client::{Client, exchange, illustrated, message, unreadable};
pub use finder::{DOTALL, Finder, PLAIN, VERBOSE};
pub use models::{Api, Endpoint, Generation, Local, Params};
pub use replies::{Usage, distinct, is_none, language, not_blank, split_at_punctuation};
pub use row::{
    Row, distinct_images, images, list_field, pass, reads, record_type, seed, texts_field,
    texts_type,
};
pub use template::Template;

/// An error here is the row's, unless it is fatal or comes from `prepare`.
pub type Result<T, E = OperatorError> = std::result::Result<T, E>;
