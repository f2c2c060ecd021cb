//! The library's way in.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, plan_datafusion_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;

use crate::cluster::{Cluster, Order};
use crate::exec::dispatch::Dispatch;
use crate::exec::job::Brief;
use crate::exec::script::Script;
use crate::frontend::recipe::{Document, Goal, Recipe};
use crate::frontend::transcript::{self, View, copied_query};
use crate::frontend::{self, Frontend, Macros, Options};
use crate::lock;
use crate::operators::{Operator, Registry, Role};
use crate::plan::{
    LiftOperators, MEMBER, Node, OperatorUdf, Planner, RemoveUnreadCalls, Sealed, WITH_MEMBERS,
    file_tables, json_text_udf, members_udf, relocate_udf, require_text,
};
use crate::report::{Event, Listener, Summary};
use crate::resources::{Resources, Rights, TempDir, available_threads};
use crate::settings::Settings;

/// Runs SQL and recipes. A clone shares its tables, threads and loaded models.
///
/// ```
/// # #[tokio::main] async fn main() -> dj_sql::datafusion::error::Result<()> {
/// let engine = dj_sql::Engine::builder().threads(2).build()?;
/// let rows = engine.sql("SELECT * FROM 'data/docs.jsonl' WHERE words_num_filter(text, min_num => 20)").await?;
/// assert!(rows.count().await? > 0);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Engine {
    session: SessionContext,
    pub(crate) registry: Arc<Registry>,
    pub(crate) resources: Arc<Resources>,
    /// All that have been created, for the run folders of jobs that read them.
    views: Arc<Mutex<Vec<View>>>,
    macros: Arc<Mutex<Macros>>,
    pub(crate) cluster: Option<Arc<Cluster>>,
}

/// Sets up an [`Engine`].
#[derive(Debug, Default)]
#[must_use]
pub struct EngineBuilder {
    threads: Option<NonZeroUsize>,
    memory_limit: Option<usize>,
    temp_dir: Option<PathBuf>,
    media_root: Option<PathBuf>,
    runs_python: bool,
    cluster: Option<String>,
    listener: Listener,
    operators: Vec<Operator>,
}

impl EngineBuilder {
    /// How many threads read, compute and write. 0, the default, is one for each available core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: NonZeroUsize::new(threads), ..self }
    }

    /// The bytes that queues, deduplication, sorts, joins and aggregates share. What does not fit
    /// spills to temporary files where it can.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// The folder for those temporary files. The default is the system's.
    pub fn temp_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { temp_dir: Some(folder.into()), ..self }
    }

    /// Lets the images, videos and sounds in rows be only bytes, or files in `folder`. Any other
    /// path, link or URL rejects its row, whatever `dj.fetch_urls` says.
    pub fn confine_media(self, folder: impl Into<PathBuf>) -> Self {
        Self { media_root: Some(folder.into()), ..self }
    }

    /// Lets SQL and recipes run Python: their own, Data-Juicer's operators that have no native
    /// version, and servers of language models that dj-sql starts. That code can do all that this process can.
    pub fn allow_python(self) -> Self {
        Self { runs_python: true, ..self }
    }

    /// Runs the statements and recipes that read or write files on the cluster whose scheduler is at
    /// `url`, which is `df://HOST:PORT`. What you do to their frames afterwards runs in this process.
    pub fn cluster(self, url: impl Into<String>) -> Self {
        Self { cluster: Some(url.into()), ..self }
    }

    /// Calls `listener` with notices, download progress, rejected rows and summaries, from any
    /// thread. The library itself prints nothing.
    pub fn on_event(self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Listener(Arc::new(listener)), ..self }
    }

    /// Adds an operator of your own.
    pub fn operator(mut self, operator: Operator) -> Self {
        self.operators.push(operator);
        self
    }

    /// The engine. Fails if an operator's name is taken, or a folder cannot be used.
    pub fn build(self) -> Result<Engine> {
        let threads = self.threads.map_or_else(available_threads, usize::from);
        let root = self.media_root.map(|folder| {
            let failed =
                |why| plan_datafusion_err!("cannot confine media to {}: {why}", folder.display());
            folder.canonicalize().map_err(failed)
        });
        let rights = Rights { media_root: root.transpose()?, runs_python: self.runs_python };
        let resources = Resources::new(
            threads,
            self.memory_limit,
            self.temp_dir.clone(),
            rights,
            self.listener,
        )?;
        let TempDir(folder) = &resources.storage.temp_dir;
        if self.temp_dir.is_some() {
            let usable =
                std::fs::create_dir_all(folder).and_then(|()| resources.storage.temp_dir.file());
            usable.map_err(|error| resources.storage.temp_dir.error(error))?;
        }
        let cluster = self.cluster.map(|url| Cluster::at(&url)).transpose()?;
        if let Some(cluster) = &cluster {
            _ = resources.scout.set(cluster.clone());
        }
        let registry = Arc::new(Registry::new(self.operators)?);
        Ok(Engine { cluster, ..Engine::over(Arc::new(resources), registry)? })
    }
}

