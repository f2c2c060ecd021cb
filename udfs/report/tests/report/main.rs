//! Tests the report on made-up analyses.

mod browser;
mod diff;
mod overview;
mod page;
mod samples;
mod steps;
mod tables;
