use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, fs, thread};

use dj_sql_core::Device;
use dj_sql_wire::RunError;
use serde_json::json;

use crate::driver::*;

/// Far longer than anything here takes. It only keeps a failing test from hanging.
fn eventually(mut condition: impl FnMut() -> bool) {
    let mut tries = (0..6000).inspect(|_| thread::sleep(Duration::from_millis(20)));
    assert!(tries.any(|_| condition()));
}

fn is_gone(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

/// This program, running only the test called `name`.
fn again(name: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &format!("processes::{name}"), "--nocapture"]);
    command.env(AGAIN, "1").env("DJ_SQL_PYTHON", python());
    command
}

fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_has(&text, "ok. 1 passed");
}

#[test]
fn a_dead_process_gives_its_last_words_and_is_replaced() {
    let code = "import os\nif a: print('farewell'); os._exit(7)\nreturn a";
    let function = function(code, "Int64");
    let crash = RunError::Crashed("Python ended with exit status: 7\n  farewell".into());
    assert_eq!(function.run(&numbers(&[0, 1])), Err(crash));
    let specimen = function.inference.specimen().unwrap();
    assert_eq!(function.inference.run(&specimen, &Seat(Device::Cpu)).unwrap().len(), 1);
    assert_eq!(function.values(&numbers(&[0])), ["0"]);
}

#[test]
fn a_child_that_holds_the_pipes_does_not_hide_a_crash() {
    let code = "import os, time\nif os.fork() == 0: time.sleep(1000)\nos._exit(1)\nreturn";
    let crash = RunError::Crashed("Python ended with exit status: 1".into());
    assert_eq!(function(code, "Int64").run(&numbers(&[0])), Err(crash));
}

#[test]
fn each_running_batch_has_a_process_which_ends_with_the_operator() {
    let folder = tempfile::tempdir().unwrap();
    // Neither returns before both have begun.
    let code = format!(
        "import os, subprocess, time\nassert os.getpgrp() == os.getpid()\nos.chdir({:?})\n\
         open(str(a), 'w').close()\nwhile len(os.listdir()) < 2: time.sleep(0.01)\n\
         return f\"{{os.getpid()}} {{subprocess.Popen(['sleep', '1000']).pid}}\"",
        folder.path()
    );
    let function = function(&code, "Utf8");
    let pids = thread::scope(|scope| {
        let other = scope.spawn(|| function.values(&numbers(&[1])));
        [function.values(&numbers(&[2])), other.join().unwrap()].concat().join(" ")
    });
    assert_eq!(pids.split(' ').filter(|pid| !is_gone(pid)).count(), 4);
    drop(function);
    eventually(|| pids.split(' ').all(is_gone));
}

#[test]
fn cancelling_ends_a_batch_that_would_not() {
    let folder = tempfile::tempdir().unwrap();
    let mark = folder.path().join("begun");
    let code = format!("open({mark:?}, 'w').close()\nwhile a: pass\nreturn a");
    let mut function = function(&code, "Int64");
    thread::scope(|scope| {
        let batch = scope.spawn(|| function.fatal(&numbers(&[1])));
        eventually(|| mark.exists());
        function.access.cancelled.store(true, Ordering::Relaxed);
        assert_eq!(batch.join().unwrap(), "the job was cancelled");
    });
    function.access = Default::default();
    assert_eq!(function.values(&numbers(&[0])), ["0"]);
}

#[test]
fn a_busy_process_dies_with_a_killed_engine() {
    if env::var_os(AGAIN).is_some() {
        function("import os\nprint(os.getpid())\nwhile True: pass\nreturn", "Int64")
            .values(&numbers(&[1]));
    }
    let mut engine = again("a_busy_process_dies_with_a_killed_engine");
    let mut engine = engine.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = BufReader::new(engine.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(!is_gone(&pid), "{pid}");
    engine.kill().and_then(|()| engine.wait()).unwrap();
    eventually(|| is_gone(&pid));
}

#[test]
fn a_process_sees_its_own_device_and_one_thread() {
    if env::var_os(AGAIN).is_none() {
        let mut again = again("a_process_sees_its_own_device_and_one_thread");
        assert_passes(again.envs([("CUDA_VISIBLE_DEVICES", "3,GPU-ab"), ("OMP_NUM_THREADS", "8")]));
        return assert_passes(again.env_remove("CUDA_VISIBLE_DEVICES"));
    }
    let code = "import os, pyarrow\n\
                return f\"{DEVICE} [{os.environ['CUDA_VISIBLE_DEVICES']}] {pyarrow.cpu_count()}\"";
    let mut function = function(code, "Utf8");
    assert_eq!(function.values(&numbers(&[1])), ["cpu [] 1"]);
    function.device = Device::Cuda(1);
    let id = if env::var_os("CUDA_VISIBLE_DEVICES").is_some() { "GPU-ab" } else { "1" };
    assert_eq!(function.values(&numbers(&[1])), [format!("cuda [{id}] 1")]);
}

#[test]
fn an_unusable_python_is_named_with_advice() {
    if let Ok(expected) = env::var(AGAIN) {
        let why = refusal("python", json!({"code": "return 1"}));
        assert_has(&why, &expected);
        return assert_has(&why, "pip install pyarrow");
    }
    let folder = tempfile::tempdir().unwrap();
    let without_packages = format!("exec {:?} -S \"$@\"", python());
    for (name, script, expected) in [
        ("absent", None, "absent cannot start"),
        ("bare", Some(without_packages.as_str()), "bare cannot import pyarrow"),
        ("broken", Some("echo sorry >&2; exit 4"), "broken ended with exit status: 4\n  sorry"),
        ("new", Some("read x; echo dj-sql python: protocol 99"), "speaks protocol 99"),
    ] {
        let path = folder.path().join(name);
        if let Some(script) = script {
            fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut again = again("an_unusable_python_is_named_with_advice");
        assert_passes(again.env(AGAIN, expected).env("DJ_SQL_PYTHON", path));
    }
}
