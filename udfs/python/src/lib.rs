//! Runs users' Python, and Data-Juicer's own operators, in worker processes.
//!
//! The Python side is in `worker/`. It is compiled in and sent to each process as it starts, so
//! the user installs nothing but pyarrow.

mod bridge;
mod catalogue;
mod columns;
mod function;
mod inference;
mod mappers;
mod naming;
mod process;
mod source;
mod worker;

use dj_sql_core::Definition;

pub use catalogue::{Entry, catalogue};
pub use process::set_default_python;

/// Every operator of this crate.
pub fn operators() -> Vec<Definition> {
    vec![
        function::definition(),
        Definition::script::<mappers::LambdaMapper>(),
        Definition::script::<mappers::FileMapper>(),
        bridge::definition(),
    ]
}
