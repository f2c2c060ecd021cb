//! Operators that drop rows that repeat an earlier one.

pub mod document;
