//! The engine's one thread budget, and the bounded, ordered queues that feed it.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinError;

/// The size that sources cut batches to. It is the same for any thread count and memory limit,
/// which is what makes Parquet's row groups, and so its bytes, the same too.
pub const BATCH_BYTES: usize = 512 << 10;
/// Room in each queue, so that every thread can have a row group or a large document.
const QUEUE_BYTES_PER_THREAD: usize = 16 << 20;

/// A stream whose first error ends the job.
pub type Flow<T> = BoxStream<'static, Result<T>>;

/// A part of the input that can only be read in sequence: a JSONL file or a row group.
pub type Piece<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// Work that has started. Dropping it cancels the work if no thread has taken it yet.
pub type Pending<T> = BoxFuture<'static, Result<T>>;

/// The threads that read, parse, run operators and write.
#[derive(Debug)]
pub struct Pool {
    // Only its blocking pool is used: a first-in, first-out queue whose threads start on demand.
    runtime: Option<Runtime>,
    threads: usize,
    queue_bytes: usize,
}

impl Pool {
    pub fn new(threads: usize, memory_limit: Option<usize>) -> Result<Self> {
        let runtime = Builder::new_current_thread()
            .max_blocking_threads(threads)
            .thread_name("dj-sql")
            .thread_stack_size(crate::limits::stack_bytes())
            .build()?;
        let wanted = threads.saturating_mul(QUEUE_BYTES_PER_THREAD);
        // A plan has a handful of queues, and DataFusion's sorts and joins need room beside them.
        let allowed = memory_limit.map_or(usize::MAX, |limit| limit / 16);
        let queue_bytes = wanted.min(allowed).clamp(BATCH_BYTES, u32::MAX as usize);
        Ok(Self { runtime: Some(runtime), threads, queue_bytes })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Starts `work` on one of the threads.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let _context = self.runtime.as_ref().map(Runtime::enter);
        wait_on(work)
    }

    /// Like [`Self::run`], for work that reports its own end.
    pub fn detach(&self, work: impl FnOnce() + Send + 'static) {
        self.runtime.as_ref().map(|runtime| runtime.spawn_blocking(work));
    }

    /// Runs `work` on the items in parallel, and yields the results in the items' order.
    pub fn map<T: Send + 'static, U: Send + 'static>(
        self: &Arc<Self>,
        items: Flow<T>,
        bytes: fn(&T) -> usize,
        work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
    ) -> Flow<U> {
        let (pool, work) = (self.clone(), Arc::new(work));
        self.in_order(items, self.threads.saturating_add(2), bytes, move |item| {
            let work = work.clone();
            pool.run(move || work(item))
        })
    }

    /// Starts work on up to `ahead` items, within the queue's bytes, and yields the results in
    /// order. An item larger than the queue travels alone.
    pub fn in_order<T: Send + 'static, U: Send + 'static>(
        &self,
        mut items: Flow<T>,
        ahead: usize,
        bytes: fn(&T) -> usize,
        start: impl Fn(T) -> Pending<U> + Send + 'static,
    ) -> Flow<U> {
        let capacity = self.queue_bytes;
        let room = Arc::new(Semaphore::new(capacity));
        let queue = produce(ahead, move |sender| async move {
            while let Some(item) = items.try_next().await? {
                let share = bytes(&item).min(capacity) as u32;
                let Ok(share) = room.clone().acquire_many_owned(share).await else { break };
                let Ok(place) = sender.reserve().await else { break };
                place.send((start(item), share));
            }
            Ok(())
        });
        let results = queue.and_then(|(pending, share)| pending.inspect(move |_| drop(share)));
        results.boxed()
    }

