//! Expressions as people wrote them, for `EXPLAIN` and the summary.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::Expr;

use super::OperatorUdf;
use super::markers::Marker;
use crate::quoting;

/// `expr` without table names. A column in `lifted` appears as the call that it stands for.
pub fn describe(expr: &Expr, lifted: &HashMap<String, String>) -> Result<String> {
    let verbatim = |sql: String| Ok(Transformed::yes(Expr::Column(Column::new_unqualified(sql))));
    let rewritten = expr.clone().transform_up(|expr| match &expr {
        Expr::Column(column) => verbatim(lifted.get(&column.name).unwrap_or(&column.name).clone()),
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
                _ => format!("{}({})", function.name(), args.join(", ")),
            })
        }
        _ => Ok(Transformed::no(expr)),
    });
    Ok(rewritten.data()?.human_display().to_string())
}
