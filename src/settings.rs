//! The `dj.*` options of `SET`.

use std::any::Any;
use std::path::PathBuf;
use std::time::Duration;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_core::{LlmRules, Values, did_you_mean};
use dj_sql_store::redact;
use serde_json::Value;

use crate::io::storage::expand_home;
use crate::operators::Tuning;
use crate::size;

const SKIP_OP_ERROR: &str = "skip_op_error";
const SCHEMA_SAMPLE: &str = "schema_sample";
const RESUME: &str = "resume";
const LEDGER: &str = "ledger";
const FETCH_URLS: &str = "fetch_urls";
const MAX_REJECTED: &str = "max_rejected";
const WORKER_TIMEOUT: &str = "worker_timeout";
const LLM_CACHE: &str = "llm_cache";
const LLM_CONCURRENCY: &str = "llm_concurrency";
const LLM_MAX_REQUESTS: &str = "llm_max_requests";
const LLM_MAX_TOTAL_TOKENS: &str = "llm_max_total_tokens";
const CLUSTER_DIR: &str = "cluster_dir";
const TASK_SIZE: &str = "task_size";
/// Each row that waits has a thread.
const MOST_CONCURRENCY: u64 = 8192;
const OFF: &str = "off";
/// The value of a default that leaves the choice to the engine.
const AUTO: &str = "auto";

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// Whether a bad row is set aside. If not, it fails the job.
    pub skip_op_error: bool,
    /// The share of rows, from 0 to 1, that a job may reject and still succeed.
    pub max_rejected: f64,
    /// Whether a job that writes an output keeps a checkpoint, and goes on from one.
    pub resume: bool,
    /// Whether such a job lists the rows that it drops.
    pub ledger: bool,
    /// Whether media is fetched from any address that a row names.
    pub fetch_urls: bool,
    /// How much JSONL a query that writes no file reads to find the columns. 0 is all of it.
    pub schema_sample: u64,
    /// How long a model worker may show no progress before it is taken to be hung.
    pub worker_timeout: Duration,
    pub llm: LlmRules,
    /// Where a cluster keeps a job's files, if not beside its output.
    pub cluster_dir: Option<PathBuf>,
    /// The bytes of input in each of a cluster's tasks, if the user has chosen them.
    pub task_size: Option<u64>,
    /// The defaults of CUDA-tagged operators' [`Tuning`]. They have been checked.
    tuning: Values,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            skip_op_error: true,
            max_rejected: 1.0,
            resume: false,
            ledger: true,
            fetch_urls: false,
            schema_sample: 256 << 20,
            worker_timeout: Duration::from_secs(300),
            llm: LlmRules {
                cache: usual_cache(),
                concurrency: 512,
                max_requests: None,
                max_tokens: None,
            },
            cluster_dir: None,
            task_size: None,
            tuning: Values::new(),
        }
    }
}

impl Settings {
    pub fn of(options: &ConfigOptions) -> Self {
        options.extensions.get::<Self>().cloned().unwrap_or_default()
    }

    pub fn with_ledger(self) -> Self {
        Self { ledger: true, ..self }
    }

    pub fn tuning(&self) -> Tuning {
        Tuning::split(&self.tuning, |_| false).unwrap_or_default().0
    }
}

fn usual_cache() -> Option<PathBuf> {
    let folder = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let caches = || folder("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    folder("DJ_SQL_LLM_CACHE")
        .or_else(|| {
            Some(folder("DJ_SQL_HOME").or_else(|| Some(caches()?.join("dj-sql")))?.join("llm"))
        })
        .filter(|it| it.as_os_str() != OFF)
}

/// The number in `0.05` or `5%`.
pub fn share(text: &str) -> Result<f64, String> {
    if text.trim() == "1" {
        return Err("`1` could mean one row, 1% or all rows. Write 0, 1% or 100%.".to_owned());
    }
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |it| (it, 100.0));
    let share = number.trim().parse().ok().map(|number: f64| number / whole);
    share
        .filter(|it| (0.0..=1.0).contains(it))
        .ok_or_else(|| format!("expected a share such as 0.01 or 1%, found `{text}`"))
}

impl ConfigExtension for Settings {
    const PREFIX: &'static str = "dj";
}

