//! Puts the conjuncts of a `WHERE` in order: the cheap ones first, then the others as written.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, ExprSchemable, Filter, LogicalPlan, Operator};

use super::expression::{Rewriter, contains, has_call, needs_join};
use super::relation::{Names, Relation};
use crate::plan::describe::describe;
use crate::plan::markers::Marker;
use crate::plan::{Node, Op, OperatorUdf};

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
                Some((Marker::RequireText, column @ Expr::Column(named))) => Op::Require {
                    column: column.clone(),
                    row_id: relation.row_id()?,
                    name: named.name.clone(),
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
    contains(expr, |part| match part {
        Expr::BinaryExpr(binary) => {
            matches!(binary.op, Operator::Divide | Operator::Modulo)
                && binary.right.any_column_refs()
        }
        Expr::Cast(cast) => {
            let is_text =
                |expr: &Expr| expr.get_type(columns).is_ok_and(|data_type| data_type.is_string());
            part.any_column_refs() && is_text(&cast.expr) && !is_text(part)
        }
        Expr::ScalarFunction(function) => {
            let is_safe = OperatorUdf::of(function).is_some() || function.name() == "get_field";
            part.any_column_refs() && !is_safe
        }
        _ => false,
    })
}
