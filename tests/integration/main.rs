//! All tests of the program and the library, in one binary, because linking is slow.

mod conformance;
mod decontaminate;
mod dedup;
mod determinism;
mod devices;
mod errors;
mod examples;
mod faults;
mod gpu_check;
mod jsonl;
mod library;
mod machine;
mod model_recipes;
mod models;
mod output;
mod parquet;
mod placing;
mod recipes;
mod repl;
mod run_once;
mod scratch;
mod sql_logic;
