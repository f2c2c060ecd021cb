//! The tests of this crate. Every model is a mock on loopback.

mod arguments;
mod failures;
mod harness;
mod parity;
mod requests;
