//! The model operators of dj-sql: weights, tokenising and scoring.
//!
//! This crate prepares items and reads results. The networks run in the worker, `dj-sql-torch`.

mod aesthetics;
mod checkpoint;
mod chunks;
mod classes;
mod clip;
mod config;
mod detection;
mod dialogue;
mod frames;
mod images;
mod likelihood;
mod network;
mod operators;
mod params;
mod pipeline;
mod preprocessor;
mod reduce;
mod scored;
mod script;
mod sentence_config;
mod speech;
mod stash;
mod texts;

pub use operators::operators;
