//! Reads `x -> body` as a lambda. The generic dialect, which has all else that is needed, takes the
//! arrow for a binary operator.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, LambdaFunction, LambdaFunctionParameter, LambdaSyntax,
    OneOrManyWithParens,
};

/// Makes `argument` a lambda, if it is written as one.
pub fn recover(argument: &mut Expr) {
    if let Some(params) = take_parameters(argument) {
        let (params, body) = (OneOrManyWithParens::Many(params), Box::new(argument.clone()));
        *argument = Expr::Lambda(LambdaFunction { params, body, syntax: LambdaSyntax::Arrow });
    }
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
