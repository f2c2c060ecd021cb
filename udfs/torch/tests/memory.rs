//! The worker's memory, as the kernel sees it. This is the only test here, so it has one child.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, ptr};

use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, LargeListArray};
use dj_sql_wire::{Dtype, ModelSpec, RunError, Task, Weights, Worker};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

fn only_child() -> i32 {
    let threads = fs::read_dir("/proc/self/task").unwrap().map(|thread| thread.unwrap().path());
    let children: String = threads.flat_map(|it| fs::read_to_string(it.join("children"))).collect();
    children.trim().parse().unwrap()
}

fn mebibytes(process: i32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

fn limit_data(process: i32, bytes: u64) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`, and the old limit is not asked for.
    assert_eq!(unsafe { libc::prlimit(process, libc::RLIMIT_DATA, &limit, ptr::null_mut()) }, 0);
}

#[test]
fn memory_returns_after_a_release_and_after_a_load_that_does_not_fit() {
    let folder = TempDir::new().unwrap();
    let written = Command::new(Path::new(env!("LIBTORCH")).with_file_name("venv/bin/python"))
        .args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/checkpoints.py")])
        .args([folder.path(), "--full-size".as_ref(), "bert".as_ref()])
        .status();
    assert!(written.unwrap().success());
    let path = folder.path().join("bert");
    let size = fs::metadata(path.join("model.safetensors")).unwrap().len() >> 20;
    let weights = Weights { path, stamp: 0, dtype: Dtype::Float32 };
    let model = ModelSpec { weights: weights.clone(), task: Task::ClassifyText };
    let text = [Some([Some(3), Some(4)])];
    let items: ArrayRef = Arc::new(LargeListArray::from_iter_primitive::<UInt32Type, _, _>(text));

    let worker =
        Worker::spawn(env!("CARGO_BIN_EXE_dj-sql-torch").as_ref(), None, PATIENCE).unwrap();
    let process = only_child();
    let idle = mebibytes(process, "RssAnon");
    let growth = || mebibytes(process, "RssAnon").saturating_sub(idle);

    limit_data(process, (mebibytes(process, "VmData") + size * 3 / 4) << 20);
    let result = worker.infer(&model, &items, PATIENCE);
    assert!(matches!(result, Err(RunError::OutOfMemory(_))), "{result:?}");
    assert!(growth() < size / 5, "{} of {size} MiB are left", growth());

    limit_data(process, libc::RLIM_INFINITY);
    let first = worker.infer(&model, &items, PATIENCE).unwrap();
    let peak = mebibytes(process, "VmHWM") - mebibytes(process, "RssFile") - idle;
    assert!(growth() > size * 9 / 10 && peak < size * 5 / 4, "{} and {peak} of {size}", growth());
    println!("size {size} loaded {} peak {peak}", growth());

    worker.release(&[weights], PATIENCE).unwrap();
    println!("released {}", growth());
    assert!(growth() < size / 5, "{} of {size} MiB are left", growth());
    assert_eq!(&worker.infer(&model, &items, PATIENCE).unwrap(), &first);
}