pub fn session_config() -> SessionConfig {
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

fn register(
    session: &SessionContext,
    registry: &Registry,
    resources: &Arc<Resources>,
) -> Result<()> {
    session.register_udf(json_text_udf());
    [MEMBER, WITH_MEMBERS].into_iter().for_each(|name| session.register_udf(members_udf(name)));
    for function in registry.functions() {
        if function.role != Role::Table {
            session.register_udf(OperatorUdf::unbound(function, resources)?);
        }
    }
    Ok(())
}

/// Adds the scalar operators to a DataFusion session of your own.
///
/// They give the same answers as in an [`Engine`], but DataFusion plans them. It may run one more
/// than once a row, a row that fails is an error, and a named argument cannot be skipped: pass a
/// struct instead, as in `words_num_filter(text, {max_num: 500})`.
pub fn register_operators(session: &SessionContext) -> Result<()> {
    let resources =
        Resources::new(available_threads(), None, None, Rights::default(), Listener::default())?;
    register(session, &Registry::new(Vec::new())?, &Arc::new(resources))
}

impl Engine {
    /// A builder with the defaults.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    pub(crate) fn over(resources: Arc<Resources>, registry: Arc<Registry>) -> Result<Self> {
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
            .with_config(session_config())
            .with_runtime_env(runtime.build_arc()?)
            .with_analyzer_rule(Arc::new(LiftOperators))
            .with_optimizer_rule(Arc::new(RemoveUnreadCalls))
            .with_query_planner(Arc::new(Planner(resources.clone())))
            .build();
        let session = SessionContext::new_with_state(state);
        register(&session, &registry, &resources)?;
        session.register_udf(require_text());
        session.register_udf(relocate_udf());
        let (views, macros) = Default::default();
        Ok(Self { session, registry, resources, views, macros, cluster: None })
    }

    /// Runs all statements in `sql` but the last, and plans that one.
    ///
    /// As in DataFusion, a query or a `COPY` runs when its frame is collected or streamed.
    pub async fn sql(&self, sql: &str) -> Result<DataFrame> {
        let mut statements = frontend::parse(sql)?;
        let last =
            statements.pop_back().ok_or_else(|| plan_datafusion_err!("there is no statement"))?;
        for statement in statements {
            self.statement(statement, Options::default()).await?.collect().await?;
        }
        self.statement(last, Options::default()).await.map(|frame| self.sealed(frame))
    }

    /// The rows that the Data-Juicer recipe at `path` keeps. Its `export_path` is not written.
    pub async fn recipe(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        let document = Document::read(path.as_ref())?.with_overrides(&[], &self.registry)?;
        let recipe = Recipe::new(document, &self.registry)?;
        self.plan_recipe(&recipe, Goal::Rows).await.map(|frame| self.sealed(frame))
    }

    /// The DataFusion session, in which to register your own tables and functions.
    pub fn session(&self) -> &SessionContext {
        &self.session
    }

    /// The accounts of the last job that ran to its end.
    pub fn last_summary(&self) -> Option<Summary> {
        lock(&self.resources.last_summary).clone()
    }

    fn frontend(&self) -> Frontend {
        Frontend { registry: self.registry.clone(), resources: self.resources.clone() }
    }

    pub(crate) async fn statement(
        &self,
        mut statement: Statement,
        options: Options,
    ) -> Result<DataFrame> {
        let state = self.session.state();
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
            return self.session.execute_logical_plan(plan).await;
        }
        let frame = self.session.execute_logical_plan(plan).await?;
        lock(&self.views).extend(view);
        self.briefed(frame, &texts, 0)
    }

    async fn texts(&self, statement: &Statement, options: &Options) -> Result<Texts> {
        let (query, as_lines) = (copied_query(statement), options.as_lines);
        let Some(cluster) = &self.cluster else {
            return Ok(Texts { query, whole: None, as_lines });
        };
        cluster.check().await?;
        Ok(Texts { query, whole: transcript::whole(statement), as_lines })
    }

    /// `frame` with its [`Brief`] if it writes an output, and its [`Dispatch`] if it is for a cluster.
    fn briefed(&self, frame: DataFrame, texts: &Texts, traced_rows: u64) -> Result<DataFrame> {
        let (mut state, plan) = frame.into_parts();
        let views = |query: &str| View::needed(&lock(&self.views), query);
        if let Some(query) = texts.query.clone() {
            let views = views(&query).into_iter().map(|view| view.sql).collect();
            let script = Some(Script::new(views, query, &file_tables(&plan, false)?));
            state.config_mut().set_extension(Arc::new(Brief { script, traced_rows, probe: None }));
        }
        if let Some(cluster) = self.cluster.as_ref().filter(|_| uses_files(&plan)) {
            match &texts.whole {
                Some(sql) => {
                    let order = Order::new(sql, &views(sql), &plan, &state, &self.resources.storage)?;
                    let order = Order { as_lines: texts.as_lines, traced_rows, ..order };
                    let dispatch = cluster.dispatch(order, &plan, &state)?;
                    state.config_mut().set_extension(Arc::new(dispatch));
                }
                None => self.resources.listener.notice(
                    "this is planned for this machine: a cluster runs a query, COPY and CREATE TABLE AS",
                ),
            }
        }
        Ok(DataFrame::new(state, plan))
    }

    /// `frame`, for a caller who may build on it.
    fn sealed(&self, frame: DataFrame) -> DataFrame {
        let (state, plan) = frame.into_parts();
        match state.config().get_extension::<Dispatch>() {
            Some(_) => {
                DataFrame::new(self.session.state(), Sealed::plan(DataFrame::new(state, plan)))
            }
            None => DataFrame::new(state, plan),
        }
    }

    pub(crate) async fn plan_recipe(&self, recipe: &Recipe, goal: Goal) -> Result<DataFrame> {
        recipe.lend_keys(&self.resources.storage);
        match &self.cluster {
            Some(cluster) => cluster.check().await?,
            None if recipe.asks_for_a_cluster() => self.resources.listener.notice(
                "the recipe's `executor_type` asks for Ray, and it runs on this machine. \
                 --cluster df://HOST:PORT runs it on a cluster.",
            ),
            None => {}
        }
        let opened = recipe.open(&self.resources, goal).await?;
        let statement = frontend::parse_one(&recipe.sql(&opened, goal, &self.resources.listener))?;
        let mut state = self.session.state();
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
}

/// A statement, written out before planning takes it apart.
struct Texts {
    /// What a `COPY` writes, for its run folder.
    query: Option<String>,
    /// All of it, if a cluster is to run it.
    whole: Option<String>,
    as_lines: bool,
}

/// Whether `plan` reads or writes any.
fn uses_files(plan: &LogicalPlan) -> bool {
    Node::writes_a_file(plan) || file_tables(plan, true).is_ok_and(|tables| !tables.is_empty())
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine")
            .field("threads", &self.resources.pool.threads())
            .finish_non_exhaustive()
    }
}
