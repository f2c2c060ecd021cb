//! Takes out of a statement what DataFusion cannot plan: named arguments that may be left out,
//! tables as arguments, and paths as tables.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::ScalarUDF;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, PipeOperator,
    Query, Select, SelectItem, TableAlias, TableFactor, VisitMut, VisitorMut,
};
use dj_sql_core::{Effect, Input, Kind, did_you_mean};

use super::constants::{Arguments, name_of, normalise};
use super::copy::TEE;
use super::recipe::RECIPE;
use super::relations::{Relation, marker};
use super::table_call::{self, Read};
use super::{Frontend, lambda, select_all, table};
use crate::exec::decontaminate::DECONTAMINATE;
use crate::io::files::{FILES, Files};
use crate::io::storage;
use crate::operators::{BRIDGE, Function, Role};
use crate::plan::{JSON_TEXT, MEMBER, OperatorUdf, REQUIRE_TEXT};

pub struct Rewriter<'a> {
    frontend: &'a Frontend,
    state: &'a SessionState,
    /// One for each call, with its arguments bound, under the name that the call now has.
    pub functions: Vec<ScalarUDF>,
    pub relations: Vec<Relation>,
    /// The columns that operators read, and what they read them as.
    pub inputs: BTreeMap<String, Input>,
    pub takes_all_fields: bool,
}

fn single_name(name: &ObjectName) -> Option<&Ident> {
    match &name.0[..] {
        [part] => part.as_ident(),
        _ => None,
    }
}

/// The path, if the name is one: it is in single quotes.
fn location(name: &ObjectName) -> Option<&str> {
    single_name(name).filter(|name| name.quote_style == Some('\'')).map(|name| name.value.as_str())
}

fn alias(name: Ident) -> TableAlias {
    TableAlias { explicit: true, name, columns: Vec::new(), at: None }
}

impl<'a> Rewriter<'a> {
    pub fn new(frontend: &'a Frontend, state: &'a SessionState) -> Self {
        let (functions, relations, inputs) = Default::default();
        Self { frontend, state, functions, relations, inputs, takes_all_fields: true }
    }

    pub fn statement(&mut self, statement: &mut Statement) -> Result<()> {
        let Statement::Statement(sql) = statement else { return Ok(()) };
        if let ast::Statement::ExplainTable { describe_alias, table_name, .. } = sql.as_ref()
            && location(table_name).is_some()
        {
            **sql = ast::Statement::Explain {
                describe_alias: *describe_alias,
                statement: Box::new(ast::Statement::Query(select_all(table(
                    table_name.clone(),
                    None,
                ))?)),
                analyze: false,
                verbose: false,
                query_plan: false,
                estimate: false,
                format: None,
                options: None,
            };
        }
        sql.visit(self).break_value().map_or(Ok(()), Err)
    }

