//! Each operator's arguments, and the rule that they stand for.

pub mod frequency;
pub mod groupers;
pub mod mix;
pub mod random;
pub mod range;
pub mod tags;
pub mod topk;

use dj_sql_core::{Arrangement, OperatorError, Quota, Rule};

/// `value`, if the argument `name` is a share.
fn share(name: &str, value: Option<f64>) -> Result<Option<f64>, OperatorError> {
    match value {
        Some(share) if !(0.0..=1.0).contains(&share) => Err(OperatorError::new(format!(
            "argument `{name}`: expected a number from 0 to 1, found {share}"
        ))),
        _ => Ok(value),
    }
}

/// What `top_ratio` and `topk` ask for, if anything. In Data-Juicer a ratio of 0 is none.
fn top(ratio: Option<f64>, count: Option<u64>) -> Result<Option<Quota>, OperatorError> {
    let quota = Quota { ratio: share("top_ratio", ratio)?.filter(|ratio| *ratio > 0.0), count };
    Ok((quota != Quota::default()).then_some(quota))
}

/// `rule` on one field. Without either, Data-Juicer keeps all rows.
fn on_field(field_key: String, rule: Option<Rule>) -> Arrangement {
    match rule.filter(|_| !field_key.is_empty()) {
        Some(rule) => Arrangement { fields: vec![field_key], rule },
        None => Arrangement { fields: Vec::new(), rule: Rule::All },
    }
}
