//! Curates training data with SQL: Data-Juicer's operators on Arrow and DataFusion.
//!
//! An [`Engine`] runs SQL and Data-Juicer recipes over files and object stores, and accounts for every
//! row. [`register_operators`] adds the operators to a DataFusion session of your own, and
//! [`operator`] has the traits for writing one.

mod board;
// The program's own code, for `main.rs` and the wheel alone. It is not part of the library's interface.
#[doc(hidden)]
pub mod cli;
mod cluster;
mod device;
mod engine;
mod exec;
mod frontend;
mod insight;
mod io;
mod limits;
mod operators;
mod plan;
mod pool;
mod quoting;
mod report;
mod resources;
mod session;
mod settings;
mod turns;

use dj_sql_core::{lock, size};

/// The DataFusion that the engine is built on. Arrow is `datafusion::arrow`.
pub use datafusion;
pub use engine::{Engine, EngineBuilder, register_operators};
pub use report::{DeviceSummary, Event, LlmSummary, Rejection, StepSummary, Summary};

/// For writing an operator of your own.
///
/// An operator is a struct of its [`Arguments`](operator::Arguments) that implements one of
/// [`Mapper`](operator::Mapper), [`Filter`](operator::Filter) and
/// [`BatchOperator`](operator::BatchOperator).
pub mod operator {
    pub use dj_sql_core::{
        Accelerator, Arguments, BatchOperator, Device, Document, Filter, Mapper, OperatorError,
    };

    pub use crate::operators::Operator;
}

/// The private parsers, for the targets in `fuzz/`. Linting sees them too, so that they keep compiling.
#[cfg(any(fuzzing, clippy))]
pub mod fuzzing {
    pub use crate::frontend::recipe::fuzzing::recipe_sql;
    pub use crate::io::jsonl::fuzzing::{RoundTrip, round_trip};
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