// Not `extensions_options!`, whose entries lack the prefix, so that `SHOW` cannot find them.
impl ExtensionOptions for Settings {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let invalid = |error| plan_datafusion_err!("dj.{key}: {error}");
        let flag = || {
            value
                .to_lowercase()
                .parse()
                .map_err(|_| invalid(format!("expected true or false, found `{value}`")))
        };
        let is_off = value.eq_ignore_ascii_case(OFF);
        let cap = || match is_off {
            true => Ok(None),
            false => value.parse().map(Some).map_err(|_| {
                invalid(format!("expected a whole number or '{OFF}', found `{value}`"))
            }),
        };
        let chosen = Some(value).filter(|it| !it.eq_ignore_ascii_case(AUTO));
        match key {
            CLUSTER_DIR => self.cluster_dir = chosen.map(|it| expand_home(it).into()),
            TASK_SIZE => {
                let size = chosen.map(|it| size::parse(it, 1)).transpose().map_err(invalid)?;
                self.task_size = size.filter(|bytes| *bytes > 0);
            }
            LLM_CACHE => self.llm.cache = (!is_off).then(|| expand_home(value).into()),
            LLM_MAX_REQUESTS => self.llm.max_requests = cap()?,
            LLM_MAX_TOTAL_TOKENS => self.llm.max_tokens = cap()?,
            LLM_CONCURRENCY => {
                let count = value.parse().ok().filter(|it| (1..=MOST_CONCURRENCY).contains(it));
                let wrong = format!("expected 1 to {MOST_CONCURRENCY}, found `{value}`");
                self.llm.concurrency = count.ok_or_else(|| invalid(wrong))? as usize;
            }
            SKIP_OP_ERROR => self.skip_op_error = flag()?,
            RESUME => self.resume = flag()?,
            LEDGER => self.ledger = flag()?,
            FETCH_URLS => self.fetch_urls = flag()?,
            MAX_REJECTED => self.max_rejected = share(value).map_err(invalid)?,
            SCHEMA_SAMPLE => self.schema_sample = size::parse(value, 1).map_err(invalid)?,
            WORKER_TIMEOUT => {
                let seconds = value.parse().ok().filter(|seconds| *seconds > 0.0);
                let timeout = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
                self.worker_timeout = timeout
                    .ok_or_else(|| invalid(format!("expected seconds above 0, found `{value}`")))?;
            }
            _ => match Tuning::of_devices(key) {
                Some(name) if value.eq_ignore_ascii_case(AUTO) => _ = self.tuning.remove(name),
                Some(name) => {
                    let value = value.parse().map_or_else(|_| value.into(), Value::Number);
                    Tuning::default().set(name, &value).map_err(invalid)?;
                    self.tuning.insert(name.to_owned(), value);
                }
                None => {
                    let names: Vec<String> = self.entries().into_iter().map(|it| it.key).collect();
                    let advice = did_you_mean(&format!("dj.{key}"), names.iter().map(|it| &**it));
                    let names = names.join(", ");
                    return plan_err!("unknown setting `dj.{key}`.{advice} There are {names}.");
                }
            },
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |key, value: String, description| ConfigEntry {
            key: format!("dj.{key}"),
            value: Some(value),
            description,
        };
        let tuning = Tuning::OF_DEVICES.map(|(name, _, meaning)| {
            let value = self.tuning.get(name).map_or(AUTO.to_owned(), Value::to_string);
            entry(name, value.trim_matches('"').to_owned(), meaning)
        });
        let timeout = self.worker_timeout.as_secs_f64().to_string();
        let own = [
            entry(SKIP_OP_ERROR, self.skip_op_error.to_string(), "Set a bad row aside, or fail."),
            entry(
                MAX_REJECTED,
                format!("{:?}", self.max_rejected),
                "The share of rejected rows that fails a job.",
            ),
            entry(RESUME, self.resume.to_string(), "Keep a checkpoint, and go on from one."),
            entry(LEDGER, self.ledger.to_string(), "List dropped rows in the run folder."),
            entry(FETCH_URLS, self.fetch_urls.to_string(), "Fetch media from addresses in rows."),
            entry(SCHEMA_SAMPLE, self.schema_sample.to_string(), "Bytes read to find columns."),
            entry(WORKER_TIMEOUT, timeout, "Seconds without progress that make a worker hung."),
        ];
        let LlmRules { cache, concurrency, max_requests, max_tokens } = &self.llm;
        let cap = |cap: &Option<u64>| cap.map_or(OFF.to_owned(), |it| it.to_string());
        let cache = cache.as_ref().map_or(OFF.to_owned(), |it| it.display().to_string());
        let llm = [
            entry(LLM_CACHE, cache, "The folder that keeps the replies of language models."),
            entry(LLM_CONCURRENCY, concurrency.to_string(), "The most rows that wait for one."),
            entry(LLM_MAX_REQUESTS, cap(max_requests), "The requests that a job may send."),
            entry(LLM_MAX_TOTAL_TOKENS, cap(max_tokens), "The tokens that a job may spend."),
        ];
        let auto = |value: Option<String>| value.unwrap_or_else(|| AUTO.to_owned());
        let folder = self.cluster_dir.as_ref().map(|it| redact(&it.to_string_lossy()).into_owned());
        let size = self.task_size.map(|it| it.to_string());
        let cluster = [
            entry(CLUSTER_DIR, auto(folder), "The shared folder for a cluster's own files."),
            entry(TASK_SIZE, auto(size), "The bytes of input in each of a cluster's tasks."),
        ];
        own.into_iter().chain(llm).chain(cluster).chain(tuning).collect()
    }
}
