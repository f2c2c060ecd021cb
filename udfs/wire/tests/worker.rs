//! The client against a real child process: this program itself, as a stand-in for the worker.
//!
//! It has its own `main`, because the test harness would refuse the worker's arguments.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{env, fs, io, process, thread};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use dj_sql_wire::{ModelSpec, RunError, Service, Task, Weights, Worker, pulse, serve};

fn main() {
    if env::args().nth(1).as_deref() == Some("--device") {
        return stand_in();
    }
    requests_run_together_and_get_their_own_replies();
    a_thread_is_reused_and_survives_errors();
    a_crash_reaches_every_caller_with_the_end_of_stderr();
    the_worker_has_its_own_group_and_is_reaped_on_drop();
    a_device_that_fails_or_hangs_as_it_starts_is_a_crash();
    a_slow_worker_is_waited_for_and_a_stopped_one_is_not();
    another_program_is_refused_with_the_remedy();
    serving_ends_with_its_input();
}

const PATIENCE: Duration = Duration::from_secs(60);

/// Does what the name of the model's folder says.
struct StandIn(Barrier);

impl Service for StandIn {
    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        match model.weights.path.to_str().unwrap() {
            "meet" => _ = self.0.wait(),
            "meet, then crash" => {
                if self.0.wait().is_leader() {
                    eprintln!("{}last words", "chatter\n".repeat(100_000));
                    process::exit(3);
                }
                thread::sleep(PATIENCE);
            }
            "plod" => (0..30).for_each(|_| {
                pulse();
                thread::sleep(Duration::from_millis(100));
            }),
            "thread" => return Ok(text(&format!("{:?}", thread::current().id()))),
            "process" => return Ok(text(&process::id().to_string())),
            "exhaust" => return Err(RunError::OutOfMemory("full".to_owned())),
            other => panic!("{other}"),
        }
        Ok(items.clone())
    }

    fn release(&self, _: &[Weights]) -> Result<(), RunError> {
        Ok(())
    }
}

fn stand_in() {
    print!("a library prints this while it loads");
    let start = || match env::var("CUDA_VISIBLE_DEVICES").unwrap().as_str() {
        "" => Ok(StandIn(Barrier::new(4))),
        "stuck" => loop {
            thread::park();
        },
        device => Err(RunError::Fatal(format!("no {device}"))),
    };
    serve(io::stdin(), io::stdout(), start).unwrap();
}

fn model(order: &str) -> ModelSpec {
    let weights = Weights { path: order.into(), stamp: 0, dtype: Default::default() };
    ModelSpec { weights, task: Task::ClassifyText }
}

fn text(value: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![value]))
}

fn spawn(cuda_device: Option<&str>) -> Result<Worker, RunError> {
    Worker::spawn(&env::current_exe().unwrap(), cuda_device, PATIENCE)
}

fn ask(worker: &Worker, order: &str, item: &str) -> Result<String, RunError> {
    let outputs = worker.infer(&model(order), &text(item), PATIENCE)?;
    Ok(outputs.as_string::<i32>().value(0).to_owned())
}

fn requests_run_together_and_get_their_own_replies() {
    let worker = &spawn(None).unwrap();
    thread::scope(|scope| {
        for item in ["a", "b", "c", "d"].map(|letter| letter.repeat(1 << 20)) {
            scope.spawn(move || assert!(ask(worker, "meet", &item) == Ok(item)));
        }
    });
}

fn a_thread_is_reused_and_survives_errors() {
    let worker = spawn(None).unwrap();
    let first = ask(&worker, "thread", "").unwrap();
    assert_eq!(ask(&worker, "exhaust", ""), Err(RunError::OutOfMemory("full".to_owned())));
    assert!(matches!(ask(&worker, "panic", ""), Err(RunError::Batch(_))));
    assert_eq!(ask(&worker, "thread", ""), Ok(first));
    assert!(worker.is_alive());
}

fn a_crash_reaches_every_caller_with_the_end_of_stderr() {
    let worker = spawn(None).unwrap();
    let expect_crash = || {
        let Err(RunError::Crashed(why)) = ask(&worker, "meet, then crash", "") else { panic!() };
        assert!(why.contains("exit status: 3") && why.ends_with("last words"), "{why}");
        assert!(why.lines().count() < 10 && !worker.is_alive());
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(expect_crash);
        }
    });
    expect_crash();
}

fn the_worker_has_its_own_group_and_is_reaped_on_drop() {
    let worker = spawn(None).unwrap();
    let id = ask(&worker, "process", "").unwrap();
    let entry = Path::new("/proc").join(&id);
    let status = fs::read_to_string(entry.join("stat")).unwrap();
    let group = status.rsplit_once(") ").unwrap().1.split(' ').nth(2);
    assert_eq!(group, Some(id.as_str()));
    drop(worker);
    assert!(!entry.exists());
}

fn a_device_that_fails_or_hangs_as_it_starts_is_a_crash() {
    assert_eq!(spawn(Some("GPU-1")).err(), Some(RunError::Crashed("no GPU-1".to_owned())));
    let stuck = Worker::spawn(&env::current_exe().unwrap(), Some("stuck"), Duration::from_secs(1));
    assert_eq!(stuck.err(), Some(RunError::Crashed("the model worker hung for 1s".to_owned())));
}

fn a_slow_worker_is_waited_for_and_a_stopped_one_is_not() {
    let (worker, patience) = (spawn(None).unwrap(), Duration::from_secs(2));
    assert!(worker.infer(&model("plod"), &text(""), patience).is_ok());
    let id = ask(&worker, "process", "").unwrap();
    // SAFETY: this only sends a signal, to a child of this process.
    unsafe { libc::kill(id.parse().unwrap(), libc::SIGSTOP) };
    // More than a pipe holds.
    let hung = worker.infer(&model("plod"), &text(&"x".repeat(4 << 20)), patience);
    assert_eq!(hung.err(), Some(RunError::Crashed("the model worker hung for 2s".to_owned())));
    assert!(!worker.is_alive() && !Path::new("/proc").join(id).exists());
}

fn another_program_is_refused_with_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("worker");
    for (script, cause) in [
        ("echo dj-sql worker protocol 0; exec cat", "protocol 0"),
        ("echo a library is missing >&2; exit 127", "a library is missing"),
        ("exec yes", "gives no version"),
    ] {
        fs::write(&program, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        let Err(RunError::Fatal(why)) = Worker::spawn(&program, None, PATIENCE) else {
            panic!("{script}")
        };
        assert!(why.contains(cause) && why.contains("scripts/install-models"), "{why}");
    }
}

fn serving_ends_with_its_input() {
    serve(io::empty(), io::sink(), || Ok(StandIn(Barrier::new(1)))).unwrap();
}
