//! Turns what dj-sql measured on a sample into tables, histograms and one HTML page.

mod axis;
mod columns;
mod diff;
mod flow;
mod model;
mod overall;
mod overview;
mod page;
mod stats_file;
mod values;
mod wording;

pub use diff::{Change, changes};
pub use model::*;
