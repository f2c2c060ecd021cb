//! As much of the engine as it takes to run one operator.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{env, fs};

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use dj_sql_core::{
    Bounds, Definition, Device, Inference, Kernel, OperatorError, Partition, Prepared, Progress,
    Rows, Setup,
};
use dj_sql_wire::{Dtype, ModelSpec, RunError, Worker, find_worker};
use serde::de::DeserializeOwned;
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(300);

pub fn reference(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reference").join(name)
}

pub fn read<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_slice(&fs::read(reference(name)).unwrap()).unwrap()
}

/// A path under `$DJ_SQL_HOME`.
pub fn installed(name: &str) -> PathBuf {
    let path = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache = path("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    path("DJ_SQL_HOME").unwrap_or(cache.join("dj-sql")).join(name)
}

/// The folder of the seeded random checkpoints, which arguments call `$CHECKPOINTS`.
static CHECKPOINTS: LazyLock<String> = LazyLock::new(|| {
    let python = installed("venv/bin/python");
    let folder = format!("{}/checkpoints", env!("CARGO_TARGET_TMPDIR"));
    let script = reference("../../scripts/checkpoints.py");
    let status = Command::new(python).arg("-B").arg(script).arg(&folder).status();
    assert!(status.is_ok_and(|status| status.success()), "run scripts/install-reference first");
    folder
});

pub struct Cpu(Worker);

impl Cpu {
    pub fn start() -> Self {
        Self(Worker::spawn(&find_worker().unwrap(), None, PATIENCE).unwrap())
    }
}

impl Partition for Cpu {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        self.0.infer(model, items, PATIENCE)
    }
}

struct Quiet;

impl Progress for Quiet {
    fn download(&self, _: &str, _: u64, _: Option<u64>) {}
}

pub fn definition(name: &str) -> Definition {
    dj_sql_models::operators().into_iter().find(|it| it.name == name).unwrap()
}

pub struct Loaded {
    pub inference: Arc<dyn Inference>,
    pub bounds: Option<Bounds>,
    output_type: DataType,
}

impl Loaded {
    pub fn new(name: &str, arguments: &Value) -> Self {
        Self::try_new(name, arguments, None).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn try_new(
        name: &str,
        arguments: &Value,
        dtype: Option<Dtype>,
    ) -> Result<Self, OperatorError> {
        let mut arguments = arguments.as_object().unwrap().clone();
        for value in arguments.values_mut() {
            if let Some(path) = value.as_str().and_then(|it| it.strip_prefix("$CHECKPOINTS")) {
                *value = format!("{}{path}", *CHECKPOINTS).into();
            }
        }
        let instance = definition(name).instantiate(&arguments)?;
        let Kernel::Device(kernel) = instance.kernel else { panic!("{name} runs no model") };
        let output_type = kernel.output_type()?;
        let inference = kernel.load(&Setup { dtype, progress: &Quiet })?;
        Ok(Self { inference, bounds: instance.bounds, output_type })
    }

    pub fn prepare(&self, input: &ArrayRef, second: Option<&ArrayRef>) -> Prepared {
        let folders = vec![Some(reference("images").into()); input.len()];
        let prepared = self.inference.prepare(&Rows {
            input,
            second,
            folders: &folders,
            access: &Default::default(),
        });
        assert_eq!(prepared.rows.len(), input.len());
        assert_eq!(prepared.rows.iter().flatten().sum::<usize>(), prepared.items.len());
        assert_eq!(prepared.tokens.len(), prepared.items.len());
        assert_eq!(prepared.items.data_type(), self.inference.specimen().unwrap().data_type());
        prepared
    }

    /// The values of the rows that are accepted, and for every row why it is rejected, if it is.
    pub fn run(
        &self,
        partition: &dyn Partition,
        input: ArrayRef,
        second: Option<ArrayRef>,
    ) -> (ArrayRef, Vec<Option<OperatorError>>) {
        let Prepared { items, rows, .. } = self.prepare(&input, second.as_ref());
        let outputs = (!items.is_empty()).then(|| self.inference.run(&items, partition).unwrap());
        let counts: Vec<usize> = rows.iter().flatten().copied().collect();
        let values = self.inference.finish(outputs.as_ref(), &counts).unwrap();
        assert_eq!((values.data_type(), values.len()), (&self.output_type, counts.len()));
        (values, rows.into_iter().map(Result::err).collect())
    }
}