    fn operator(&self, name: &ObjectName) -> Option<&'a Function> {
        self.frontend.registry.function(&single_name(name)?.value)
    }

    /// Notes the column that `expr` is, or that it starts from as in `trim(lower(title))`.
    fn note_input(&mut self, expr: &Expr, input: Input) {
        let name = match expr {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(parts) => parts.last(),
            Expr::Nested(inner)
            | Expr::Trim { expr: inner, .. }
            | Expr::Substring { expr: inner, .. } => {
                return self.note_input(inner, input);
            }
            Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. }) => {
                let takes_json =
                    name_of(name).is_some_and(|it| [MEMBER, JSON_TEXT].contains(&&*it));
                let input = if takes_json { Input::Value } else { input };
                if let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(first))) = list.args.first()
                {
                    self.note_input(first, input);
                }
                None
            }
            _ => None,
        };
        if let Some(name) =
            name.map(normalise).filter(|it| input != Input::Value || !self.inputs.contains_key(it))
        {
            self.inputs.insert(name, input);
        }
    }

    /// Notes whether a select list passes on the fields that it does not name.
    fn note_list(&mut self, items: &[SelectItem]) -> Result<()> {
        let mut has_wildcard = false;
        for item in items {
            if let SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) = item
            {
                // DataFusion would ignore it, and give every column.
                if options.opt_ilike.is_some() {
                    return plan_err!("`* ILIKE` is not supported. Name the columns.");
                }
                has_wildcard = true;
            }
        }
        self.takes_all_fields &= has_wildcard;
        Ok(())
    }

    fn scalar_call(&mut self, call: &mut ast::Function) -> Result<()> {
        lambda::recover(call, self.state);
        let (function, FunctionArguments::List(list)) = (self.operator(&call.name), &mut call.args)
        else {
            return Ok(());
        };
        let Some(function) = function else {
            if let [FunctionArg::Unnamed(FunctionArgExpr::Expr(input))] = &list.args[..]
                && name_of(&call.name).is_some_and(|it| it == REQUIRE_TEXT)
            {
                self.note_input(input, Input::Text);
            }
            return Ok(());
        };
        let definition = &function.definition;
        if function.role == Role::Table {
            return Err(
                function.error(format!("it takes a table: SELECT * FROM {}(docs)", function.name))
            );
        }
        // DataFusion would ignore them.
        if call.filter.is_some()
            || call.over.is_some()
            || list.duplicate_treatment.is_some()
            || !list.clauses.is_empty()
        {
            return Err(function
                .error("it is no aggregate, so it takes no FILTER, OVER, DISTINCT or ORDER BY"));
        }
        let mut arguments = Arguments::new(function.name, std::mem::take(&mut list.args))?;
        let mut inputs = Vec::new();
        for operand in definition.operands() {
            let omitted = operand.is_optional.then(|| Expr::value(ast::Value::Null));
            let Some(input) = arguments.take_first(operand.name).or(omitted) else {
                let which = if inputs.is_empty() { "first" } else { "second" };
                let example = format!("{}({})", function.name, function.input_names());
                return Err(
                    function.error(format!("its {which} argument is missing, as in {example}"))
                );
            };
            self.note_input(inputs.push_mut(input), operand.kind);
        }
        let known = if definition.kind == Kind::Filter { arguments.take("known") } else { None };
        let bound = function.call(arguments.values(function)?)?;
        let udf = OperatorUdf::bound(bound.into(), &self.frontend.resources);
        call.name = Ident::with_quote('"', udf.name()).into();
        list.args =
            inputs.into_iter().chain(known).map(|arg| FunctionArg::Unnamed(arg.into())).collect();
        self.functions.push(udf);
        Ok(())
    }

    fn table_factor(&mut self, factor: &mut TableFactor) -> Result<()> {
        if let TableFactor::Table { sample: Some(_), .. }
        | TableFactor::Derived { sample: Some(_), .. } = factor
        {
            return plan_err!(
                "TABLESAMPLE is not supported. `WHERE random() < 0.1` takes a sample."
            );
        }
        if let TableFactor::Table { with_ordinality: true, .. } = factor {
            return plan_err!(
                "WITH ORDINALITY is not supported. `row_number() OVER ()` numbers rows."
            );
        }
        let TableFactor::Table { name, alias: own_alias, args, .. } = factor else {
            return Ok(());
        };
        if let Some(location) = location(name).filter(|_| args.is_none()) {
            // As in DuckDB, the table is called after the file.
            let shown = dj_sql_store::redact(location);
            let file_name = shown.trim_end_matches('/').rsplit('/').next().unwrap_or(&shown);
            let stem = file_name.split('.').find(|part| !part.is_empty()).unwrap_or("files");
            own_alias.get_or_insert_with(|| alias(Ident::with_quote('"', stem)));
            self.relations.push(Relation::Unopened(Files::at(storage::expand_home(location))));
            *name = marker(self.relations.len() - 1).into();
            return Ok(());
        }
        let Some(arguments) = args.as_ref().map(|args| args.args.clone()) else { return Ok(()) };
        let (function, place) = (self.operator(name), alias(marker(self.relations.len())));
        let Frontend { registry, resources } = self.frontend;
        let plain_name = name_of(name).unwrap_or_default();
        let Read { call, name, tables } = match function {
            Some(function) if function.edits() => {
                table_call::edit(function, arguments, place, resources)?
            }
            Some(function)
                if function.definition.kind == Kind::Deduplicator
                    && function.role == Role::Table =>
            {
                table_call::dedup(function, arguments, place, registry, resources)?
            }
            Some(function) if function.definition.effect == Some(Effect::Clips) => {
                table_call::clips(function, arguments, place, resources)?
            }
            Some(function) if function.role == Role::Table || function.splits() => {
                table_call::arrange(function, arguments, place, resources)?
            }
            Some(function) => {
                let place = if function.role == Role::Verdict { "WHERE" } else { "SELECT" };
                let (name, input) = (function.name, function.input_names());
                return Err(function
                    .error(format!("it takes a value, not a table: {place} {name}({input})")));
            }
            None if plain_name == DECONTAMINATE => table_call::decontaminate(arguments, place)?,
            None if plain_name == RECIPE => {
                table_call::recipe(arguments, place, registry, &resources.storage)?
            }
            None if plain_name == TEE => table_call::tee(arguments, place)?,
            None if plain_name == FILES => {
                self.relations.push(Relation::Unopened(table_call::files(arguments)?));
                own_alias.get_or_insert_with(|| alias(Ident::new(FILES)));
                (*name, *args) = (place.name.into(), None);
                return Ok(());
            }
            None if registry.foreign().any(|it| it.0.name == plain_name) => {
                return plan_err!(
                    "`{plain_name}` has no native version. Try {BRIDGE}(docs, op => '{plain_name}')."
                );
            }
            None => return self.check_table_function(name),
        };
        self.inputs.extend(call.inputs());
        self.relations
            .push(Relation::Call(call, Box::new(own_alias.take().unwrap_or_else(|| alias(name)))));
        *factor = tables;
        Ok(())
    }

    fn check_table_function(&self, name: &ObjectName) -> Result<()> {
        let stock = self.state.table_functions();
        let Some(name) = name_of(name).filter(|name| !stock.contains_key(name)) else {
            return Ok(());
        };
        if name.starts_with("read_") {
            return plan_err!(
                "there is no {name}(). A path in single quotes is a table: FROM 'data/*.parquet'"
            );
        }
        let ours = self.frontend.registry.functions().iter();
        let ours = ours.filter(|function| function.role == Role::Table);
        let names = ours
            .map(|function| function.name)
            .chain([DECONTAMINATE, FILES, RECIPE, TEE])
            .chain(stock.keys().map(String::as_str));
        plan_err!("unknown table function `{name}`.{}", did_you_mean(&name, names))
    }
}

fn flow(result: Result<()>) -> ControlFlow<DataFusionError> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl VisitorMut for Rewriter<'_> {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        // `FROM docs` alone, which DataFusion would plan as rows without columns.
        if select.projection.is_empty() {
            select.projection.push(SelectItem::Wildcard(Default::default()));
        }
        flow(self.note_list(&select.projection))?;
        for item in &mut select.projection {
            // The call as it was written is a shorter name than DataFusion's, which has the table's.
            if let SelectItem::UnnamedExpr(expr @ Expr::Function(_)) = item
                && matches!(expr, Expr::Function(call) if self.operator(&call.name).is_some())
            {
                *item = SelectItem::ExprWithAlias {
                    alias: Ident::with_quote('"', expr.to_string()),
                    expr: expr.clone(),
                };
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        for pipe in &query.pipe_operators {
            if let PipeOperator::Select { exprs } = pipe {
                flow(self.note_list(exprs))?;
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Self::Break> {
        flow(self.table_factor(factor))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        match expr {
            Expr::Function(call) => flow(self.scalar_call(call)),
            _ => ControlFlow::Continue(()),
        }
    }
}
