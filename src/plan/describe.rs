//! Expressions as people wrote them, for `EXPLAIN` and the summary.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{BinaryExpr, Expr};

use super::OperatorUdf;
use super::markers::Marker;
use crate::quoting;

/// Comes between the name of a column that a table function adds and the number that makes it unique.
pub const NUMBERED: &str = "#dj";

/// `expr` without table names. A column in `lifted` appears as the call that it stands for.
pub fn describe(expr: &Expr, lifted: &HashMap<String, String>) -> Result<String> {
    let verbatim = |sql: String| Ok(Transformed::yes(Expr::Column(Column::new_unqualified(sql))));
    let rewritten =
        expr.clone().transform_down(|expr| parenthesise(expr, lifted))?.data.transform_up(|expr| {
            match &expr {
                Expr::Column(column) => {
                    let plain =
                        column.name.rsplit_once(NUMBERED).filter(|it| it.1.parse::<u64>().is_ok());
                    let plain = plain.map_or(column.name.as_str(), |(name, _)| name);
                    verbatim(lifted.get(&column.name).map_or(plain, String::as_str).to_owned())
                }
                Expr::Literal(value, _) => match value.try_as_str().flatten() {
                    Some(text) => verbatim(quoting::string(text)),
                    None => Ok(Transformed::no(expr)),
                },
                Expr::Cast(cast) => Ok(Transformed::yes(*cast.expr.clone())),
                Expr::ScalarFunction(function) => {
                    let args: Vec<String> =
                        function.args.iter().map(|arg| arg.human_display().to_string()).collect();
                    verbatim(match (OperatorUdf::of(function), Marker::of(&expr)) {
                        (Some(udf), _) => udf.describe(&args),
                        (_, Some((Marker::Verdict(call), _))) => call.sql(args.concat()),
                        (_, Some((Marker::Only | Marker::Analyzed(_), _))) => args[0].clone(),
                        _ => format!("{}({})", function.name(), args.join(", ")),
                    })
                }
                _ => Ok(Transformed::no(expr)),
            }
        });
    Ok(rewritten.data()?.human_display().to_string())
}

/// Puts back the parentheses around the operands of a binary expression that need them.
fn parenthesise(mut expr: Expr, lifted: &HashMap<String, String>) -> Result<Transformed<Expr>> {
    if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &mut expr {
        for (operand, least) in [(left, op.precedence()), (right, op.precedence() + 1)] {
            if matches!(operand.as_ref(), Expr::BinaryExpr(inner) if inner.op.precedence() < least)
            {
                **operand = Expr::Column(Column::new_unqualified(format!(
                    "({})",
                    describe(operand, lifted)?
                )));
            }
        }
    }
    Ok(Transformed::yes(expr))
}
