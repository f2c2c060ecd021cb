//! All tests of the program and the library, in one binary, because linking is slow.

mod conformance;
mod determinism;
mod devices;
mod errors;
mod examples;
mod jsonl;
mod library;
mod models;
mod output;
mod parquet;
mod recipes;
mod repl;
mod run_once;
mod scratch;
mod sql_logic;
