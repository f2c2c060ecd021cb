//! The rules of Gopher, C4 and FineWeb for web text, and block lists for its URLs.
//!
//! They make the decisions of datatrove 0.10 (Apache-2.0), and take their arguments, defaults and
//! reasons from it.

pub mod c4_quality;
pub mod c4_quality_mapper;
mod c4_rules;
mod duplicates;
mod english;
pub mod fineweb_quality;
pub mod gopher_quality;
pub mod gopher_repetition;
mod grams;
mod reason;
mod sketch;
pub mod url;

/// NaN for none of none, which fails no rule.
fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}

/// Whether `value` is over a limit that is on. Null and zero both turn one off.
fn is_over(value: f64, limit: Option<f64>) -> bool {
    limit.is_some_and(|limit| limit != 0.0 && value > limit)
}
