//! The arguments of an operator, as they are written in SQL.

use std::fmt::Display;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, UnaryOperator,
};
use dj_sql_core::{Values, did_you_mean};
use serde_json::Value;

use crate::operators::Function;

/// A name as SQL reads it: in lower case, unless it is quoted.
pub fn normalise(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_lowercase() }
}

/// The same for a name that may have several parts, if it has just one.
pub fn name_of(name: &ObjectName) -> Option<String> {
    if let [part] = &name.0[..] { part.as_ident().map(normalise) } else { None }
}

/// The arguments of one call.
pub struct Arguments {
    function: &'static str,
    positional: Vec<Expr>,
    named: Vec<(String, Expr)>,
}

impl Arguments {
    pub fn new(function: &'static str, args: Vec<FunctionArg>) -> Result<Self> {
        let mut all = Self { function, positional: Vec::new(), named: Vec::new() };
        for arg in args {
            let (name, arg) = match arg {
                FunctionArg::Unnamed(arg) => (None, arg),
                FunctionArg::Named { name, arg, .. }
                | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg, .. } => {
                    (Some(normalise(&name)), arg)
                }
                FunctionArg::ExprNamed { name, .. } => {
                    return Err(all.error(format!("`{name}` is not an argument's name")));
                }
            };
            let FunctionArgExpr::Expr(expr) = arg else {
                return Err(all.error(format!("`{arg}` cannot be an argument")));
            };
            match name {
                None if all.named.is_empty() => all.positional.push(expr),
                None => {
                    return Err(
                        all.error(format!("`{expr}` follows a named argument, so it needs a name"))
                    );
                }
                Some(name) if all.named.iter().any(|(earlier, _)| *earlier == name) => {
                    return Err(all.error(format!("argument `{name}` is given twice")));
                }
                Some(name) => all.named.push((name, expr)),
            }
        }
        Ok(all)
    }

    /// Removes the first argument, which may be given by this name.
    pub fn take_first(&mut self, name: &str) -> Option<Expr> {
        if self.positional.is_empty() { self.take(name) } else { Some(self.positional.remove(0)) }
    }

    pub fn take(&mut self, name: &str) -> Option<Expr> {
        let index = self.named.iter().position(|(named, _)| named == name)?;
        Some(self.named.remove(index).1)
    }

    /// Removes the constant called `name`, which `read` takes if it is as `expected`.
    pub fn take_constant<T>(
        &mut self,
        name: &str,
        expected: &str,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(expr) = self.take(name).filter(|expr| constant(expr) != Some(Value::Null)) else {
            return Ok(None);
        };
        let wrong =
            || self.error(format!("argument `{name}`: expected {expected}, found `{expr}`"));
        constant(&expr).and_then(read).map(Some).ok_or_else(wrong)
    }

    /// Removes the next argument, a text that is needed as in `example`.
    pub fn take_text(&mut self, name: &str, example: &str) -> Result<String> {
        match self.take_first(name).as_ref().and_then(constant) {
            Some(Value::String(text)) => Ok(text),
            _ => Err(self.error(format!("it needs a {name}, as in {example}"))),
        }
    }

    /// Fails if any argument is left. `names` are those that there are.
    pub fn finish(&self, names: &[&str]) -> Result<()> {
        self.first_left().map_or(Ok(()), |left| {
            let advice = did_you_mean(&left, names.iter().copied());
            Err(self.error(format!("unknown argument `{left}`.{advice}")))
        })
    }

    pub fn take_flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.take_constant(name, "true or false", |value| value.as_bool())?.unwrap_or(false))
    }

    /// Removes the name of a column, which may be in single quotes.
    pub fn take_column(&mut self, name: &str) -> Result<Option<String>> {
        if let Some((_, Expr::Identifier(column))) = self.named.iter().find(|(it, _)| it == name) {
            let column = normalise(column);
            return Ok(self.take(name).map(|_| column));
        }
        self.take_constant(name, "a column, or a field's name in single quotes", |value| {
            value.as_str().map(str::to_owned)
        })
    }

    /// An argument that has not been taken: its name, or else its value.
    pub fn first_left(&self) -> Option<String> {
        self.positional.first().map(Expr::to_string).or(self.named.first().map(|it| it.0.clone()))
    }

    pub fn error(&self, message: impl Display) -> DataFusionError {
        plan_datafusion_err!("{}: {message}", self.function)
    }

    /// The rest, all of which must be constants.
    pub fn values(self, function: &Function) -> Result<Values> {
        let read = |what: &str, expr: &Expr| {
            constant(expr)
                .ok_or_else(|| function.error(format!("{what} must be a constant, not `{expr}`")))
        };
        let positional =
            self.positional.iter().map(|expr| read("each argument but its inputs", expr));
        let mut values = function.name_values(positional.collect::<Result<_>>()?)?;
        for (name, expr) in self.named {
            if values.insert(name.clone(), read(&format!("argument `{name}`"), &expr)?).is_some() {
                return Err(function.error(format!("argument `{name}` is given twice")));
            }
        }
        Ok(values)
    }
}

/// A text, or a list of texts.
pub fn texts(value: Value) -> Option<Vec<String>> {
    match value {
        Value::String(text) => Some(vec![text]),
        list => serde_json::from_value(list).ok(),
    }
}

pub fn constant(expr: &Expr) -> Option<Value> {
    match expr {
        Expr::Value(value) => literal(&value.value),
        // A function's typed parameter arrives in a cast.
        Expr::Nested(inner)
        | Expr::Cast { expr: inner, .. }
        | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => constant(inner),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            number(&format!("-{}", constant(expr)?.as_number()?))
        }
        Expr::Array(array) => array.elem.iter().map(constant).collect(),
        Expr::Dictionary(fields) => fields
            .iter()
            .map(|field| Some((field.key.value.clone(), constant(&field.value)?)))
            .collect(),
        _ => None,
    }
}

pub fn literal(value: &ast::Value) -> Option<Value> {
    match value {
        ast::Value::Null => Some(Value::Null),
        ast::Value::Boolean(value) => Some(Value::Bool(*value)),
        ast::Value::Number(digits, _) => number(digits),
        other => other.clone().into_string().map(Value::String),
    }
}

fn number(digits: &str) -> Option<Value> {
    let float = || serde_json::Number::from_f64(digits.parse().ok()?).map(Value::Number);
    digits.parse::<i64>().ok().map(Value::from).or_else(float)
}
