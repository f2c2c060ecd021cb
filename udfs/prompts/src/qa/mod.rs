//! Operators that write or rewrite questions and answers.

mod pair;
mod rouge;
mod seeds;

pub use pair::Pair;
use pair::{Both, Query, Response};

dj_sql_core::operators! {
    mod calibrate =>
        analyzer Calibrate<Both>,
        analyzer Calibrate<Query>,
        analyzer Calibrate<Response>;
    mod from_examples => analyzer FromExamples;
    mod from_text => analyzer FromText;
    mod optimize => analyzer Optimize<Both>, analyzer Optimize<Query>, analyzer Optimize<Response>;
    mod preference => analyzer Preference;
}
