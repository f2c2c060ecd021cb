//! What all the operators share: their batches go to a pool of Python processes.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, NullArray, StructArray, new_empty_array,
};
use arrow::datatypes::{DataType, Field, Fields};
use dj_sql_core::lock;
use dj_sql_core::{
    Destination, Device, Footprint, Inference, NoDownloads, OperatorError, Partition, Prepared,
    Rows, Script,
};
use dj_sql_wire::RunError;
use serde::Serialize;
use serde_json::{Value, json};

use crate::columns::{decode, encode};
use crate::worker::Worker;

/// A CUDA context and a small model.
const BATCH_BYTES: u64 = 1 << 30;
const BATCH_ROWS: usize = 256;

/// An operator, as its processes need to know it.
pub struct Task {
    pub operator: &'static str,
    pub arguments: Value,
    pub value_type: DataType,
    pub batch_rows: usize,
    pub needs_gpu: bool,
}

impl Task {
    pub fn new<T: Script + Serialize>(script: &T) -> Result<Self, OperatorError> {
        script.assets().iter().try_for_each(|asset| asset.load(&NoDownloads))?;
        Ok(Self {
            operator: T::NAME,
            arguments: json!(script),
            value_type: script.output_type(),
            batch_rows: BATCH_ROWS,
            needs_gpu: false,
        })
    }

    /// Has a process find what it can without running any of the user's code.
    pub fn load(self) -> Result<Arc<dyn Inference>, OperatorError> {
        let request =
            json!({"order": "check", "operator": self.operator, "arguments": self.arguments});
        let checked = Worker::start(Device::Cpu, || false).and_then(|mut it| it.ask(&request, &[]));
        checked.map_err(|error| OperatorError::fatal(error.to_string()))?;
        let outputs = Fields::from(vec![
            Field::new("value", self.value_type.clone(), true),
            Field::new("error", DataType::Utf8, true),
        ]);
        Ok(Arc::new(Pool { task: self, outputs, idle: Mutex::default(), jobs: Arc::default() }))
    }
}

struct Pool {
    task: Task,
    outputs: Fields,
    idle: Mutex<Vec<Worker>>,
    jobs: Arc<Mutex<Jobs>>,
}

/// What the rows have said of their jobs. A plan may run more than once.
#[derive(Default)]
struct Jobs {
    cancelled: Vec<Arc<AtomicBool>>,
    /// Where new media files go.
    folder: Option<PathBuf>,
    is_trial: bool,
}

impl Jobs {
    fn hear_of(&mut self, Rows { access, .. }: &Rows<'_>) {
        let is_wanted = |it: &Arc<AtomicBool>| Arc::strong_count(it) > 1 && !is_set(it);
        self.cancelled.retain(|it| is_wanted(it) && !Arc::ptr_eq(it, &access.cancelled));
        self.cancelled.push(access.cancelled.clone());
        (self.folder, self.is_trial) = match &access.destination {
            Destination::Beside(folder) => (Some(folder.join(Destination::FOLDER)), false),
            Destination::Chosen(folder) => (Some(folder.clone()), false),
            Destination::Scratch(folder) => (Some(folder.join(Destination::FOLDER)), true),
            Destination::Named => (None, false),
        };
    }

    fn are_cancelled(&self) -> bool {
        !self.cancelled.is_empty() && self.cancelled.iter().all(|it| is_set(it))
    }
}

impl Pool {
    /// An idle process for `device`, or else a new one that has loaded the user's code.
    fn take(&self, device: Device) -> Result<Worker, RunError> {
        let mut idle = lock(&self.idle);
        idle.retain(Worker::is_alive);
        if let Some(place) = idle.iter().rposition(|worker| worker.device == device) {
            return Ok(idle.swap_remove(place));
        }
        drop(idle);
        let jobs = lock(&self.jobs);
        let request = json!({
            "order": "load",
            "operator": self.task.operator,
            "arguments": self.task.arguments,
            "device": if device == Device::Cpu { "cpu" } else { "cuda" },
            "folder": jobs.folder.as_ref().map(|folder| folder.to_string_lossy()),
            "is_trial": jobs.is_trial,
        });
        drop(jobs);
        let no_outputs = encode(&StructArray::new_null(self.outputs.clone(), 0)).map_err(fatal)?;
        let jobs = self.jobs.clone();
        let mut worker = Worker::start(device, move || lock(&jobs).are_cancelled())?;
        worker.ask(&request, &no_outputs).map(|_| worker)
    }

