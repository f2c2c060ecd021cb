//! The worker's side.

use std::io::{self, BufReader, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use arrow_array::ArrayRef;

use crate::lock;
use crate::message::{GREETING, Order, Readiness, Report, Request, VERSION};
use crate::{ModelSpec, RunError, Weights, frame};

const PULSE_PERIOD: Duration = Duration::from_millis(200);

static HAS_PROGRESSED: AtomicBool = AtomicBool::new(false);

/// What a worker does. Calls come from several threads at once.
pub trait Service: Send + Sync + 'static {
    /// One output for each item. The network is loaded if it is not yet, and stays.
    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError>;

    /// Unloads `weights`, and gives all memory that is not in use back to the device.
    fn release(&self, weights: &[Weights]) -> Result<(), RunError>;
}

/// Notes that a request has made progress. A worker that stops calling this is taken to be hung.
pub fn pulse() {
    HAS_PROGRESSED.store(true, Ordering::Relaxed);
}

type Job = (Request, Option<ArrayRef>);

struct Server<S, W> {
    service: S,
    output: Mutex<W>,
    /// The compute threads that have no job. The last to finish is used first, as it is warmest.
    idle: Mutex<Vec<Sender<Job>>>,
}

/// Answers requests with the service that `start` gives, each on a thread of its own.
///
/// Returns as soon as `input` ends, while threads may still be computing: the caller should exit.
pub fn serve<S: Service, W: Write + Send + 'static>(
    input: impl Read,
    mut output: W,
    start: impl FnOnce() -> Result<S, RunError>,
) -> io::Result<()> {
    // A worker that hangs as it starts, or is stopped, would not see its input end. If the engine
    // has already died, the greeting fails.
    // SAFETY: this only sets an attribute of the process.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)
    };
    send(&mut output, format!("\n{GREETING}{VERSION}\n").as_bytes())?;
    let started = start();
    let readiness: Readiness = started.as_ref().map(|_| ()).map_err(RunError::clone);
    send(&mut output, &frame::encode(&readiness, None)?)?;
    let Ok(service) = started else { return Ok(()) };

    let server = Arc::new(Server { service, output: output.into(), idle: Mutex::default() });
    let pulsing = server.clone();
    thread::Builder::new().name("pulse".to_owned()).spawn(move || pulsing.send_pulses())?;
    let mut input = BufReader::new(input);
    loop {
        let job = match frame::read::<Request>(&mut input) {
            Ok(job) => job,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        };
        let idle = lock(&server.idle).pop();
        let thread = idle.map_or_else(|| server.add_thread(), Ok)?;
        thread.send(job).map_err(|_| io::Error::other("a compute thread has ended"))?;
    }
}

impl<S: Service, W: Write + Send + 'static> Server<S, W> {
    fn send_pulses(&self) -> io::Result<()> {
        let pulse = frame::encode(&Report::Pulse, None)?;
        loop {
            thread::sleep(PULSE_PERIOD);
            if HAS_PROGRESSED.swap(false, Ordering::Relaxed) {
                send(&mut *lock(&self.output), &pulse)?;
            }
        }
    }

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

    fn answer(&self, (Request { id, order }, items): Job) -> io::Result<Vec<u8>> {
        let obey = || match (&order, &items) {
            (Order::Infer(model), Some(items)) => self.service.infer(model, items).map(Some),
            (Order::Infer(_), None) => Err(RunError::Fatal("a request has no items".to_owned())),
            (Order::Release(weights), _) => self.service.release(weights).map(|()| None),
        };
        // A caller waits for every request, so even a bug has to end in a reply.
        let reply = panic::catch_unwind(AssertUnwindSafe(obey))
            .unwrap_or_else(|_| Err(RunError::Batch("a bug in the model worker".to_owned())))
            .and_then(|outputs| {
                frame::encode(&Report::Reply { id, error: None }, outputs.as_ref())
                    .map_err(|error| RunError::Fatal(format!("cannot send a result: {error}")))
            });
        reply.or_else(|error| frame::encode(&Report::Reply { id, error: Some(error) }, None))
    }
}

fn send(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    output.write_all(bytes)?;
    output.flush()
}
