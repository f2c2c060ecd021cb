//! Reads the calls of table functions.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArguments, Ident, JoinConstraint, JoinOperator, TableAlias,
    TableFactor,
};

use super::constants::Arguments;
use super::decontaminate::DecontaminateCall;
use super::dedup::DedupCall;
use super::relations::TableCall;
use super::{select_all, table};
use crate::exec::decontaminate::DECONTAMINATE;
use crate::operators::Function;
use crate::plan::OperatorUdf;
use crate::resources::Resources;

pub struct Read {
    pub call: TableCall,
    /// What it goes by, unless it has an alias.
    pub name: Ident,
    /// What takes its place in the statement.
    pub tables: TableFactor,
}

pub fn dedup(
    function: &Function,
    args: Vec<FunctionArg>,
    marker: TableAlias,
    resources: &Arc<Resources>,
) -> Result<Read> {
    let mut arguments = Arguments::new(function.name, args)?;
    let (tables, name) = take_table(&mut arguments, "table", "first", Some(marker))?;
    let text_key = arguments.take_column("text_key")?.unwrap_or_else(|| "text".to_owned());
    let keep_hashes = arguments.take_flag("keep_hashes")?;
    let mut chosen = Vec::new();
    for name in ["keep_max", "keep_min"] {
        chosen.extend(arguments.take_column(name)?.map(|column| (name.to_owned(), column.into())));
    }
    let mut values = arguments.values(function)?;
    values.extend(chosen);
    let call = Arc::new(function.call(values)?);
    function
        .definition
        .notice
        .inspect(|it| resources.listener.notice(&format!("{}: {it}", function.name)));
    let signature = OperatorUdf::bound(call.clone(), resources);
    let call = TableCall::Dedup(DedupCall { call, signature, text_key, keep_hashes });
    Ok(Read { call, name: name.unwrap_or_else(|| Ident::new(function.name)), tables })
}

pub fn decontaminate(args: Vec<FunctionArg>, marker: TableAlias) -> Result<Read> {
    let mut arguments = Arguments::new(DECONTAMINATE, args)?;
    let (relation, name) = take_table(&mut arguments, "table", "first", None)?;
    let (benchmark, _) = take_table(&mut arguments, "benchmark", "second", None)?;
    let join_operator = JoinOperator::CrossJoin(JoinConstraint::None);
    let joins = vec![ast::Join { relation: benchmark, global: false, join_operator }];
    let table_with_joins = Box::new(ast::TableWithJoins { relation, joins });
    Ok(Read {
        call: TableCall::Decontaminate(DecontaminateCall::read(arguments)?),
        name: name.unwrap_or_else(|| Ident::new(DECONTAMINATE)),
        tables: TableFactor::NestedJoin { table_with_joins, alias: Some(marker) },
    })
}

/// The next argument as a subquery, and its name if it is a plain table.
fn take_table(
    arguments: &mut Arguments,
    parameter: &str,
    place: &str,
    alias: Option<TableAlias>,
) -> Result<(TableFactor, Option<Ident>)> {
    let derived = |subquery| TableFactor::Derived { lateral: false, subquery, alias, sample: None };
    let (relation, name) = match arguments.take_first(parameter) {
        Some(Expr::Subquery(query)) => return Ok((derived(query), None)),
        Some(Expr::Identifier(name)) => (Some(table(name.clone().into(), None)), Some(name)),
        Some(Expr::CompoundIdentifier(parts)) => (Some(table(parts.into(), None)), None),
        Some(Expr::Value(value)) => (
            value.into_string().map(|path| table(Ident::with_quote('\'', path).into(), None)),
            None,
        ),
        Some(Expr::Function(ast::Function {
            name, args: FunctionArguments::List(list), ..
        })) => (Some(table(name, Some(list.args))), None),
        _ => (None, None),
    };
    let expected =
        format!("its {place} argument must be a table, a CTE, a 'path' or a (SELECT ...)");
    Ok((derived(select_all(relation.ok_or_else(|| arguments.error(expected))?)?), name))
}
