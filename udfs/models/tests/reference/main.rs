//! The operators, through the installed worker, against what the scripts in `tests/reference`
//! recorded.
//!
//! They need `scripts/install-reference` to have run. Published models are downloaded on first use.

mod batches;
mod harness;
mod published;
mod recipe;
mod recorded;
mod refusals;
mod speech;
mod tokenizers;
