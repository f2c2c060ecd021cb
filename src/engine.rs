//! The library's way in.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, plan_datafusion_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;

use crate::exec::job::Brief;
use crate::exec::script::Script;
use crate::frontend::recipe::{Document, Goal, Recipe};
use crate::frontend::transcript::{View, copied_query};
use crate::frontend::{self, Frontend, Macros, Options};
use crate::lock::lock;
use crate::operators::{Operator, Registry, Role};
use crate::plan::{
    LiftOperators, MEMBER, OperatorUdf, Planner, RemoveUnreadCalls, WITH_MEMBERS, file_tables,
    json_text_udf, members_udf, relocate_udf, require_text,
};
use crate::report::{Event, Listener, Summary};
use crate::resources::{Resources, Rights, available_threads};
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
        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(folder) = self.temp_dir {
            let usable =
                std::fs::create_dir_all(&folder).and_then(|()| resources.storage.temp_dir.file());
            usable.map_err(|error| resources.storage.temp_dir.error(error))?;
            runtime = runtime.with_temp_file_path(folder);
        }
        if let Some(limit) = self.memory_limit {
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
        let (session, registry) =
            (SessionContext::new_with_state(state), Registry::new(self.operators)?);
        register(&session, &registry, &resources)?;
        session.register_udf(require_text());
        session.register_udf(relocate_udf());
        let (views, macros) = Default::default();
        Ok(Engine { session, registry: Arc::new(registry), resources, views, macros })
    }
}

fn session_config() -> SessionConfig {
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
    register(session, &Registry::new(Vec::new())?, &resources)
}

impl Engine {
    /// A builder with the defaults.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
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
        self.statement(last, Options::default()).await
    }

    /// The rows that the Data-Juicer recipe at `path` keeps. Its `export_path` is not written.
    pub async fn recipe(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        let document = Document::read(path.as_ref())?.with_overrides(&[], &self.registry)?;
        self.plan_recipe(&Recipe::new(document, &self.registry)?, Goal::Rows).await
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
        let (query, view) = (copied_query(&statement), View::of(&statement));
        let plan = self.frontend().plan(state, statement, options).await?;
        let frame = self.session.execute_logical_plan(plan).await?;
        lock(&self.views).extend(view);
        self.briefed(frame, query, 0)
    }

    /// `frame` with its [`Brief`], if it writes the rows of a `query`.
    fn briefed(
        &self,
        frame: DataFrame,
        query: Option<String>,
        traced_rows: u64,
    ) -> Result<DataFrame> {
        let Some(query) = query else { return Ok(frame) };
        let ((mut state, plan), views) =
            (frame.into_parts(), View::needed(&lock(&self.views), &query));
        let script = Some(Script::new(views, query, &file_tables(&plan)?));
        state.config_mut().set_extension(Arc::new(Brief { script, traced_rows, probe: None }));
        Ok(DataFrame::new(state, plan))
    }

    pub(crate) async fn plan_recipe(&self, recipe: &Recipe, goal: Goal) -> Result<DataFrame> {
        recipe.lend_keys(&self.resources.storage.stores);
        let opened = recipe.open(&self.resources, goal).await?;
        let statement = frontend::parse_one(&recipe.sql(&opened, goal, &self.resources.listener))?;
        let mut state = self.session.state();
        let mut settings = Settings::of(state.config_options());
        settings.skip_op_error = recipe.skips_bad_rows();
        settings.resume |= recipe.resumes();
        // The tracer's rows are noted with the ledger's.
        let (query, traced_rows) =
            (copied_query(&statement), recipe.tracing().map_or(0, |it| it.rows));
        settings.ledger |= traced_rows > 0;
        state.config_mut().options_mut().extensions.insert(settings);
        let options = Options { opened, ..Options::default() };
        let plan = self.frontend().plan(state.clone(), statement, options).await?;
        self.briefed(DataFrame::new(state, plan), query, traced_rows)
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine")
            .field("threads", &self.resources.pool.threads())
            .finish_non_exhaustive()
    }
}
