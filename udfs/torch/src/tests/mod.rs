//! Whole requests, on the random checkpoints that `tests/reference.py` writes.

mod agreement;
mod files;
mod refusals;
mod speech;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{ArrayRef, LargeBinaryArray, LargeListArray, StructArray, UInt32Array};
use dj_sql_wire::{Dtype, ModelSpec, RunError, Service, Task, Weights};
use tempfile::TempDir;

use crate::backend::Backend;
use crate::service::Networks;

/// Written once in each run, over those of the run before.
static CHECKPOINTS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::current_exe().unwrap().with_extension("checkpoints");
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    run_reference(&folder, &[]);
    folder
});

fn run_reference(folder: &Path, options: &[&str]) {
    run_script("reference.py", folder, options);
}

fn run_script(name: &str, folder: &Path, options: &[&str]) {
    let status = Command::new(Path::new(env!("LIBTORCH")).with_file_name("venv/bin/python"))
        .arg("-B")
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name))
        .arg(folder)
        .args(options)
        .status();
    assert!(status.is_ok_and(|status| status.success()), "has scripts/install-reference run?");
}

pub fn model(path: impl AsRef<Path>, task: Task) -> ModelSpec {
    let weights = Weights { path: CHECKPOINTS.join(path), stamp: 0, dtype: Dtype::Float32 };
    ModelSpec { weights, task }
}

/// A checkpoint to change.
fn copy_of(name: &str) -> TempDir {
    let copy = TempDir::new().unwrap();
    for entry in fs::read_dir(CHECKPOINTS.join(name)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

pub fn texts(ids: &[Vec<u32>]) -> ArrayRef {
    let rows = ids.iter().map(|text| Some(text.iter().copied().map(Some)));
    Arc::new(LargeListArray::from_iter_primitive::<UInt32Type, _, _>(rows))
}

fn scored_texts(ids: &[Vec<u32>], scored: &[u32]) -> ArrayRef {
    let scored: ArrayRef = Arc::new(UInt32Array::from(scored.to_vec()));
    Arc::new(StructArray::try_from(vec![("ids", texts(ids)), ("scored", scored)]).unwrap())
}

fn images(samples: impl IntoIterator<Item = Vec<u8>>) -> ArrayRef {
    Arc::new(LargeBinaryArray::from_iter_values(samples))
}

fn numbers(outputs: &ArrayRef) -> Vec<f32> {
    outputs.as_fixed_size_list().values().as_primitive::<Float32Type>().values().to_vec()
}

fn infer(model: &ModelSpec, items: &ArrayRef) -> Result<Vec<f32>, RunError> {
    Networks::new(Backend::cpu()).infer(model, items).map(|outputs| numbers(&outputs))
}

#[track_caller]
fn assert_fatal(result: Result<Vec<f32>, RunError>, cause: &str) {
    let names_cause = matches!(&result, Err(RunError::Fatal(why)) if why.contains(cause));
    assert!(names_cause, "{result:?} is not about {cause}");
}

#[test]
fn the_cpu_passes_the_self_test_without_the_cuda_libraries() {
    crate::self_test::run(Backend::cpu()).unwrap();
    assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libtorch_cuda"));
}
