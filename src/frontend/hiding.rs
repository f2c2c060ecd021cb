//! Takes keys out of a statement as soon as it is parsed. See [`secrets`].

use std::ops::ControlFlow;

use datafusion::common::DataFusionError;
use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, TableFactor, Value, VisitorMut,
};

use super::constants::normalise;
use crate::operators::secrets;

pub struct Hiding;

fn hide(name: &str, expr: &mut Expr) {
    match expr {
        Expr::Value(literal) => {
            let Some(text) = literal.value.clone().into_string() else { return };
            let mut hidden = text.clone();
            secrets::hide_text(name, &mut hidden);
            if hidden != text {
                literal.value = Value::SingleQuotedString(hidden);
            }
        }
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => hide(name, inner),
        Expr::Array(array) => array.elem.iter_mut().for_each(|item| hide(name, item)),
        _ => {}
    }
}

fn hide_named(args: &mut [FunctionArg]) {
    for arg in args {
        if let FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. }
        | FunctionArg::ExprNamed {
            name: Expr::Identifier(name),
            arg: FunctionArgExpr::Expr(expr),
            ..
        } = arg
        {
            hide(&normalise(name), expr);
        }
    }
}

impl VisitorMut for Hiding {
    type Break = DataFusionError;

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Self::Break> {
        if let TableFactor::Table { args: Some(args), .. } = factor {
            hide_named(&mut args.args);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        match expr {
            Expr::Function(Function { args: FunctionArguments::List(list), .. }) => {
                hide_named(&mut list.args);
            }
            Expr::Dictionary(fields) => {
                fields.iter_mut().for_each(|field| hide(&field.key.value, &mut field.value));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
