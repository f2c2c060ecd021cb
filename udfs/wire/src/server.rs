//! The worker's side.

use std::io::{self, BufReader, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use arrow_array::ArrayRef;

use crate::client::lock;
use crate::message::{GREETING, Readiness, Reply, Request, VERSION};
use crate::{ModelSpec, RunError, frame};

type Job = (Request, ArrayRef);

struct Server<F, W> {
    infer: F,
    output: Mutex<W>,
    /// The compute threads that have no job. The last to finish is used first, as it is warmest.
    idle: Mutex<Vec<Sender<Job>>>,
}

/// Answers requests with the function that `start` gives, each on a thread of its own.
///
/// Returns as soon as `input` ends, while threads may still be computing: the caller should exit.
pub fn serve<F, W>(
    input: impl Read,
    mut output: W,
    start: impl FnOnce() -> Result<F, RunError>,
) -> io::Result<()>
where
    F: Fn(&ModelSpec, &ArrayRef) -> Result<ArrayRef, RunError> + Send + Sync + 'static,
    W: Write + Send + 'static,
{
    send(&mut output, format!("\n{GREETING}{VERSION}\n").as_bytes())?;
    let started = start();
    let readiness: Readiness = started.as_ref().map(|_| ()).map_err(RunError::clone);
    send(&mut output, &frame::encode(&readiness, None)?)?;
    let Ok(infer) = started else { return Ok(()) };

    let server = Arc::new(Server { infer, output: output.into(), idle: Mutex::default() });
    let mut input = BufReader::new(input);
    loop {
        let job = match frame::read::<Request>(&mut input) {
            Ok((request, Some(items))) => (request, items),
            Ok((_, None)) => return Err(io::Error::other("a request has no items")),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        };
        let idle = lock(&server.idle).pop();
        let thread = idle.map_or_else(|| server.add_thread(), Ok)?;
        thread.send(job).map_err(|_| io::Error::other("a compute thread has ended"))?;
    }
}

impl<F, W> Server<F, W>
where
    F: Fn(&ModelSpec, &ArrayRef) -> Result<ArrayRef, RunError> + Send + Sync + 'static,
    W: Write + Send + 'static,
{
    fn add_thread(self: &Arc<Self>) -> io::Result<Sender<Job>> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let (server, own_sender) = (self.clone(), sender.clone());
        thread::Builder::new().name("compute".to_owned()).spawn(move || -> io::Result<()> {
            for job in jobs {
                let reply = server.answer(job)?;
                // Before the reply, so that the caller's next request finds this thread.
                lock(&server.idle).push(own_sender.clone());
                send(&mut *lock(&server.output), &reply)?;
            }
            Ok(())
        })?;
        Ok(sender)
    }

    fn answer(&self, (Request { id, model }, items): Job) -> io::Result<Vec<u8>> {
        // A caller waits for every request, so even a bug has to end in a reply.
        let reply = panic::catch_unwind(AssertUnwindSafe(|| (self.infer)(&model, &items)))
            .unwrap_or_else(|_| Err(RunError::Batch("a bug in the model worker".to_owned())))
            .and_then(|outputs| {
                frame::encode(&Reply { id, error: None }, Some(&outputs))
                    .map_err(|error| RunError::Fatal(format!("cannot send a result: {error}")))
            });
        reply.or_else(|error| frame::encode(&Reply { id, error: Some(error) }, None))
    }
}

fn send(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    output.write_all(bytes)?;
    output.flush()
}
