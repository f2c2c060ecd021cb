//! SQL and recipes, into one logical plan. A recipe is first written as SQL.

mod constants;
mod copy;
pub mod decontaminate;
mod dedup;
pub mod recipe;
mod relations;
mod replace;
mod rewrite;
mod saving;
mod table_call;

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;

use copy::Target;
use relations::{Relation, Relations};
use replace::Replaced;
use rewrite::{Rewriter, Wanted};

use crate::io::{FileTable, Sampling};
use crate::operators::Registry;
use crate::resources::Resources;
use crate::settings::Settings;
use crate::size;

pub fn parse(sql: &str) -> Result<VecDeque<Statement>> {
    let sql = sql.strip_prefix('\u{feff}').unwrap_or(sql);
    DFParserBuilder::new(sql).with_dialect(&GenericDialect).build()?.parse_statements()
}

#[derive(Default)]
pub struct Options {
    /// Whether a query should yield JSON lines, in which untouched fields stay as they were read.
    pub as_lines: bool,
    /// A table that the caller has already opened.
    pub opened: Option<FileTable>,
}

pub struct Frontend<'a> {
    pub registry: &'a Registry,
    pub resources: &'a Arc<Resources>,
}

impl Frontend<'_> {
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
        let sampling = Sampling { bytes, inputs };
        let relations = self.open(relations, &sampling, options.opened).await?;

        // `state` is this statement's own copy.
        for function in functions {
            state.register_udf(Arc::new(function))?;
        }
        state.register_relation_planner(Arc::new(relations))?;
        if options.as_lines && is_query && !matches!(statement, Statement::Explain(_)) {
            target = Some(Target::lines());
        }
        replaced.check(&state).await?;
        let plan = state.statement_to_plan(statement).await?;
        saving::check(&plan)?;
        match (target, &plan) {
            (None, _) | (_, LogicalPlan::Ddl(_) | LogicalPlan::Dml(_)) => Ok(plan),
            (Some(target), LogicalPlan::Explain(_) | LogicalPlan::Analyze(_)) => plan
                .map_children(|query| target.export(query, takes_all_fields).map(Transformed::yes))
                .data(),
            (Some(target), _) => target.export(plan, takes_all_fields),
        }
    }

    async fn open(
        &self,
        wanted: Vec<Wanted>,
        sampling: &Sampling,
        opened: Option<FileTable>,
    ) -> Result<Relations> {
        let (mut tables, mut relations) = (Vec::from_iter(opened), Vec::new());
        for wanted in wanted {
            relations.push(match wanted {
                Wanted::Call(call, alias) => Relation::Call(call, alias),
                Wanted::Files(location) => {
                    let table = match tables.iter().find(|table| table.location == location) {
                        Some(table) => table,
                        None => tables.push_mut(self.open_files(&location, sampling).await?),
                    };
                    Relation::Files(table.clone())
                }
            });
        }
        Ok(Relations(relations))
    }

    async fn open_files(&self, location: &str, sampling: &Sampling) -> Result<FileTable> {
        let Resources { pool, listener, .. } = &**self.resources;
        let table = FileTable::open(location, sampling, pool, listener).await?;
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
