//! Runs one batch of a loaded operator on a device, without losing a row to a device's error.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::compute::{concat, interleave, take};
use arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, internal_err};
use dj_sql_core::{Inference, Input, Kernel, OperatorError, Partition, Prepared};
use dj_sql_wire::RunError;

use crate::device::{DeviceInfo, Needs, Placement};
use crate::operators::Call;
use crate::resources::Resources;

/// Data-Juicer's batch size for CUDA-tagged operators.
const CUDA_BATCH_ROWS: usize = 10;

pub struct Runner {
    pub call: Arc<Call>,
    pub value_type: DataType,
    pub placement: Placement,
    pub batch_rows: usize,
    inference: Arc<dyn Inference>,
    resources: Arc<Resources>,
}

/// The outcome of one batch.
pub struct Answers {
    /// Its rows, as indices into the column that they came from.
    pub rows: Vec<u32>,
    /// For each row, why it is rejected.
    pub errors: Vec<Option<OperatorError>>,
    /// A value for each row that is not.
    values: ArrayRef,
}

impl Runner {
    /// Fetches the operator's model and chooses its devices. This may wait for the network.
    pub fn load(call: Arc<Call>, resources: Arc<Resources>) -> Result<Self> {
        let Kernel::Device(kernel) = call.kernel.clone() else {
            return internal_err!("{call:?} does not run on a device");
        };
        let (function, tuning) = (&call.function, &call.tuning);
        let value_type = call.value_type()?;
        let inference = kernel.load(&resources.listener).map_err(|error| function.error(error))?;
        let needs = Needs {
            memory: tuning.memory.unwrap_or_else(|| inference.memory()),
            max_partitions: tuning.num_proc,
            threads: resources.pool.threads(),
        };
        let (tag, listener) = (function.definition.accelerator, &resources.listener);
        let placement = resources.devices.place(tag, tuning.accelerator, needs, listener);
        let placement = placement.map_err(|error| function.error(error))?;
        let usual_rows =
            if placement.is_cpu() { inference.cpu_batch_rows() } else { CUDA_BATCH_ROWS };
        let batch_rows = tuning.batch_size.unwrap_or(usual_rows).max(1);
        Ok(Self { call, value_type, placement, batch_rows, inference, resources })
    }

    /// Cuts the `wanted` rows of `input` that are not null into batches. Texts of like length go
    /// together, so that little of a batch is padding.
    pub fn batches(&self, input: &ArrayRef, wanted: impl Fn(usize) -> bool) -> Vec<Vec<u32>> {
        let nulls = input.logical_nulls();
        let is_valid = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
        let rows = (0..input.len()).filter(is_valid).filter(|row| wanted(*row));
        let mut rows: Vec<u32> = rows.map(|row| row as u32).collect();
        if self.call.function.definition.input == Input::Text {
            let texts = input.as_string_view();
            rows.sort_by_key(|row| std::cmp::Reverse(texts.value(*row as usize).len()));
        }
        rows.chunks(self.batch_rows).map(<[u32]>::to_vec).collect()
    }

    pub fn prepare(
        &self,
        input: &ArrayRef,
        rows: &[u32],
        folders: &[Option<Arc<Path>>],
    ) -> Result<Prepared> {
        let rows = take(input, &UInt32Array::from(rows.to_vec()), None)?;
        Ok(self.inference.prepare(&rows, folders))
    }

