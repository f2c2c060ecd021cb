//! The model operators of dj-sql: weights, tokenising and scoring.
//!
//! This crate prepares items and reads results. The networks run in the worker, `dj-sql-torch`.

mod embed;
mod hub;
mod image_nsfw;
mod preprocessor;
mod repository;
mod sentence_config;
mod tokenizer;

use dj_sql_core::Definition;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    vec![Definition::model::<embed::Embed>(), Definition::model::<image_nsfw::ImageNsfw>()]
}
