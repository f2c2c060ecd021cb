//! What a job needs to know when its stages run on other machines.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use datafusion::physical_plan::ExecutionPlan;
use dj_sql_core::Access;

use super::job::Job;
use super::resume::Manifest;
use crate::pool::Pending;

/// The stage that has those below it run elsewhere, and fills in their ledgers.
pub const NAME: &str = "ClusterExec";

/// What a job is in this process.
#[derive(Clone, Default)]
pub enum Role {
    #[default]
    Whole,
    /// It runs no stage, and so loads nothing.
    Client,
    /// It runs some stages on some rows.
    Task {
        /// Where all its files go.
        folder: PathBuf,
        /// That of all its job's tasks here, so that servers and caches outlast each.
        access: Arc<OnceLock<Access>>,
    },
}

pub trait Dispatcher: Send + Sync {
    /// A stage over `plan`. With a `manifest`, the job can be resumed.
    fn take(
        self: Arc<Self>,
        plan: Arc<dyn ExecutionPlan>,
        job: &Arc<Job>,
        manifest: Option<Manifest>,
    ) -> Arc<dyn ExecutionPlan>;
}

/// An extension of the session of one statement, which is then to run on a cluster.
pub struct Dispatch(pub Arc<dyn Dispatcher>);

/// The files of a job whose stages have run elsewhere.
pub trait Consignment: Send + Sync {
    /// Puts the outputs together, now that the accounts are right. Gives those that have their
    /// names by then. The others are [handed to the job](Job::commit_later).
    fn deliver(self: Arc<Self>) -> Pending<Vec<PathBuf>>;

    /// Where they are, if they are a checkpoint.
    fn checkpoint(&self) -> Option<PathBuf>;

    /// Ends the work, and removes the files unless they are a checkpoint that is not `spent`.
    fn close(&self, is_spent: bool);
}