    /// Waits for the device.
    pub fn run(&self, rows: Vec<u32>, prepared: Prepared, device: &DeviceInfo) -> Result<Answers> {
        let Prepared { items, rows: counts } = prepared;
        let mut starts = vec![0];
        for count in &counts {
            starts.push(starts[starts.len() - 1] + count.as_ref().map_or(0, |count| *count));
        }
        let partition = self.resources.devices.partition(device);
        let mut attempt = Attempt {
            runner: self,
            partition: &partition,
            items,
            starts,
            counts,
            outputs: Vec::new(),
        };
        attempt.run(0..rows.len(), false)?;
        let Attempt { counts, outputs, .. } = attempt;
        let outputs: Vec<&dyn Array> = outputs.iter().map(AsRef::as_ref).collect();
        let outputs = (!outputs.is_empty()).then(|| concat(&outputs)).transpose()?;
        let answered: Vec<usize> = counts.iter().flatten().copied().collect();
        let values = self
            .inference
            .finish(outputs.as_ref(), &answered)
            .map_err(|error| self.error(error))?;
        if *values.data_type() != self.value_type {
            let (found, declared) = (values.data_type(), &self.value_type);
            return Err(self.error(format!("it gave values of type {found}, not {declared}")));
        }
        Ok(Answers { rows, errors: counts.into_iter().map(Result::err).collect(), values })
    }

    /// The answers in their rows' order. A row without one takes its value from `known`.
    pub fn gather(
        &self,
        rows: usize,
        known: Option<&ArrayRef>,
        answers: &[Answers],
    ) -> Result<ArrayRef> {
        let null = new_null_array(&self.value_type, 1);
        let mut picks: Vec<_> = (0..rows).map(|row| (0, known.map_or(0, |_| row))).collect();
        let mut sources = vec![known.unwrap_or(&null).as_ref()];
        for batch in answers {
            let answered =
                batch.rows.iter().zip(&batch.errors).filter(|(_, error)| error.is_none());
            for (index, (row, _)) in answered.enumerate() {
                picks[*row as usize] = (sources.len(), index);
            }
            sources.push(batch.values.as_ref());
        }
        Ok(interleave(&sources, &picks)?)
    }

    /// The values for `input`, one batch at a time and outside any plan. A failing row is an error.
    pub fn evaluate(&self, input: &ArrayRef) -> Result<ArrayRef> {
        let mut answers = Vec::new();
        for (rows, device) in self
            .batches(input, |_| true)
            .into_iter()
            .zip(self.placement.partitions().iter().cycle())
        {
            let prepared = self.prepare(input, &rows, &vec![None; rows.len()])?;
            let batch = self.run(rows, prepared, device)?;
            if let Some(error) = batch.errors.iter().flatten().next() {
                return Err(self.error(error));
            }
            answers.push(batch);
        }
        self.gather(input.len(), None, &answers)
    }

    fn error(&self, message: impl std::fmt::Display) -> DataFusionError {
        exec_datafusion_err!("{}: {message}", self.call.function.name)
    }
}

struct Attempt<'a> {
    runner: &'a Runner,
    partition: &'a dyn Partition,
    items: ArrayRef,
    /// Where each row's items start, and where the last row's end.
    starts: Vec<usize>,
    counts: Vec<Result<usize, OperatorError>>,
    outputs: Vec<ArrayRef>,
}

impl Attempt<'_> {
    /// Runs `rows`, in halves if they fail together.
    fn run(&mut self, rows: Range<usize>, has_crashed: bool) -> Result<()> {
        let (start, end) = (self.starts[rows.start], self.starts[rows.end]);
        if start == end {
            return Ok(());
        }
        let device = self.partition.device();
        match self.runner.inference.run(&self.items.slice(start, end - start), self.partition) {
            Ok(outputs) if outputs.len() == end - start => self.outputs.push(outputs),
            Ok(outputs) => {
                let message =
                    format!("it gave {} values for {} inputs", outputs.len(), end - start);
                return Err(self.runner.error(message));
            }
            Err(RunError::Fatal(message)) => return Err(self.runner.error(message)),
            Err(_) if rows.len() > 1 => {
                let middle = rows.start + rows.len() / 2;
                self.run(rows.start..middle, false)?;
                self.run(middle..rows.end, false)?;
            }
            Err(RunError::Batch(message)) => {
                self.counts[rows.start] = Err(OperatorError::new(message))
            }
            // Another partition's batch may have been the cause.
            Err(RunError::Crashed(_)) if !has_crashed => self.run(rows, true)?,
            Err(error) => {
                return Err(self.runner.error(format!("one row alone fails on {device}: {error}")));
            }
        }
        Ok(())
    }
}
