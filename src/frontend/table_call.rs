//! Reads the calls of table functions.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArguments, Ident, JoinConstraint, JoinOperator, TableAlias,
    TableFactor,
};
use dj_sql_core::{Effect, Operand};

use super::arrange::ArrangeCall;
use super::clips::ClipsCall;
use super::constants::{Arguments, constant, texts};
use super::copy::{TEE, Target};
use super::decontaminate::DecontaminateCall;
use super::dedup::DedupCall;
use super::edit::{self, COLUMNS, EditCall};
use super::recipe::{RECIPE, RecipeCall};
use super::relations::TableCall;
use super::{select_all, table};
use crate::exec::decontaminate::DECONTAMINATE;
use crate::io::files::{FILES, Files, Tag};
use crate::io::format::Format;
use crate::io::storage::Storage;
use crate::io::storage::expand_home;
use crate::operators::{Call, Function, Registry};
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
    registry: &Registry,
    resources: &Arc<Resources>,
) -> Result<Read> {
    of_one_table(function.name, args, marker, |mut arguments| {
        let hasher = function.definition.hash_function.and_then(|name| registry.function(name));
        let media_key = hasher.map(|_| take_media(&mut arguments, function)).transpose()?;
        let text_key = arguments.take_column("text_key")?.unwrap_or_else(|| "text".to_owned());
        let keep_hashes = arguments.take_flag("keep_hashes")?;
        let (known, mut chosen) = (arguments.take_column("known")?, Vec::new());
        for name in ["keep_max", "keep_min"] {
            chosen.extend(
                arguments.take_column(name)?.map(|column| (name.to_owned(), column.into())),
            );
        }
        let mut values = arguments.values(function)?;
        values.extend(chosen);
        let call = Arc::new(function.call(values)?);
        function
            .definition
            .notice
            .inspect(|it| resources.listener.notice(&format!("{}: {it}", function.name)));
        let signature = OperatorUdf::bound(call.clone(), resources);
        let hash = |(hasher, column): (&Function, String)| -> Result<_> {
            let mut values = call.values.clone();
            values.retain(|name, _| name == "skip_op_error" || hasher.parameters().contains(name));
            let hash = Call { serves: Some(call.operator()), ..hasher.call(values)? };
            Ok((column, OperatorUdf::bound(Arc::new(hash), resources)))
        };
        let media = hasher.zip(media_key).map(hash).transpose()?;
        Ok(TableCall::Dedup(DedupCall { call, signature, media, text_key, keep_hashes, known }))
    })
}

/// The column of media that `function` is to read.
fn take_media(arguments: &mut Arguments, function: &Function) -> Result<String> {
    let operand = function.definition.input;
    Ok(arguments
        .take_column(operand.key.unwrap_or_default())?
        .unwrap_or_else(|| operand.name.to_owned()))
}

/// A function of one table. `read` takes its other arguments.
fn of_one_table(
    function: &'static str,
    args: Vec<FunctionArg>,
    marker: TableAlias,
    read: impl FnOnce(Arguments) -> Result<TableCall>,
) -> Result<Read> {
    let mut arguments = Arguments::new(function, args)?;
    let (tables, name) = take_table(&mut arguments, "table", "first", Some(marker))?;
    let name = name.unwrap_or_else(|| Ident::new(function));
    Ok(Read { call: read(arguments)?, name, tables })
}

/// An operator that cuts videos.
pub fn clips(
    function: &Function,
    args: Vec<FunctionArg>,
    marker: TableAlias,
    resources: &Arc<Resources>,
) -> Result<Read> {
    of_one_table(function.name, args, marker, |mut arguments| {
        let (video_key, text_key) =
            (take_media(&mut arguments, function)?, arguments.take_column("text_key")?);
        let call = Arc::new(function.call(arguments.values(function)?)?);
        let rows = OperatorUdf::bound(call.clone(), resources);
        Ok(TableCall::Clips(ClipsCall { call, rows, video_key, text_key }))
    })
}

