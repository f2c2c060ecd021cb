//! Turns what dj-sql measured on a sample into tables, histograms and one HTML page.

mod model;

pub use model::*;
