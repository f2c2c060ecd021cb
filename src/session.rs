//! Plans one statement after another, and remembers what each has defined.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{DdlStatement, Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;

use crate::exec::dispatch::Dispatch;
use crate::exec::job::Brief;
use crate::exec::script::Script;
use crate::frontend::recipe::{Goal, Recipe};
use crate::frontend::transcript::{self, View, copied_query};
use crate::frontend::{self, Frontend, Macros, Options};
use crate::operators::{Registry, Role};
use crate::plan::{
    LiftOperators, MEMBER, Node, OperatorUdf, Planner, RemoveUnreadCalls, Sealed, WITH_MEMBERS,
    all_nodes, file_tables, json_text_udf, members_udf, relocate_udf, require_text,
};
use crate::resources::Resources;
use crate::settings::Settings;
use crate::{lock, quoting};

/// A clone shares all of it.
#[derive(Clone)]
pub struct Session {
    pub context: SessionContext,
    registry: Arc<Registry>,
    pub resources: Arc<Resources>,
    /// All that have been created, for the run folders of jobs that read them.
    views: Arc<Mutex<Vec<View>>>,
    macros: Arc<Mutex<Macros>>,
    remote: Option<Arc<dyn Remote>>,
}

/// Where statements run, if not in this process.
#[async_trait]
pub trait Remote: Send + Sync {
    /// Fails unless it answers, or once has.
    async fn check(self: Arc<Self>) -> Result<()>;

    /// What makes the planner hand a statement to it.
    fn dispatch(self: Arc<Self>, outgoing: &Outgoing<'_>) -> Result<Dispatch>;
}

/// A statement that is to run elsewhere.
pub struct Outgoing<'a> {
    /// With its secrets.
    pub sql: &'a str,
    /// Those that it may read.
    pub views: &'a [View],
    pub plan: &'a LogicalPlan,
    pub state: &'a SessionState,
    pub resources: &'a Resources,
    /// See [`Options::as_lines`].
    pub as_lines: bool,
    pub traced_rows: u64,
}

/// A statement, written out before planning takes it apart.
struct Texts {
    /// What a `COPY` writes, for its run folder, and how it writes that.
    query: Option<String>,
    clauses: Vec<String>,
    /// All of it, if it is to run elsewhere.
    whole: Option<String>,
    as_lines: bool,
}

pub fn config() -> SessionConfig {
    let mut config = SessionConfig::new()
        // DataFusion's partitions finish in any order, which would decide what a deduplicator
        // above a join keeps. The engine's own stages use all threads within one partition.
        .with_target_partitions(1)
        .with_information_schema(true)
        .with_option_extension(Settings::default())
        // Stock operators cut batches by rows, and a row here is a document.
        .with_batch_size(1024);
    let options = config.options_mut();
    // Each of these would change the order of rows, the first three if a user asks for partitions.
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.repartition_file_scans = false;
    options.execution.enable_file_stream_work_stealing = false;
    options.sql_parser.enable_subquery_sort_elimination = false;
    // So that an error about a column says where it is.
    options.sql_parser.collect_spans = true;
    // It moves expressions into plan nodes that it does not know.
    options.optimizer.enable_leaf_expression_pushdown = false;
    config
}

/// Adds the scalar operators.
pub fn register(
    context: &SessionContext,
    registry: &Registry,
    resources: &Arc<Resources>,
) -> Result<()> {
    context.register_udf(json_text_udf());
    [MEMBER, WITH_MEMBERS].into_iter().for_each(|name| context.register_udf(members_udf(name)));
    for function in registry.functions() {
        if function.role != Role::Table {
            context.register_udf(OperatorUdf::unbound(function, resources)?);
        }
    }
    Ok(())
}

