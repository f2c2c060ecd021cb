//! The rules of Gopher, C4 and FineWeb for web text, and block lists for its URLs.
//!
//! They make the decisions of datatrove 0.10 (Apache-2.0), and take their arguments, defaults and
//! reasons from it.

mod c4_rules;
mod duplicates;
mod english;
mod grams;
mod reason;
mod sketch;

dj_sql_core::operators! {
    pub mod c4_quality => analyzer C4Quality;
    pub mod c4_quality_mapper => mapper C4QualityMapper;
    pub mod fineweb_quality => analyzer FineWebQuality;
    pub mod gopher_quality => analyzer GopherQuality;
    pub mod gopher_repetition => analyzer GopherRepetition;
    pub mod url => analyzer UrlFilter;
}

/// NaN for none of none, which fails no rule.
fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole as f64
}

/// Whether `value` is over a limit that is on. Null and zero both turn one off.
fn is_over(value: f64, limit: Option<f64>) -> bool {
    limit.is_some_and(|limit| limit != 0.0 && value > limit)
}
