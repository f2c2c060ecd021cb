//! Operators that take batches of rows, on the device executor.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use dj_sql_wire::{Dtype, ModelSpec, RunError, Weights};

use crate::{Access, Arguments, Asset, Bounds, Media, NoDownloads, Operand, OperatorError, Origin};

/// Where an operator would rather run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accelerator {
    /// On the CPU.
    Cpu,
    /// On the visible CUDA devices, or on the CPU if there are none.
    Cuda,
}

impl fmt::Display for Accelerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}

/// Where a batch runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The CPU. Use the calling thread alone: the engine runs one batch per core.
    Cpu,
    /// The CUDA device with this ordinal in the current process.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

/// Computes one value for each text of a batch, on a device that the engine chooses.
pub trait BatchOperator: Arguments {
    /// The name of the function in SQL.
    const NAME: &str;
    /// Where it would rather run.
    const ACCELERATOR: Accelerator;

    /// The type of the values.
    fn output_type(&self) -> DataType;

    /// The bytes of device memory that one running batch needs. This sizes the partitions.
    fn memory(&self) -> u64;

    /// One value for each text. Several batches run at once.
    ///
    /// After an error the batch is halved and tried again, so an error costs only the rows that
    /// also fail alone.
    fn run(&self, texts: &[&str], device: Device) -> Result<ArrayRef, OperatorError>;
}

/// A CUDA-tagged operator whose network runs in the model worker.
pub trait Model: Arguments {
    /// The name in recipes and in SQL. One that ends in `_mapper` gives a struct, whose fields a
    /// recipe adds to the row's `__dj__meta__`.
    const NAME: &str;
    /// What it reads.
    const INPUT: Operand;
    /// A text that it also reads.
    const SECOND: Option<Operand> = None;
    /// For a filter, the key of its statistic, which is a `Float64` or a list of them.
    const STAT: Option<&str> = None;
    /// The arguments that only [`bounds`](Self::bounds) reads.
    const BOUNDS: &[&str] = &[];

    /// Checks the arguments, without touching the disk or the network.
    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    /// For a filter, the values that it keeps.
    fn bounds(&self) -> Option<Bounds> {
        None
    }

    /// The type of the values. This may fetch the model's configuration, but not its weights.
    fn output_type(&self) -> Result<DataType, OperatorError>;

    /// The repository that [`load`](Self::load) reads, if it reads one.
    #[doc(hidden)]
    fn origin(&self) -> Option<Origin> {
        None
    }

    /// What it needs besides, such as a program.
    fn assets(&self) -> Vec<&dyn Asset> {
        Vec::new()
    }

    /// Fetches all that the model needs. Runs once, before any data is read.
    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError>;
}

/// An operator whose batches go to processes of its own. It reads [`Operand::COLUMNS`].
pub trait Script: Arguments {
    /// The name in recipes and in SQL.
    const NAME: &str;
    /// Whether it is a function of a table, with [`Effect::Rows`](crate::Effect::Rows).
    const GIVES_ROWS: bool;

    /// Checks the arguments, without touching the disk or starting anything.
    fn prepare(&mut self) -> Result<(), OperatorError> {
        Ok(())
    }

    /// The type of the values.
    fn output_type(&self) -> DataType;

    /// The files that its results depend on.
    fn assets(&self) -> Vec<&dyn Asset> {
        Vec::new()
    }

    /// Fails if it could not run. Runs once, before any data is read.
    fn load(&self, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError>;
}

/// What the engine tells a model as it loads.
pub struct Setup<'a> {
    /// The precision, if the user has chosen one.
    pub dtype: Option<Dtype>,
    /// Hears of downloads.
    pub progress: &'a dyn Progress,
}

/// Hears how a download is going.
pub trait Progress: Send + Sync {
    /// `done` bytes of the file called `name` have arrived. The last call has `done == total`.
    fn download(&self, name: &str, done: u64, total: Option<u64>);

    /// Whether a model's file that is not cached may be downloaded.
    #[doc(hidden)]
    fn may_download(&self) -> bool {
        true
    }
}

/// A [`Model`] or [`BatchOperator`] of any type.
pub trait DeviceKernel: Send + Sync {
    /// Whether its batches go to the model worker, which must then be installed.
    fn needs_worker(&self) -> bool;
    /// The repository that it needs, and whatever else.
    fn assets(&self) -> Vec<&dyn Asset> {
        Vec::new()
    }
    /// See [`Model::output_type`].
    fn output_type(&self) -> Result<DataType, OperatorError>;
    /// See [`Model::load`].
    fn load(self: Arc<Self>, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError>;
}

/// The device memory that an operator takes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Its network, and the bytes of one copy.
    pub weights: Option<(Weights, u64)>,
    /// The bytes that any running batch needs.
    pub per_batch: u64,
    /// The bytes that a running batch needs for each token, padding included.
    pub per_token: u64,
}

/// Rows to prepare.
pub struct Rows<'a> {
    /// The input, without nulls. Text is `Utf8View`; the rest is any type that
    /// [`Input::accepts`](crate::Input::accepts).
    pub input: &'a ArrayRef,
    /// The second input, if there is one, as `Utf8View`. Only an optional one has nulls.
    pub second: Option<&'a ArrayRef>,
    /// The folder from which a relative path in each row starts.
    pub folders: &'a [Option<Arc<Path>>],
    /// For media.
    pub access: &'a Access,
}

