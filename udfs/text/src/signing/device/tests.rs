//! The driver is found through the environment, so each test with one runs again in a child.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use arrow_array::StringViewArray;
use dj_sql_core::{Progress, Signer};
use dj_sql_wire::ModelSpec;
use serde_json::{Value, json};

use super::*;
use crate::deduplicators::minhash::MinHashDeduplicator;
use crate::testing::{SAMPLE, signer};

const WHOLE_DRIVER: &[&str] = &["driver.c", "kernels.cpp"];
const IS_CHILD: &str = "DJ_SQL_TEST_HAS_STAND_IN";

struct On(Device);

impl Partition for On {
    fn device(&self) -> Device {
        self.0
    }

    fn infer(&self, _: &ModelSpec, _: &ArrayRef) -> Result<ArrayRef, RunError> {
        unreachable!("MinHash needs no worker")
    }
}

impl Progress for On {
    fn download(&self, _: &str, _: u64, _: Option<u64>) {
        unreachable!("MinHash downloads nothing")
    }
}

/// Runs `check` with two stand-in cards, whose driver is built from `sources`.
fn with_driver(sources: &[&str], variables: &[(&str, &str)], check: impl FnOnce()) {
    if env::var_os(IS_CHILD).is_some() {
        return check();
    }
    let folder = tempfile::tempdir().unwrap();
    let mut compiler = Command::new("cc");
    compiler.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stand-ins"));
    compiler.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]).args(sources);
    assert!(compiler.arg("-o").arg(folder.path().join("libcuda.so")).status().unwrap().success());
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]).current_dir(&folder);
    child.env(IS_CHILD, "1").env("LD_LIBRARY_PATH", folder.path()).envs(variables.iter().copied());
    child.env("STAND_IN_FREE_MIB", "1000 1000").env_remove("CUDA_VISIBLE_DEVICES");
    let report = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

fn load(signer: Arc<dyn Signer>) -> Arc<dyn Inference> {
    let setup = Setup { dtype: None, progress: &On(Device::Cpu) };
    signer.on_device().unwrap().load(&setup).unwrap()
}

fn prepare(inference: &dyn Inference, texts: &StringViewArray) -> Prepared {
    let input: ArrayRef = Arc::new(texts.clone());
    inference.prepare(&Rows {
        input: &input,
        second: None,
        folders: &vec![None; texts.len()],
        access: &Default::default(),
    })
}

/// Takes texts through the three stages, and holds the result equal to `sign`.
fn compare(arguments: Value, device: Device) -> Result<(), RunError> {
    // One shingle of every length around the ends of two blocks, and a text of several pieces.
    let mut texts: Vec<String> = (0..140).map(|length| "x".repeat(length)).collect();
    texts.extend([SAMPLE.to_owned(), (0..5000).map(|number| format!("é{number}, ")).collect()]);
    let (texts, signer) = (texts.into(), signer::<MinHashDeduplicator>(arguments));
    let inference = load(signer.clone());
    let Prepared { items, rows, .. } = prepare(&*inference, &texts);
    let counts: Vec<usize> = rows.into_iter().map(Result::unwrap).collect();
    assert!(counts[texts.len() - 1] > 1);
    let outputs = inference.run(&items, &On(device))?;
    let (found, notice) =
        (inference.finish(Some(&outputs), &counts).unwrap(), signer.take_notice());
    assert_eq!(&found, &signer.sign(&texts).signatures);
    assert_eq!(notice, signer.take_notice());
    Ok(())
}

fn compare_all(device: Device) {
    compare(json!({}), device).unwrap();
    compare(json!({"short_texts": "merge", "num_permutations": 1}), device).unwrap();
    compare(json!({"tokenization": "character", "num_permutations": 37}), device).unwrap();
}

fn assert_fatal(cause: &str) {
    let outcome = compare(json!({}), Device::Cuda(0));
    assert!(matches!(&outcome, Err(RunError::Fatal(why)) if why.contains(cause)), "{outcome:?}");
}

#[test]
fn the_cpu_signs_as_the_signer_does() {
    compare_all(Device::Cpu);
}

#[test]
fn a_rejected_row_has_no_items() {
    let inference = load(signer::<MinHashDeduplicator>(json!({"ignore_pattern": r"(a|aa)+\1b"})));
    let runaway = "a".repeat(60) + "!b";
    let Prepared { items, rows, .. } = prepare(&*inference, &vec![&*runaway, "x"].into());
    assert!(matches!((items.len(), &*rows), (1, [Err(_), Ok(1)])));
}

#[test]
fn the_chosen_card_signs_as_the_signer_does() {
    with_driver(WHOLE_DRIVER, &[], || {
        compare_all(Device::Cuda(1));
        assert_eq!(fs::read_to_string("launches.log").unwrap(), "1\n1\n1\n");
    });
}

#[test]
fn a_batch_that_is_too_large_is_out_of_memory_and_a_smaller_one_runs() {
    with_driver(WHOLE_DRIVER, &[("STAND_IN_MAX_ALLOCATION", "10000")], || {
        assert!(matches!(compare(json!({}), Device::Cuda(0)), Err(RunError::OutOfMemory(_))));
        let inference = load(signer::<MinHashDeduplicator>(json!({})));
        let run = |device| inference.run(&inference.specimen().unwrap(), &On(device)).unwrap();
        assert_eq!(&run(Device::Cuda(0)), &run(Device::Cpu));
    });
}

#[test]
fn a_fault_blames_no_row() {
    let odd = [("STAND_IN_DRIVER", "kernel-fault")];
    with_driver(WHOLE_DRIVER, &odd, || assert_fatal("CUDA_ERROR_ILLEGAL_ADDRESS"));
}

#[test]
fn refused_ptx_says_which_driver_is_needed() {
    let odd = [("STAND_IN_DRIVER", "refuses-ptx")];
    with_driver(WHOLE_DRIVER, &odd, || assert_fatal("needs a driver for CUDA 12.0"));
}

#[test]
fn a_missing_function_is_named() {
    with_driver(&["driver.c"], &[], || assert_fatal("it has no cuModuleLoadData"));
}
