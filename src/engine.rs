//! The library's way in.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::{Result, plan_datafusion_err};
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;

use crate::cluster::Cluster;
use crate::frontend::recipe::{Document, Goal, Recipe};
use crate::frontend::{self, Options};
use crate::lock;
use crate::operators::{Operator, Registry};
use crate::report::{Event, Listener, Summary};
use crate::resources::{Resources, Rights, TempDir, available_threads};
use crate::session::{self, Session};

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
    session: Session,
    pub(crate) registry: Arc<Registry>,
    pub(crate) resources: Arc<Resources>,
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
        let (resources, registry) = (Arc::new(resources), Arc::new(Registry::new(self.operators)?));
        let remote = cluster.clone().map(|cluster| cluster as _);
        let session = Session::new(resources.clone(), registry.clone(), remote)?;
        Ok(Engine { session, registry, resources, cluster })
    }
}

/// Adds the scalar operators to a DataFusion session of your own.
///
/// They give the same answers as in an [`Engine`], but DataFusion plans them. It may run one more
/// than once a row, a row that fails is an error, and a named argument cannot be skipped: pass a
/// struct instead, as in `words_num_filter(text, {max_num: 500})`.
pub fn register_operators(session: &SessionContext) -> Result<()> {
    let resources =
        Resources::new(available_threads(), None, None, Rights::default(), Listener::default())?;
    session::register(session, &Registry::new(Vec::new())?, &Arc::new(resources))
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
        self.statement(last, Options::default()).await.map(|frame| self.session.sealed(frame))
    }

    /// The rows that the Data-Juicer recipe at `path` keeps. Its `export_path` is not written.
    pub async fn recipe(&self, path: impl AsRef<Path>) -> Result<DataFrame> {
        let document = Document::read(path.as_ref())?.with_overrides(&[], &self.registry)?;
        let recipe = Recipe::new(document, &self.registry)?;
        self.plan_recipe(&recipe, Goal::Rows).await.map(|frame| self.session.sealed(frame))
    }

    /// The DataFusion session, in which to register your own tables and functions.
    pub fn session(&self) -> &SessionContext {
        &self.session.context
    }

    /// The accounts of the last job that ran to its end.
    pub fn last_summary(&self) -> Option<Summary> {
        lock(&self.resources.last_summary).clone()
    }

    pub(crate) async fn statement(
        &self,
        statement: Statement,
        options: Options,
    ) -> Result<DataFrame> {
        self.session.statement(statement, options).await
    }

    pub(crate) async fn plan_recipe(&self, recipe: &Recipe, goal: Goal) -> Result<DataFrame> {
        self.session.recipe(recipe, goal).await
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine")
            .field("threads", &self.resources.pool.threads())
            .finish_non_exhaustive()
    }
}
