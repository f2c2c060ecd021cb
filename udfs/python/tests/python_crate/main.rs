//! The tests of this crate. They need the Python that scripts/install-bridge makes.

mod bridge;
mod driver;
mod functions;
mod mappers;
mod processes;