impl<'a> Rows<'a> {
    /// One row of an input of media.
    pub fn media(&self, row: usize) -> Media<'a> {
        let folder = self.folders.get(row).and_then(Option::as_deref);
        Media { column: self.input.as_ref(), row, folder, access: self.access }
    }
}

/// Rows, turned into the items that a device works on.
///
/// An item is the least that can run alone. The engine sorts items, and joins those of different
/// calls into batches, so they must always have the same type.
pub struct Prepared {
    /// The items of all rows that could be prepared, in row order. A row may have any number.
    pub items: ArrayRef,
    /// For each item, the positions that the network sees: a text's tokens, or an image's patches.
    pub tokens: Vec<u32>,
    /// For each row, how many items it has, or why it is rejected.
    pub rows: Vec<Result<usize, OperatorError>>,
}

/// A loaded operator. Its three stages run on different threads, and overlap between batches.
pub trait Inference: Send + Sync {
    /// What sizes its partitions and batches, unless the user says otherwise.
    fn footprint(&self) -> Footprint;

    /// The most items in a batch on the CPU, unless the user says otherwise.
    fn cpu_batch_rows(&self) -> usize;

    /// One small item that any sound device can run. After a failure, it shows whether the device
    /// or a row is to blame.
    fn specimen(&self) -> Option<ArrayRef>;

    /// Tokenises or decodes the rows, on the calling thread.
    fn prepare(&self, rows: &Rows<'_>) -> Prepared;

    /// One output for each item, of which there is at least one. Like the items, the outputs must
    /// always have the same type.
    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError>;

    /// The places of those of a batch's `outputs` that stand for an error, each with the reason.
    fn refusals(&self, _outputs: &ArrayRef) -> Vec<(usize, OperatorError)> {
        Vec::new()
    }

    /// One value for each row, where row `i` owns the next `counts[i]` of `outputs`.
    /// `outputs` is `None` when no row has an item.
    fn finish(
        &self,
        outputs: Option<&ArrayRef>,
        counts: &[usize],
    ) -> Result<ArrayRef, OperatorError>;
}

/// A share of a device, held for one batch.
pub trait Partition {
    /// The device.
    fn device(&self) -> Device;
    /// Runs `items` through a network in the device's worker process.
    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError>;
}

pub(crate) struct InWorker<T>(pub T);

impl<T: Model> DeviceKernel for InWorker<T> {
    fn needs_worker(&self) -> bool {
        true
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        let own = self.0.origin().map(|_| self as &dyn Asset);
        own.into_iter().chain(self.0.assets()).collect()
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        self.0.output_type()
    }

    fn load(self: Arc<Self>, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        self.0.load(setup)
    }
}

/// Which files a model needs depends on what its first ones say, so only its `load` can tell.
impl<T: Model> Asset for InWorker<T> {
    fn name(&self) -> String {
        self.0.origin().unwrap_or_default().name
    }

    fn address(&self) -> Option<String> {
        self.0.origin()?.address
    }

    fn path(&self) -> PathBuf {
        self.0.origin().unwrap_or_default().path
    }

    fn is_present(&self) -> bool {
        self.fetch(&NoDownloads).is_ok()
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.0.load(&Setup { dtype: None, progress }).map(drop)
    }

    fn load(&self, _: &dyn Progress) -> Result<(), OperatorError> {
        Ok(())
    }
}

pub(crate) struct InPython<T>(pub T);

impl<T: Script> DeviceKernel for InPython<T> {
    fn needs_worker(&self) -> bool {
        false
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.0.assets()
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(self.0.output_type())
    }

    fn load(self: Arc<Self>, setup: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        self.0.load(setup)
    }
}

pub(crate) struct InProcess<T>(pub T);

impl<T: BatchOperator> DeviceKernel for InProcess<T> {
    fn needs_worker(&self) -> bool {
        false
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(self.0.output_type())
    }

    fn load(self: Arc<Self>, _: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        Ok(self)
    }
}

impl<T: BatchOperator> Inference for InProcess<T> {
    fn footprint(&self) -> Footprint {
        Footprint { per_batch: self.0.memory(), ..Footprint::default() }
    }

    fn cpu_batch_rows(&self) -> usize {
        1000
    }

    fn specimen(&self) -> Option<ArrayRef> {
        None
    }

    fn prepare(&self, &Rows { input, .. }: &Rows<'_>) -> Prepared {
        let rows = input.len();
        Prepared { items: input.clone(), tokens: vec![1; rows], rows: vec![Ok(1); rows] }
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        use arrow_array::cast::AsArray;
        let texts: Vec<&str> = items.as_string_view().iter().flatten().collect();
        self.0.run(&texts, partition.device()).map_err(|error| RunError::Batch(error.to_string()))
    }

    fn finish(&self, outputs: Option<&ArrayRef>, _: &[usize]) -> Result<ArrayRef, OperatorError> {
        Ok(outputs.cloned().unwrap_or_else(|| arrow_array::new_empty_array(&self.0.output_type())))
    }
}
