//! The statements that make and remove functions.

use datafusion::common::{DFSchema, Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::ExprSchemable;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, CreateFunction, CreateFunctionBody, Expr, FunctionReturnType, FunctionSetValue,
    MacroDefinition, OperateFunctionArg, VisitMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use dj_sql_core::Values;

use super::{Expansion, Macro, Macros, Parameter, typed};
use crate::frontend::constants::{constant, name_of, normalise};
use crate::frontend::hiding::Hiding;
use crate::frontend::{depth, lambda};
use crate::operators::Registry;
use crate::plan::WITH_MEMBERS;
use crate::quoting::{self, identifier, string};

/// The operator that runs a function in Python.
const PYTHON: &str = "python";

fn expression(sql: &str) -> Result<Expr> {
    depth::check(sql)?;
    let mut parser = Parser::new(&GenericDialect).try_with_sql(sql)?;
    let mut expr = parser.parse_expr()?;
    parser.expect_token(&Token::EOF)?;
    _ = expr.visit(&mut Hiding);
    Ok(expr)
}

fn parameter((index, arg): (usize, &OperateFunctionArg)) -> Parameter {
    // The parser takes a lone word for a type.
    let (name, data_type) = match (&arg.name, &arg.data_type) {
        (Some(name), data_type) => (normalise(name), Some(data_type.clone())),
        (None, ast::DataType::Custom(name, _)) => (name_of(name).unwrap_or_default(), None),
        (None, ast::DataType::Text) => ("text".to_owned(), None),
        (None, data_type) => (format!("arg{}", index + 1), Some(data_type.clone())),
    };
    Parameter { name, data_type, default: arg.default_expr.clone() }
}

/// The call of [`PYTHON`] that stands for `function`, whose body is `code`.
fn in_python(
    (function, parameters): (&CreateFunction, &[Parameter]),
    (code, returns): (String, Option<&ast::DataType>),
    (state, registry): (&SessionState, &Registry),
) -> Result<Expr> {
    let (Some(returns), [_, ..]) = (returns, parameters) else {
        return plan_err!("a function in Python needs a parameter, and RETURNS with a type");
    };
    let nothing = DFSchema::empty();
    let returns = state.create_logical_expr(&format!("CAST(NULL AS {returns})"), &nothing)?;
    let mut values = Values::from_iter([
        ("name".to_owned(), name_of(&function.name).into()),
        ("code".to_owned(), code.into()),
        ("returns".to_owned(), returns.get_type(&nothing)?.to_string().into()),
    ]);
    for setting in &function.set_params {
        let value = match &setting.value {
            FunctionSetValue::Values(values) if let [value] = &values[..] => constant(value),
            _ => None,
        };
        let value =
            value.ok_or_else(|| plan_datafusion_err!("SET {} takes one constant", setting.name))?;
        values.insert(name_of(&setting.name).unwrap_or_default(), value);
    }
    registry.function(PYTHON).map(|python| python.call(values.clone())).transpose()?;
    let members =
        parameters.iter().map(|it| format!(", {}, {}", string(&it.name), identifier(&it.name)));
    let row = format!("{WITH_MEMBERS}(NULL{})", String::from_iter(members));
    expression(&quoting::call(PYTHON, row, &values))
}

fn of_function(
    function: &CreateFunction,
    state: &SessionState,
    registry: &Registry,
) -> Result<Macro> {
    let parameters = Vec::from_iter(function.args.iter().flatten().enumerate().map(parameter));
    let returns = match &function.return_type {
        Some(FunctionReturnType::SetOf(_)) => {
            return plan_err!("a function gives one value, not a table");
        }
        Some(FunctionReturnType::DataType(data_type)) => Some(data_type),
        None => None,
    };
    let text = match &function.function_body {
        Some(CreateFunctionBody::AsBeforeOptions { body: Expr::Value(text), .. }) => {
            text.value.clone().into_string()
        }
        _ => None,
    };
    let language = function.language.as_ref().map_or("sql".to_owned(), normalise);
    let body = match (&*language, text, &function.function_body) {
        (PYTHON, Some(code), _) => {
            in_python((function, &parameters), (code, returns), (state, registry))?
        }
        (PYTHON, ..) => return plan_err!("write its code after AS, between $$ and $$"),
        ("sql", ..) if !function.set_params.is_empty() => {
            return plan_err!("SET is for functions in Python");
        }
        ("sql", Some(sql), _) => typed(expression(&sql)?, returns),
        ("sql", _, Some(CreateFunctionBody::Return(expr))) => typed(expr.clone(), returns),
        ("sql", ..) => {
            return plan_err!("it needs a body, as in CREATE FUNCTION twice(x) AS 2 * x");
        }
        _ => return plan_err!("its language is SQL or PYTHON, and not {language}"),
    };
    Ok(Macro { parameters, body })
}

impl Macros {
    /// Carries `statement` out if it makes or removes one of these, and says whether it does.
    pub fn define(
        &mut self,
        statement: &Statement,
        state: &SessionState,
        registry: &Registry,
    ) -> Result<bool> {
        let Statement::Statement(statement) = statement else { return Ok(false) };
        let (name, replaces, made) = match &**statement {
            ast::Statement::CreateFunction(function) => {
                (&function.name, function.or_replace, of_function(function, state, registry))
            }
            ast::Statement::CreateMacro {
                or_replace,
                name,
                args,
                definition: MacroDefinition::Expr(body),
                ..
            } => {
                let parameters = args.iter().flatten().map(|it| Parameter {
                    name: normalise(&it.name),
                    data_type: None,
                    default: it.default_expr.clone(),
                });
                let body = typed(body.clone(), None);
                (name, *or_replace, Ok(Macro { parameters: parameters.collect(), body }))
            }
            ast::Statement::DropFunction(drop) if let [function] = &drop.func_desc[..] => {
                return Ok(name_of(&function.name).and_then(|it| self.0.remove(&it)).is_some());
            }
            _ => return Ok(false),
        };
        let mut made = made.map_err(|it| plan_datafusion_err!("{name}: {}", it.message()))?;
        let Some(name) = name_of(name) else { return plan_err!("a function's name has no dots") };
        let is_built_in = registry.function(&name).is_some()
            || state.scalar_functions().contains_key(&name)
            || state.aggregate_functions().contains_key(&name)
            || state.window_functions().contains_key(&name)
            || state.higher_order_functions().contains_key(&name);
        if is_built_in {
            return plan_err!("there is already a built-in function `{name}`");
        } else if self.0.contains_key(&name) && !replaces {
            return plan_err!(
                "there is already a function `{name}`. CREATE OR REPLACE replaces it."
            );
        }
        lambda::rename_parameters(&mut made.body, &name, state);
        // It keeps the functions that it calls as they are now, so it cannot call itself.
        made.body.visit(&mut Expansion(self)).break_value().map_or(Ok(()), Err)?;
        self.0.insert(name, made);
        Ok(true)
    }
}