    /// The items of all pieces, in order. Several pieces are read at once, each up to `depth`
    /// batches ahead.
    pub fn read_ahead<T: Send + 'static>(
        self: &Arc<Self>,
        mut pieces: Flow<Piece<T>>,
        depth: usize,
    ) -> Flow<T> {
        let pool = self.clone();
        let batches = self.queue_bytes / BATCH_BYTES;
        let open = self.threads.min(batches);
        let depth = depth.min(batches / open);
        let readers = produce(open, move |sender| async move {
            while let Some(piece) = pieces.try_next().await? {
                let Ok(place) = sender.reserve().await else { break };
                place.send(pool.clone().read(piece, depth));
            }
            Ok(())
        });
        readers.try_flatten().boxed()
    }

    fn read<T: Send + 'static>(self: Arc<Self>, mut piece: Piece<T>, depth: usize) -> Flow<T> {
        produce(depth, move |sender| async move {
            while let Ok(place) = sender.reserve().await {
                let item;
                (item, piece) = self.run(move || Ok((piece.next().transpose()?, piece))).await?;
                let Some(item) = item else { break };
                place.send(item);
            }
            Ok(())
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A plain drop waits for the threads, which is not allowed in asynchronous code.
        if let Some(runtime) = self.runtime.take() {
            dj_sql_core::drop_aside(runtime);
        }
    }
}

/// Starts `work`, which mostly waits for a GPU or the network, outside the thread budget.
pub fn wait_on<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Pending<T> {
    SpawnedTask::spawn_blocking(work).map(joined).boxed()
}

/// Starts `work` as a task of its own.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Pending<T> {
    SpawnedTask::spawn(work).map(joined).boxed()
}

/// What a task sends, followed by its error if it ends with one.
fn produce<T: Send + 'static, F: Future<Output = Result<()>> + Send + 'static>(
    capacity: usize,
    task: impl FnOnce(mpsc::Sender<T>) -> F,
) -> Flow<T> {
    let (sender, mut receiver) = mpsc::channel(capacity.clamp(1, Semaphore::MAX_PERMITS));
    let end = stream::once(spawn(task(sender))).filter_map(|end| async { end.err().map(Err) });
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(end).boxed()
}

/// The error for a panic that has been caught.
pub fn fault_of(panic: &(dyn Any + Send)) -> DataFusionError {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    exec_datafusion_err!("{text}. This is a fault in dj-sql; please report it.")
}

fn joined<T>(result: Result<Result<T>, JoinError>) -> Result<T> {
    result.map_err(|error| exec_datafusion_err!("a task ended unexpectedly: {error}"))?
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use datafusion::common::exec_err;

    use super::*;

    fn numbers(count: usize) -> Flow<usize> {
        stream::iter((0..count).map(Ok)).boxed()
    }

    #[tokio::test]
    async fn results_keep_their_order() {
        let pool = Arc::new(Pool::new(4, None).unwrap());
        let pieces = numbers(20).map_ok(|n| Box::new((n * 7..n * 7 + 7).map(Ok)) as Piece<usize>);
        let doubled = pool.map(pool.read_ahead(pieces.boxed(), 2), |_| 1, |n| Ok(n * 2));
        let expected: Vec<usize> = (0..140).map(|n| n * 2).collect();
        assert_eq!(doubled.try_collect::<Vec<_>>().await.unwrap(), expected);
    }

    #[tokio::test]
    async fn an_oversize_item_travels_alone() {
        let pool = Arc::new(Pool::new(4, None).unwrap());
        let started = Arc::new(AtomicUsize::new(0));
        let counter = started.clone();
        let work = move |_| Ok(counter.fetch_add(1, Ordering::SeqCst));
        let mut results = pool.map(numbers(50), |_| usize::MAX, work);
        while let Some(n) = results.try_next().await.unwrap() {
            assert!(started.load(Ordering::SeqCst) <= n + 2);
        }
    }

    #[tokio::test]
    async fn an_error_or_a_panic_is_never_taken_for_the_end() {
        let pool = Arc::new(Pool::new(2, None).unwrap());
        let failing = numbers(3).chain(stream::once(async { exec_err!("disk") })).boxed();
        assert!(pool.map(failing, |_| 1, Ok).try_collect::<Vec<_>>().await.is_err());
        let panicking = pool.map(numbers(3), |_| 1, |n| Ok([0, 1][n]));
        assert!(panicking.try_collect::<Vec<_>>().await.is_err());
    }
}