/// An operator that writes several fields.
pub fn edit(
    function: &Function,
    args: Vec<FunctionArg>,
    marker: TableAlias,
    resources: &Arc<Resources>,
) -> Result<Read> {
    of_one_table(function.name, args, marker, |mut arguments| {
        let (mut image_key, mut declared) = (None, Vec::new());
        if let Some(Operand { key: Some(key), name, .. }) = function.definition.second {
            image_key = arguments.take_column(key)?.or(Some(name.to_owned()));
        }
        if function.definition.effect == Some(Effect::Rows) {
            let columns =
                arguments.take_constant(COLUMNS, "a struct", |it| it.as_object().cloned())?;
            declared =
                edit::declared(&columns.unwrap_or_default()).map_err(|it| function.error(it))?;
        }
        let call = Arc::new(function.call(arguments.values(function)?)?);
        let edits = OperatorUdf::bound(call.clone(), resources);
        Ok(TableCall::Edit(EditCall { call, edits, image_key, declared }))
    })
}

/// A selector, a grouper or a splitter.
pub fn arrange(
    function: &Function,
    args: Vec<FunctionArg>,
    marker: TableAlias,
    resources: &Arc<Resources>,
) -> Result<Read> {
    of_one_table(function.name, args, marker, |mut arguments| {
        let is_split = !function.definition.is_arranger;
        let key = if is_split { "text_key" } else { "field_key" };
        let column = arguments.take_column(key)?;
        let mut values = arguments.values(function)?;
        values.extend(column.clone().filter(|_| !is_split).map(|it| (key.to_owned(), it.into())));
        let call = Arc::new(function.call(values)?);
        let split = is_split.then(|| {
            (
                column.unwrap_or_else(|| "text".to_owned()),
                OperatorUdf::bound(call.clone(), resources),
            )
        });
        Ok(TableCall::Arrange(ArrangeCall { call, split }))
    })
}

pub fn tee(args: Vec<FunctionArg>, marker: TableAlias) -> Result<Read> {
    of_one_table(TEE, args, marker, |mut arguments| {
        let path = arguments.take_text("path", "tee(docs, 'copy.jsonl')")?;
        let format =
            arguments.take_constant("format", "a text", |it| it.as_str().map(str::to_owned))?;
        arguments.finish(&["format"])?;
        Ok(TableCall::Tee(Target::tee(&path, format.as_deref())?))
    })
}

pub fn recipe(
    args: Vec<FunctionArg>,
    marker: TableAlias,
    registry: &Registry,
    storage: &Storage,
) -> Result<Read> {
    let mut arguments = Arguments::new(RECIPE, args)?;
    let path = arguments.take_text("path", "recipe('recipe.yaml', docs)")?;
    let call = RecipeCall::read(&path, arguments.first_left().is_some(), registry, storage)?;
    call.recipe.lend_keys(storage);
    let (tables, name) = match call.source()? {
        Some(subquery) => (
            TableFactor::Derived { lateral: false, subquery, alias: Some(marker), sample: None },
            None,
        ),
        None => take_table(&mut arguments, "table", "second", Some(marker))?,
    };
    arguments.finish(&["table"])?;
    Ok(Read {
        call: TableCall::Recipe(call),
        name: name.unwrap_or_else(|| Ident::new(RECIPE)),
        tables,
    })
}

pub fn files(args: Vec<FunctionArg>) -> Result<Files> {
    let mut arguments = Arguments::new(FILES, args)?;
    let locations = arguments.take_first("locations").as_ref().and_then(constant).and_then(texts);
    let locations = locations
        .ok_or_else(|| arguments.error("its first argument must be a path or a list of paths"))?;
    let suffixes =
        arguments.take_constant("suffixes", "a list of texts", texts)?.unwrap_or_default();
    let is_known = |it: &String| Format::named(it).is_some();
    let format =
        arguments.take_constant("format", "a suffix such as 'csv' or 'jsonl.gz'", |it| {
            it.as_str().map(str::to_owned).filter(is_known)
        })?;
    let mut tags = Vec::new();
    let mut names = vec!["suffixes", "format"];
    for alike in Tag::ALL.chunk_by(|a, b| a.argument() == b.argument()) {
        if arguments.take_flag(names.push_mut(alike[0].argument()))? {
            tags.extend(alike);
        }
    }
    arguments.finish(&names)?;
    Ok(Files {
        locations: locations.iter().map(|it| expand_home(it)).collect(),
        suffixes,
        format,
        tags,
    })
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
