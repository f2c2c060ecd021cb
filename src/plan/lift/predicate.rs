//! Puts the conjuncts of a `WHERE` in order: the cheap ones first, then the others as written.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, ExprSchemable, Filter, LogicalPlan, Operator};

use super::expression::{Rewriter, contains, has_call, needs_join};
use super::relation::{Names, Relation};
use crate::plan::describe::describe;
use crate::plan::markers::Marker;
use crate::plan::{Node, Op, OperatorUdf};

/// Common functions that have a value for every input.
#[rustfmt::skip]
const TOTAL: [&str; 12] = [
    "array_length", "btrim", "cardinality", "character_length", "coalesce", "contains", "ends_with",
    "get_field", "lower", "octet_length", "starts_with", "upper",
];

pub fn apply(conjuncts: Vec<Expr>, relation: &mut Relation, names: &mut Names) -> Result<()> {
    let is_pinned = |conjunct: &Expr| {
        // The optimizer would move `random() < 0.1` below any node, even a deduplicator, and
        // `1 / n > 0` below the inner filter that keeps `n` from being zero.
        let needs_inner_filter =
            !relation.hidden.passed.is_empty() && can_fail(conjunct, &relation.visible);
        has_call(conjunct) || conjunct.is_volatile() || needs_inner_filter
    };
    let (pinned, free): (Vec<Expr>, Vec<Expr>) = conjuncts.into_iter().partition(is_pinned);
    let (mut correlated, cheap): (Vec<Expr>, Vec<Expr>) =
        free.into_iter().partition(Expr::contains_outer);
    stock_filter(cheap, relation)?;
    for conjunct in pinned {
        let sql = describe(&conjunct, &HashMap::new())?;
        let predicate = Rewriter::new(relation, names).rewrite(conjunct, &[])?;
        let id = relation.identify(&predicate, names)?;
        if relation.hidden.passed.contains(&id) {
            continue;
        }
        relation.hidden.passed.push(id);
        if predicate.contains_outer() {
            correlated.push(predicate);
        } else if needs_join(&predicate) || relation.is_correlated()? {
            stock_filter(vec![predicate], relation)?;
        } else {
            let op = match Marker::of(&predicate) {
                Some((Marker::RequireText, value)) => Op::Require {
                    name: describe(value, &HashMap::new())?,
                    column: relation.as_column(value.clone(), names)?,
                    row_id: relation.row_id()?,
                },
                _ => Op::Keep { predicate, sql },
            };
            relation.extend(|plan| Node::plan(op, plan))?;
        }
    }
    stock_filter(correlated, relation)
}

fn stock_filter(conjuncts: Vec<Expr>, relation: &mut Relation) -> Result<()> {
    let Some(predicate) = conjunction(conjuncts) else { return Ok(()) };
    relation.extend(|plan| Filter::try_new(predicate, Arc::new(plan)).map(LogicalPlan::Filter))
}

/// Whether it can fail the job for some row. An operator only rejects the row.
pub fn can_fail(expr: &Expr, columns: &DFSchema) -> bool {
    use Operator::*;
    let can_fail = |part: &Expr| match part {
        Expr::BinaryExpr(binary) => {
            let is_partial = matches!(
                binary.op,
                Divide | Modulo | RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch
            );
            is_partial && binary.right.any_column_refs()
        }
        Expr::Like(like) | Expr::SimilarTo(like) => like.pattern.any_column_refs(),
        Expr::Cast(cast) => {
            let types = cast.expr.get_type(columns).ok().zip(part.get_type(columns).ok());
            !types.is_some_and(|(from, to)| always_fits(&from, &to))
        }
        Expr::ScalarFunction(function) => {
            OperatorUdf::of(function).is_none() && !TOTAL.contains(&function.name())
        }
        _ => false,
    };
    contains(expr, |part| can_fail(part) && part.any_column_refs())
}

fn always_fits(from: &DataType, to: &DataType) -> bool {
    let keeps_sign = to.is_signed_integer() || from.is_unsigned_integer();
    let is_wider = from.is_integer() && to.primitive_width() > from.primitive_width();
    from == to
        || (from.is_numeric() && to.is_floating())
        || (is_wider && (to.is_decimal() || (to.is_integer() && keeps_sign)))
        || (to.is_string() && (from.is_string() || from.is_numeric()))
}
