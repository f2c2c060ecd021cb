//! The tests of this crate. Every server is on loopback, and every key is made up.

mod caching;
mod embeddings;
mod faults;
mod job;
mod llama;
mod load;
mod prompts;
mod schemas;
mod subprocess;
mod vllm;
