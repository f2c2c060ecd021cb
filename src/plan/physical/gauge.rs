//! Finds what a predicate measures and its bounds, so that a dropped row can be given a reason.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Operator};
use dj_sql_core::Ends;

use crate::exec::dropped::Gauge;

/// The value of an end, whether that is kept, and the operator that says so.
type End = (f64, bool, Operator);

/// The comparisons of one expression with numbers that `predicate` is, if it is no more than that.
pub fn of_comparison(predicate: &Expr) -> Option<(&Expr, Gauge)> {
    let (subject, [min, max]) = ends(predicate)?;
    let is_reversed = min.is_some_and(|(.., operator)| operator == Operator::NotEq);
    let closed = [min, max].map(|end| end.is_none_or(|end| end.1));
    let range = min.map_or(f64::NEG_INFINITY, |end| end.0)..=max.map_or(f64::INFINITY, |end| end.0);
    let (bounds, rules) =
        (Ends::new(closed, is_reversed).of(range), [min, max].map(|end| Some(end?.2.to_string())));
    Some((subject, Gauge { bounds: Some(bounds), rules, ..Gauge::default() }))
}

fn ends(predicate: &Expr) -> Option<(&Expr, [Option<End>; 2])> {
    use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq};
    match predicate {
        Expr::Between(Between { expr, negated: false, low, high }) => {
            Some((expr, [Some((number(low)?, true, GtEq)), Some((number(high)?, true, LtEq))]))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: And, right }) => {
            match (ends(left)?, ends(right)?) {
                ((one, [min, None]), (other, [None, max]))
                | ((one, [None, max]), (other, [min, None])) => {
                    (one == other).then_some((one, [min, max]))
                }
                _ => None,
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let (subject, op, value) = match number(right) {
                Some(value) => (left, *op, value),
                None => (right, op.swap()?, number(left)?),
            };
            let end = Some((value, matches!(op, Eq | GtEq | LtEq), op));
            match op {
                Gt | GtEq => Some((subject, [end, None])),
                Lt | LtEq => Some((subject, [None, end])),
                Eq | NotEq => Some((subject, [end, end])),
                _ => None,
            }
        }
        _ => None,
    }
}

fn number(expr: &Expr) -> Option<f64> {
    let constant = expr.as_literal().filter(|it| it.data_type().is_numeric())?;
    match constant.cast_to(&DataType::Float64) {
        Ok(ScalarValue::Float64(number)) => number,
        _ => None,
    }
}