    fn run_on(&self, items: &ArrayRef, device: Device) -> Result<ArrayRef, RunError> {
        let rows = items.as_struct_opt().map(encode).transpose().map_err(fatal)?;
        let mut worker = self.take(device)?;
        let order = if rows.is_some() { "run" } else { "ping" };
        let reply = worker.ask(&json!({"order": order}), rows.as_deref().unwrap_or_default());
        if !matches!(reply, Err(RunError::Crashed(_) | RunError::Fatal(_))) {
            lock(&self.idle).push(worker);
        }
        Ok(Arc::new(match (reply?, rows) {
            (stream, Some(_)) => decode(&stream, &self.outputs).map_err(fatal)?,
            (_, None) => StructArray::new_null(self.outputs.clone(), items.len()),
        }))
    }
}

impl Inference for Pool {
    fn footprint(&self) -> Footprint {
        Footprint { per_batch: BATCH_BYTES, ..Footprint::default() }
    }

    fn cpu_batch_rows(&self) -> usize {
        self.task.batch_rows
    }

    /// No row is harmless to a user's code, so this only has a process load it, and answer.
    fn specimen(&self) -> Option<ArrayRef> {
        Some(Arc::new(NullArray::new(1)))
    }

    fn prepare(&self, rows: &Rows<'_>) -> Prepared {
        lock(&self.jobs).hear_of(rows);
        let count = rows.input.len();
        let folder =
            |row: usize| Some(rows.folders.get(row)?.as_ref()?.as_os_str().as_encoded_bytes());
        let folders: ArrayRef = Arc::new(BinaryArray::from_iter((0..count).map(folder)));
        let member = |name, column: ArrayRef| {
            (Arc::new(Field::new(name, column.data_type().clone(), true)), column)
        };
        let items = vec![member("row", rows.input.clone()), member("folder", folders)];
        let items = Arc::new(StructArray::from(items));
        Prepared { items, tokens: vec![1; count], rows: vec![Ok(1); count] }
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let device = partition.device();
        if self.task.needs_gpu && device == Device::Cpu {
            let why = "it runs only on a GPU, and there is none that it may use";
            return Err(RunError::Fatal(why.to_owned()));
        }
        let proceed = || match lock(&self.jobs).are_cancelled() {
            true => Err(RunError::Fatal("the job was cancelled".to_owned())),
            false => Ok(()),
        };
        proceed()?;
        // A process that was killed for that reason has not crashed.
        self.run_on(items, device).or_else(|error| proceed().and(Err(error)))
    }

    fn refusals(&self, outputs: &ArrayRef) -> Vec<(usize, OperatorError)> {
        let errors = outputs.as_struct().column(1).as_string::<i32>().iter().enumerate();
        errors.filter_map(|(place, why)| Some((place, OperatorError::new(why?)))).collect()
    }

    fn finish(&self, outputs: Option<&ArrayRef>, _: &[usize]) -> Result<ArrayRef, OperatorError> {
        let values = outputs.map(|outputs| outputs.as_struct().column(0).clone());
        Ok(values.unwrap_or_else(|| new_empty_array(&self.task.value_type)))
    }
}

fn fatal(error: arrow::error::ArrowError) -> RunError {
    RunError::Fatal(format!("cannot exchange a batch with Python: {error}"))
}

fn is_set(flag: &AtomicBool) -> bool {
    flag.load(Ordering::Relaxed)
}
