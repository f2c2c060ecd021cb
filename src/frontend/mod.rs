//! SQL and recipes, into one logical plan. A recipe is first written as SQL.

mod arrange;
mod clips;
mod constants;
mod copy;
pub mod decontaminate;
mod dedup;
mod depth;
mod edit;
mod from_first;
mod hiding;
mod lambda;
mod macros;
mod outputs;
mod path;
pub mod recipe;
mod relations;
mod replace;
mod rewrite;
mod saving;
mod table_call;
pub mod transcript;

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err, plan_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::sql::parser::{CopyToSource, CopyToStatement, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{self, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Tokenizer;
use futures::FutureExt;

pub use copy::TEE;
use copy::Target;
pub use macros::Macros;
use recipe::RecipeCall;
use relations::{Relation, Relations, TableCall};
use replace::Replaced;
use rewrite::Rewriter;

use crate::io::files::Files;
use crate::io::{FileTable, Sampling};
use crate::limits::SQL_DEPTH;
use crate::operators::Registry;
use crate::resources::Resources;
use crate::settings::Settings;
use crate::size;

pub fn parse(sql: &str) -> Result<VecDeque<Statement>> {
    let sql = sql.strip_prefix('\u{feff}').unwrap_or(sql);
    depth::check(sql)?;
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let mut tokens = tokens.map_err(ParserError::from)?;
    macros::bare_bodies(&mut tokens);
    let parser = DFParserBuilder::new(from_first::mark(tokens)).with_dialect(&GenericDialect);
    let mut statements =
        parser.with_recursion_limit(SQL_DEPTH.get()).build()?.parse_statements()?;
    for statement in &mut statements {
        visit(statement, &mut from_first::Unmarking)?;
        visit(statement, &mut hiding::Hiding)?;
    }
    Ok(statements)
}

/// Takes `visitor` through all the SQL in `statement`.
fn visit(
    statement: &mut Statement,
    visitor: &mut impl VisitorMut<Break = DataFusionError>,
) -> Result<()> {
    let flow = match statement {
        Statement::Statement(sql) => sql.visit(visitor),
        Statement::Explain(explain) => return visit(&mut explain.statement, visitor),
        Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            query.visit(visitor)
        }
        _ => return Ok(()),
    };
    flow.break_value().map_or(Ok(()), Err)
}

/// A statement that dj-sql has written itself.
pub fn parse_one(sql: &str) -> Result<Statement> {
    parse(sql)?.pop_back().ok_or_else(|| internal_datafusion_err!("there is no statement"))
}

#[derive(Default)]
pub struct Options {
    /// Whether a query should yield JSON lines, in which untouched fields stay as they were read.
    pub as_lines: bool,
    /// Tables that the caller has already opened.
    pub opened: Vec<FileTable>,
    /// How much JSONL to read for its columns, whatever the statement.
    pub schema_sample: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Frontend {
    pub registry: Arc<Registry>,
    pub resources: Arc<Resources>,
}

impl Frontend {
    pub async fn plan(
        &self,
        mut state: SessionState,
        mut statement: Statement,
        options: Options,
    ) -> Result<LogicalPlan> {
        let inner = match &mut statement {
            Statement::Explain(explain) => explain.statement.as_mut(),
            other => other,
        };
        // What is written or stored must have every column, so only a look at the data is sampled.
        let is_query = is(inner, |sql| matches!(sql, ast::Statement::Query(_)));
        let may_sample =
            is_query || is(inner, |sql| matches!(sql, ast::Statement::ExplainTable { .. }));
        let mut target = copy::take_target(inner)?;

        let mut rewriter = Rewriter::new(self, &state);
        rewriter.statement(inner)?;
        let replaced = Replaced::find(inner);
        let Rewriter { functions, relations, inputs, takes_all_fields, .. } = rewriter;
        let bytes = Some(Settings::of(state.config_options()).schema_sample)
            .filter(|bytes| may_sample && *bytes > 0);
        let sampling =
            Sampling { bytes: options.schema_sample.or(bytes), inputs, watched: Vec::new() };
        let relations = self.open(relations, &sampling, options.opened).await?;

        // `state` is this statement's own copy.
        self.equip(&mut state, functions, relations, takes_all_fields)?;
        if options.as_lines && is_query && !matches!(statement, Statement::Explain(_)) {
            target = Some(Target::lines());
        }
        replaced.check(&state).await?;
        let plan = state.statement_to_plan(statement).await?;
        saving::check(&plan)?;
        let plan = match (target, &plan) {
            (None, _) | (_, LogicalPlan::Ddl(_) | LogicalPlan::Dml(_)) => plan,
            (Some(target), LogicalPlan::Explain(_) | LogicalPlan::Analyze(_)) => plan
                .map_children(|query| target.export(query, takes_all_fields).map(Transformed::yes))
                .data()?,
            (Some(target), _) => target.export(plan, takes_all_fields)?,
        };
        outputs::check(&plan, &self.resources.storage).map(|()| plan)
    }

    /// Lets `state` plan a statement that has been rewritten.
    fn equip(
        &self,
        state: &mut SessionState,
        functions: Vec<ScalarUDF>,
        relations: Vec<Relation>,
        takes_all_fields: bool,
    ) -> Result<()> {
        let has_recipe =
            relations.iter().any(|it| matches!(it, Relation::Call(TableCall::Recipe(_), _)));
        let context = has_recipe.then(|| (self.clone(), state.clone()));
        for function in functions {
            state.register_udf(Arc::new(function))?;
        }
        state.register_relation_planner(Arc::new(Relations {
            relations,
            takes_all_fields,
            context,
        }))
    }

    /// The rows of `input` that `recipe` keeps. Its SQL depends on the columns, so it is written
    /// and planned only now, in the middle of the statement that calls it.
    fn plan_recipe(
        &self,
        mut state: SessionState,
        call: &RecipeCall,
        input: LogicalPlan,
    ) -> Result<LogicalPlan> {
        let sql = call.sql(
            input.schema().as_arrow(),
            &relations::marker(0).value,
            &self.resources.listener,
        )?;
        let mut statement = parse_one(&sql)?;
        let mut rewriter = Rewriter::new(self, &state);
        rewriter.relations.push(Relation::Planned(input));
        rewriter.statement(&mut statement)?;
        let Rewriter { functions, relations, .. } = rewriter;
        self.equip(&mut state, functions, relations, false)?;
        // It names no table of the catalogue, so there is nothing to wait for.
        let plan = state.statement_to_plan(statement).now_or_never();
        plan.unwrap_or_else(|| plan_err!("recipe() cannot wait for this session's catalogue"))
    }

    async fn open(
        &self,
        mut relations: Vec<Relation>,
        sampling: &Sampling,
        mut tables: Vec<FileTable>,
    ) -> Result<Vec<Relation>> {
        for relation in &mut relations {
            let Relation::Unopened(files) = relation else { continue };
            let table = match tables.iter().find(|table| table.location == files.to_string()) {
                Some(table) => table,
                None => tables.push_mut(self.open_files(files, sampling).await?),
            };
            *relation = Relation::Files(table.clone());
        }
        Ok(relations)
    }

    async fn open_files(&self, location: &Files, sampling: &Sampling) -> Result<FileTable> {
        let listener = &self.resources.listener;
        let table = FileTable::open(location, sampling, &self.resources, listener).await?;
        if let Some(bytes) = sampling.bytes.filter(|_| table.is_sampled()) {
            listener.notice(&format!(
                "the columns of {location} are those of its first {}. \
                 `SET dj.schema_sample = 0` reads all of it to find them.",
                size::display(bytes)
            ));
        }
        Ok(table)
    }
}

fn is(statement: &Statement, test: impl Fn(&ast::Statement) -> bool) -> bool {
    matches!(statement, Statement::Statement(sql) if test(sql))
}

/// `SELECT * FROM relation`.
fn select_all(relation: ast::TableFactor) -> Result<Box<ast::Query>> {
    let parser = datafusion::sql::sqlparser::parser::Parser::new(&GenericDialect);
    let mut query = parser.try_with_sql("SELECT * FROM t")?.parse_query()?;
    if let ast::SetExpr::Select(select) = query.body.as_mut() {
        select.from[0].relation = relation;
    }
    Ok(query)
}

/// `name` or `name(args)` in a `FROM`.
fn table(name: ast::ObjectName, args: Option<Vec<ast::FunctionArg>>) -> ast::TableFactor {
    ast::TableFactor::Table {
        name,
        alias: None,
        args: args.map(|args| ast::TableFunctionArgs { args, settings: None }),
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    }
}
