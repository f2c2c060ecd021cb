//! `CREATE FUNCTION`. Each function is a macro: a call is replaced by its body before planning, and
//! the body of one in Python is a call of the operator `python`.

mod define;
mod dialect;

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, AccessExpr, CastKind, Expr, FunctionArguments, Ident, Select, SelectItem, Subscript,
    Value, VisitorMut, visit_expressions, visit_expressions_mut,
};

pub use dialect::bare_bodies;

use super::constants::{Arguments, name_of, normalise};
use super::hiding::Hiding;
use super::{depth, visit};

/// Each use of a parameter copies its argument, so nested calls can grow without end.
const MOST_NODES: usize = 20_000;

#[derive(Debug, Clone)]
struct Parameter {
    name: String,
    data_type: Option<ast::DataType>,
    default: Option<Expr>,
}

#[derive(Debug, Clone)]
struct Macro {
    parameters: Vec<Parameter>,
    body: Expr,
}

/// Those that an engine has been given, by name.
#[derive(Debug, Default)]
pub struct Macros(HashMap<String, Macro>);

fn typed(expr: Expr, data_type: Option<&ast::DataType>) -> Expr {
    let expr = Box::new(expr);
    // JSON is no type of DataFusion's: such a value is passed as it is.
    match data_type.filter(|it| **it != ast::DataType::JSON).cloned() {
        Some(data_type) => {
            Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None }
        }
        None => Expr::Nested(expr),
    }
}

impl Macro {
    fn called(&self, name: &str, call: &ast::Function) -> Result<Expr, String> {
        let args =
            if let FunctionArguments::List(list) = &call.args { &list.args[..] } else { &[] };
        let failed = |error: DataFusionError| error.message().trim_start_matches(": ").to_owned();
        let (mut given, mut values) =
            (Arguments::new("", args.into()).map_err(failed)?, Vec::new());
        for Parameter { name: own, data_type, default } in &self.parameters {
            let value = given.take_first(own).or(default.clone());
            let value = value.ok_or_else(|| format!("its argument `{own}` is missing"))?;
            values.push(typed(value, data_type.as_ref()));
        }
        let names = Vec::from_iter(self.parameters.iter().map(|it| it.name.as_str()));
        given.finish(&names).map_err(failed)?;
        let named = |it: &Ident| values.get(names.iter().position(|name| *name == normalise(it))?);
        let mut body = self.body.clone();
        _ = visit_expressions_mut(&mut body, |expr| {
            let value = match &*expr {
                Expr::Identifier(name) => named(name).cloned(),
                Expr::CompoundIdentifier(parts) => named(&parts[0]).map(|root| {
                    let key = |it| Expr::value(Value::SingleQuotedString(normalise(it)));
                    let step = |it| AccessExpr::Subscript(Subscript::Index { index: key(it) });
                    let access_chain = parts[1..].iter().map(step).collect();
                    Expr::CompoundFieldAccess { root: Box::new(root.clone()), access_chain }
                }),
                Expr::Value(it) if let Value::Placeholder(place) = &it.value => {
                    let number = place.strip_prefix('$').and_then(|it| it.parse::<usize>().ok());
                    number.and_then(|it| values.get(it.checked_sub(1)?)).cloned()
                }
                _ => None,
            };
            value.into_iter().for_each(|value| *expr = value);
            ControlFlow::<()>::Continue(())
        });
        let mut nodes = 0;
        let counted = visit_expressions(&body, |_| {
            nodes += 1;
            if nodes > MOST_NODES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if counted.is_break() || depth::check(&body.to_string()).is_err() {
            return Err(format!("with the functions in it, a call of {name} is too large"));
        }
        Ok(body)
    }
}

impl Macros {
    /// Replaces the calls in `statement`.
    pub fn expand(&self, statement: &mut Statement) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        visit(statement, &mut Expansion(self))?;
        // Only now can it be seen that an argument is a key.
        visit(statement, &mut Hiding)
    }

    fn of_call<'a>(&'a self, expr: &'a Expr) -> Option<(String, &'a Macro, &'a ast::Function)> {
        let Expr::Function(call) = expr else { return None };
        let name = name_of(&call.name)?;
        self.0.get(&name).map(|it| (name, it, call))
    }
}

struct Expansion<'a>(&'a Macros);

impl VisitorMut for Expansion<'_> {
    type Break = DataFusionError;

    /// A column is named after the call, and not after what that becomes.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item {
                let calls = visit_expressions(expr, |part| match self.0.of_call(part) {
                    Some(_) => ControlFlow::Break(()),
                    None => ControlFlow::Continue(()),
                });
                if calls.is_break() {
                    let alias = Ident::with_quote('"', expr.to_string());
                    *item = SelectItem::ExprWithAlias { alias, expr: expr.clone() };
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        if let Some((name, own, call)) = self.0.of_call(expr) {
            match own.called(&name, call) {
                Ok(body) => *expr = body,
                Err(why) => return ControlFlow::Break(plan_datafusion_err!("{name}: {why}")),
            }
        }
        ControlFlow::Continue(())
    }
}