impl Session {
    pub fn new(
        resources: Arc<Resources>,
        registry: Arc<Registry>,
        remote: Option<Arc<dyn Remote>>,
    ) -> Result<Self> {
        let mut runtime = RuntimeEnvBuilder::new();
        // DataFusion makes a folder of its own at once in one that it is given.
        if resources.storage.temp_dir.0 != std::env::temp_dir() {
            runtime = runtime.with_temp_file_path(&resources.storage.temp_dir.0);
        }
        if let Some(limit) = resources.memory_limit {
            // The other half is for the queues and for deduplication.
            runtime = runtime.with_memory_pool(Arc::new(FairSpillPool::new(limit / 2)));
        }
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config())
            .with_runtime_env(runtime.build_arc()?)
            .with_analyzer_rule(Arc::new(LiftOperators))
            .with_optimizer_rule(Arc::new(RemoveUnreadCalls))
            .with_query_planner(Arc::new(Planner(resources.clone())))
            .build();
        let context = SessionContext::new_with_state(state);
        register(&context, &registry, &resources)?;
        context.register_udf(require_text());
        context.register_udf(relocate_udf());
        let (views, macros) = Default::default();
        Ok(Self { context, registry, resources, views, macros, remote })
    }

    fn frontend(&self) -> Frontend {
        Frontend { registry: self.registry.clone(), resources: self.resources.clone() }
    }

    /// Runs a definition, and plans anything else.
    pub async fn statement(&self, mut statement: Statement, options: Options) -> Result<DataFrame> {
        let state = self.context.state();
        if lock(&self.macros).define(&statement, &state, &self.registry)? {
            return Ok(DataFrame::new(state, LogicalPlanBuilder::empty(false).build()?));
        }
        lock(&self.macros).expand(&mut statement)?;
        let (mut view, texts) = (View::of(&statement), self.texts(&statement, &options).await?);
        let mut plan = self.frontend().plan(state.clone(), statement, options).await?;
        if let Some(view) = &mut view {
            view.tables = file_tables(&plan, true)?;
        } else if let LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) = &mut plan {
            let query = DataFrame::new(state, LogicalPlan::clone(&table.input));
            table.input = Arc::new(self.sealed(self.briefed(query, &texts, 0)?).into_parts().1);
            return self.context.execute_logical_plan(plan).await;
        }
        let frame = self.context.execute_logical_plan(plan).await?;
        lock(&self.views).extend(view);
        self.briefed(frame, &texts, 0)
    }

    pub async fn recipe(&self, recipe: &Recipe, goal: Goal) -> Result<DataFrame> {
        recipe.lend_keys(&self.resources.storage);
        match &self.remote {
            Some(remote) => remote.clone().check().await?,
            None if recipe.asks_for_a_cluster() => self.resources.listener.notice(
                "the recipe's `executor_type` asks for Ray, and it runs on this machine. \
                 --cluster df://HOST:PORT runs it on a cluster.",
            ),
            None => {}
        }
        let opened = recipe.open(&self.resources, goal).await?;
        let statement = frontend::parse_one(&recipe.sql(&opened, goal, &self.resources.listener))?;
        let mut state = self.context.state();
        let mut settings = Settings::of(state.config_options());
        settings.skip_op_error = recipe.skips_bad_rows();
        settings.resume |= recipe.resumes();
        // The tracer's rows are noted with the ledger's.
        let traced_rows = recipe.tracing().map_or(0, |it| it.rows);
        settings.ledger |= traced_rows > 0;
        state.config_mut().options_mut().extensions.insert(settings);
        let options = Options { opened, ..Options::default() };
        let texts = self.texts(&statement, &options).await?;
        let plan = self.frontend().plan(state.clone(), statement, options).await?;
        self.briefed(DataFrame::new(state, plan), &texts, traced_rows)
    }

    async fn texts(&self, statement: &Statement, options: &Options) -> Result<Texts> {
        let mut whole = None;
        if let Some(remote) = &self.remote {
            remote.clone().check().await?;
            whole = transcript::whole(statement);
        }
        let mut clauses = Vec::new();
        if let Statement::CopyTo(copy) = statement {
            clauses.extend(copy.stored_as.iter().chain(&copy.partitioned_by).cloned());
            clauses.extend(copy.options.iter().map(|(key, value)| format!("{key} {value}")));
        }
        Ok(Texts { query: copied_query(statement), clauses, whole, as_lines: options.as_lines })
    }

    /// `frame` with its [`Brief`] if it writes an output, and its [`Dispatch`] if it runs elsewhere.
    fn briefed(&self, frame: DataFrame, texts: &Texts, traced_rows: u64) -> Result<DataFrame> {
        let (mut state, plan) = frame.into_parts();
        let views = |query: &str| View::needed(&lock(&self.views), query);
        if let Some(query) = texts.query.clone() {
            let views = views(&query).into_iter().map(|view| view.sql).collect();
            let script = Script::new(views, query, &file_tables(&plan, false)?);
            let wording = (!reads_the_clock(&plan)?).then(|| self.wording(&script, &texts.clauses));
            let brief = Brief { script: Some(script), wording, traced_rows, probe: None };
            state.config_mut().set_extension(Arc::new(brief));
        }
        match (self.remote.clone().filter(|_| uses_files(&plan)), &texts.whole) {
            (Some(remote), Some(sql)) => {
                let dispatch = remote.dispatch(&Outgoing {
                    sql,
                    views: &views(sql),
                    plan: &plan,
                    state: &state,
                    resources: &self.resources,
                    as_lines: texts.as_lines,
                    traced_rows,
                })?;
                state.config_mut().set_extension(Arc::new(dispatch));
            }
            (Some(_), None) => self.resources.listener.notice(
                "this is planned for this machine: a cluster runs a query, COPY and CREATE TABLE AS",
            ),
            (None, _) => {}
        }
        Ok(DataFrame::new(state, plan))
    }

    /// See [`Brief::wording`].
    fn wording(&self, script: &Script, clauses: &[String]) -> String {
        let sql =
            [&script.views[..], std::slice::from_ref(&script.query), clauses].concat().join("\n");
        let recipes = lock(&self.resources.storage.recipes);
        let named = recipes.iter().filter(|(path, _)| sql.contains(&quoting::string(path)));
        let mut hashes = Vec::from_iter(named.map(|(_, hash)| format!("\n{hash}")));
        hashes.sort();
        sql + &hashes.concat()
    }

    /// `frame`, for a caller who may build on it.
    pub fn sealed(&self, frame: DataFrame) -> DataFrame {
        let (state, plan) = frame.into_parts();
        match state.config().get_extension::<Dispatch>() {
            Some(_) => {
                DataFrame::new(self.context.state(), Sealed::plan(DataFrame::new(state, plan)))
            }
            None => DataFrame::new(state, plan),
        }
    }
}

/// Whether `plan` reads or writes any.
fn uses_files(plan: &LogicalPlan) -> bool {
    Node::writes_a_file(plan) || file_tables(plan, true).is_ok_and(|tables| !tables.is_empty())
}

fn reads_the_clock(plan: &LogicalPlan) -> Result<bool> {
    let is_clock = |expr: &Expr| {
        let names = ["now", "current_date", "current_time"];
        Ok(matches!(expr, Expr::ScalarFunction(call) if names.contains(&call.name())))
    };
    let mut expressions = all_nodes(plan)?.into_iter().flat_map(|(node, _)| node.expressions());
    expressions.try_fold(false, |found, expr| Ok(found || expr.exists(is_clock)?))
}
