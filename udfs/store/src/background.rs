//! Runs futures on threads of its own, for callers that block.

use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use bytes::Bytes;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

use crate::failure::{Failure, Result};

pub(crate) struct Background {
    handle: Handle,
    runtime: Option<Runtime>,
}

/// Bytes that are on their way. Dropping it stops the request.
pub(crate) struct Pending {
    result: Arc<OnceLock<Result<Bytes>>>,
    task: AbortHandle,
}

/// Wakes those who wait even if the task never finishes.
struct Promise(Arc<OnceLock<Result<Bytes>>>);

impl Background {
    pub fn start() -> Result<Self> {
        // These only decrypt, sign and copy.
        let threads = thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads.clamp(2, 8))
            .thread_name("dj-sql-store")
            .enable_all()
            .build()
            .map_err(|error| {
                Failure::new(error.kind(), format!("cannot start threads: {error}"))
            })?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// A channel, unlike `block_on`, can be waited for inside another runtime.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> mpsc::Receiver<T> {
        let (sender, receiver) = mpsc::channel();
        self.handle.spawn(async move { sender.send(work.await).is_ok() });
        receiver
    }

    pub fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> io::Result<T> {
        Ok(self.spawn(work).recv().map_err(|_| lost())??)
    }

    pub fn fetch(&self, work: impl Future<Output = Result<Bytes>> + Send + 'static) -> Pending {
        let result = Arc::new(OnceLock::new());
        let promise = Promise(result.clone());
        let task = self.handle.spawn(async move { promise.keep(work.await) });
        Pending { result, task: task.abort_handle() }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A plain drop waits for the threads, which panics inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            dj_sql_core::drop_aside(runtime);
        }
    }
}

impl Pending {
    pub fn wait(&self) -> io::Result<Bytes> {
        Ok(self.result.wait().clone()?)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.result.get(), Some(Err(_)))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Promise {
    fn keep(self, result: Result<Bytes>) {
        self.0.get_or_init(|| result);
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.get_or_init(|| Err(lost()));
    }
}

pub(crate) fn lost() -> Failure {
    Failure::new(ErrorKind::Other, "the request ended without an answer")
}
