//! Reads `x -> body` as a lambda. The generic dialect, which has all else that is needed, takes the
//! arrow for a binary operator.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens,
    visit_expressions_mut,
};

use super::constants::{name_of, normalise};

/// Makes a lambda of each argument of `call` that is written as one, if the function takes any.
pub fn recover(call: &mut Function, state: &SessionState) {
    if name_of(&call.name).is_none_or(|it| !state.higher_order_functions().contains_key(&it)) {
        return;
    }
    let FunctionArguments::List(list) = &mut call.args else { return };
    for arg in &mut list.args {
        if let FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) = arg
            && let Some(params) = take_parameters(arg)
        {
            let (params, body) = (OneOrManyWithParens::Many(params), Box::new(arg.clone()));
            *arg = Expr::Lambda(LambdaFunction { params, body, syntax: LambdaSyntax::Arrow });
        }
    }
}

/// Names the parameters of the lambdas in the body of `function` after it, so that they are taken
/// neither for its own parameters nor for the columns in its arguments.
pub fn rename_parameters(body: &mut Expr, function: &str, state: &SessionState) {
    let renamed = |name: &Ident| Ident::with_quote('"', format!("{}#{function}", normalise(name)));
    // Inner ones come first, and so keep the names that they share with outer ones.
    _ = visit_expressions_mut(body, |expr| {
        let Expr::Function(call) = expr else { return ControlFlow::<()>::Continue(()) };
        recover(call, state);
        let FunctionArguments::List(list) = &mut call.args else {
            return ControlFlow::Continue(());
        };
        for arg in &mut list.args {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Lambda(lambda))) = arg
                && let OneOrManyWithParens::Many(params) = &mut lambda.params
            {
                let own = Vec::from_iter(params.iter().map(|it| normalise(&it.name)));
                params.iter_mut().for_each(|it| it.name = renamed(&it.name));
                _ = visit_expressions_mut(&mut *lambda.body, |part| {
                    if let Expr::Identifier(name) = part
                        && own.contains(&normalise(name))
                    {
                        *name = renamed(name);
                    }
                    ControlFlow::<()>::Continue(())
                });
            }
        }
        ControlFlow::Continue(())
    });
}

/// Leaves the body. Only `AND`, `OR` and another arrow bind more loosely than the arrow.
fn take_parameters(mut expr: &mut Expr) -> Option<Vec<LambdaFunctionParameter>> {
    loop {
        let Expr::BinaryOp { left, op, right } = expr else { return None };
        let names = match (&**left, op) {
            (Expr::Tuple(names), BinaryOperator::Arrow) => &names[..],
            (Expr::Nested(name), BinaryOperator::Arrow) => std::slice::from_ref(&**name),
            (name @ Expr::Identifier(_), BinaryOperator::Arrow) => std::slice::from_ref(name),
            _ => {
                let Expr::BinaryOp { left, .. } = expr else { return None };
                expr = left;
                continue;
            }
        };
        let parameters = names.iter().map(|name| match name {
            Expr::Identifier(name) => {
                Some(LambdaFunctionParameter { name: name.clone(), data_type: None })
            }
            _ => None,
        });
        let parameters = parameters.collect::<Option<_>>()?;
        *expr = right.as_ref().clone();
        return Some(parameters);
    }
}
