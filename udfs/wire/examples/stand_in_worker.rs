//! Stands in for a worker on a GPU, in the engine's tests and benchmarks.
//!
//! It notes what happens to it in `cards.log`, in the current folder. `STAND_IN` has words of the
//! form `name=value` that say what it does:
//!
//! - `real=PROGRAM` passes requests to that worker, on the CPU. Otherwise each output is `width`
//!   numbers (384), of which the first is a checksum of the item.
//! - `micros=N` makes the device take N microseconds an item, for one batch at a time.
//! - `fits=N` runs out of memory on a batch of more than N items.
//! - `crash=N` and `hang=N` do so at the Nth request of a worker, once in the folder.
//! - `poison=ID`, `stall=ID` and `huge=ID` crash, hang or run out of memory on that token.
//! - `broken=UUID`, `flaky=UUID`, `full=UUID` and `dead=UUID` make the cards that start so crash on
//!   every request, crash on every second one, have no memory, or fail to start.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, process, thread};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, FixedSizeListArray, Float32Array};
use arrow_schema::{DataType, Field};
use dj_sql_wire::{ModelSpec, RunError, Service, Weights, Worker, pulse, serve};

const PATIENCE: Duration = Duration::from_secs(300);

struct StandIn {
    card: String,
    real: Option<Worker>,
    requests: AtomicU64,
    running: AtomicU64,
    /// When the device will have finished the batches that it has.
    free_at: Mutex<Duration>,
}

fn setting(name: &str) -> Option<String> {
    let words = env::var("STAND_IN").unwrap_or_default();
    words.split(' ').find_map(|word| Some(word.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

fn number(name: &str) -> Option<u64> {
    setting(name)?.parse().ok()
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// The token ids of each item. An image has none.
fn tokens(items: &ArrayRef) -> Vec<Vec<u32>> {
    let ids = |ids: ArrayRef| ids.as_primitive::<UInt32Type>().values().to_vec();
    match items.as_list_opt::<i64>() {
        Some(lists) => lists.iter().flatten().map(ids).collect(),
        None => vec![Vec::new(); items.len()],
    }
}

impl StandIn {
    fn start() -> Result<Self, RunError> {
        let card = env::var("CUDA_VISIBLE_DEVICES").ok().filter(|card| !card.is_empty());
        let real = setting("real").map(|program| Worker::spawn(program.as_ref(), None, PATIENCE));
        let (requests, running, free_at) = Default::default();
        let card = card.unwrap_or_else(|| "cpu".to_owned());
        let stand_in = Self { card, real: real.transpose()?, requests, running, free_at };
        let threads = env::var("OMP_NUM_THREADS").unwrap_or_default();
        stand_in.note(&format!("start {} {threads}", process::id()));
        match stand_in.is("dead") {
            true => Err(RunError::Fatal("CUDA cannot be used".to_owned())),
            false => Ok(stand_in),
        }
    }

    fn is(&self, name: &str) -> bool {
        setting(name).is_some_and(|start| self.card.starts_with(&start))
    }

    fn note(&self, event: &str) {
        let log = OpenOptions::new().create(true).append(true).open("cards.log");
        log.and_then(|mut log| log.write_all(format!("{} {event}\n", self.card).as_bytes()))
            .expect("the folder is writable");
    }

    fn inject_faults(&self, items: &[Vec<u32>]) -> Result<(), RunError> {
        let request = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
        let once = |name| number(name) == Some(request) && File::create_new(name).is_ok();
        let has = |name| {
            number(name).is_some_and(|id| items.iter().any(|item| item.contains(&(id as u32))))
        };
        if once("crash") || has("poison") || self.is("broken") || (self.is("flaky") && request > 1)
        {
            eprintln!("an illegal memory access was encountered");
            process::exit(1);
        }
        if once("hang") || has("stall") {
            self.note("hang");
            thread::sleep(PATIENCE);
        }
        let is_too_large = number("fits").is_some_and(|most| items.len() as u64 > most);
        match is_too_large || has("huge") || self.is("full") {
            true => Err(RunError::OutOfMemory("CUDA out of memory".to_owned())),
            false => Ok(()),
        }
    }

    /// Gives the time that the device was occupied, from and to.
    fn occupy(&self, items: usize) -> (Duration, Duration) {
        let mut free_at = self.free_at.lock().expect("no holder panics");
        let start = now().max(*free_at);
        let end = start + Duration::from_micros(number("micros").unwrap_or(0) * items as u64);
        *free_at = end;
        drop(free_at);
        while let Some(left) = end.checked_sub(now()) {
            thread::sleep(left.min(Duration::from_millis(100)));
            pulse();
        }
        (start, end)
    }
}

fn checksums(items: &[Vec<u32>]) -> ArrayRef {
    let width = number("width").unwrap_or(384) as usize;
    let mut values = vec![0.0; items.len() * width];
    for (row, ids) in values.chunks_mut(width).zip(items) {
        row[0] = ids.iter().fold(0, |sum, id| (sum * 31 + id) % 1_000_003) as f32;
    }
    let field = Arc::new(Field::new_list_field(DataType::Float32, true));
    Arc::new(FixedSizeListArray::new(
        field,
        width as i32,
        Arc::new(Float32Array::from(values)),
        None,
    ))
}

impl Service for StandIn {
    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        let ids = tokens(items);
        self.inject_faults(&ids)?;
        let running = self.running.fetch_add(1, Ordering::SeqCst) + 1;
        let (start, end) = self.occupy(items.len());
        let outputs = match &self.real {
            Some(real) => real.infer(model, items, PATIENCE),
            None => Ok(checksums(&ids)),
        };
        self.running.fetch_sub(1, Ordering::SeqCst);
        let (dtype, start, end) = (model.weights.dtype, start.as_micros(), end.as_micros());
        self.note(&format!("run {dtype:?} {} {running} {start} {end}", items.len()));
        outputs
    }

    fn release(&self, weights: &[Weights]) -> Result<(), RunError> {
        weights.iter().for_each(|weights| self.note(&format!("unload {:?}", weights.dtype)));
        self.real.as_ref().map_or(Ok(()), |real| real.release(weights, PATIENCE))
    }
}

fn main() -> io::Result<()> {
    serve(io::stdin(), File::from(io::stdout().as_fd().try_clone_to_owned()?), StandIn::start)
}
