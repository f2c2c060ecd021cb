//! Executors, schedulers and clients that die or come late.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dj_sql_llm::testing::{Answer, Server};
use serde_json::json;

use super::rig::{Cluster, Process, Results, inputs};
use crate::output::signal;
use crate::scratch::{Scratch, lines, until};

const JOB: [&str; 2] = [
    "-c",
    "COPY (SELECT * FROM dedup_minhash((SELECT * REPLACE (clean_links(text) AS text) FROM 'in')) \
     WHERE words_num_filter(text, min_num => 20)) TO 'out/o.jsonl'",
];

/// What an executor says as it starts a task of each of that job's rounds.
const PHASES: [&str; 7] = [
    "finding columns",
    "counting lines",
    "signing rows",
    "matching keys",
    "deciding on duplicates",
    "writing rows",
    "joining parts",
];

/// Its inputs, and what it gives on this machine.
fn job() -> (Scratch, Results) {
    let scratch = inputs(1200);
    scratch.run(&JOB).ok();
    let expected = Results::of(&scratch);
    fs::remove_dir_all(scratch.path("out")).unwrap();
    (scratch, expected)
}

#[test]
fn an_executor_is_killed_in_each_phase_and_another_joins_late() {
    let ((scratch, expected), mut cluster) = (job(), Cluster::of(0));
    let mut client = Process::start(&mut scratch.command(&cluster.args(&JOB)));
    assert!(client.until("has no executor").contains(&format!("--scheduler {}", cluster.url)));
    for phase in PHASES {
        let executor = cluster.add(|_| ());
        executor.until(phase);
        executor.child.kill().unwrap();
    }
    (0..2).for_each(|_| _ = cluster.add(|_| ()));
    client.outcome().ok();
    expected.assert_equal(&Results::of(&scratch), "after the kills");
}

#[test]
fn an_executor_that_was_given_up_comes_back_and_gives_no_row_twice() {
    let ((scratch, expected), mut cluster) = (job(), Cluster::of(1));
    let client = Process::start(&mut scratch.command(&cluster.args(&JOB)));
    cluster.executors[0].until("signing rows");
    signal(&cluster.executors[0].child, libc::SIGSTOP);
    cluster.add(|_| ()).until("writing rows");
    signal(&cluster.executors[0].child, libc::SIGCONT);
    client.outcome().ok();
    expected.assert_equal(&Results::of(&scratch), "after the stop");
}

/// Starts the job with `--resume`, and holds its one executor still once the rows are signed.
fn halfway(cluster: &mut Cluster, scratch: &Scratch) -> Process {
    let client = Process::start(scratch.command(&cluster.args(&JOB)).arg("--resume"));
    cluster.executors[0].until("matching keys");
    signal(&cluster.executors[0].child, libc::SIGSTOP);
    client
}

/// Runs the job to its end, and gives its messages.
fn resume(cluster: &Cluster, scratch: &Scratch, expected: &Results) -> String {
    assert!(!scratch.path("out/o.jsonl").exists());
    signal(&cluster.executors[0].child, libc::SIGCONT);
    let stderr = scratch.run(&[&cluster.args(&JOB)[..], &["--resume"]].concat()).ok().stderr;
    expected.assert_equal(&Results::of(scratch), "after resuming");
    stderr
}

#[track_caller]
fn assert_has_skipped(stderr: &str) {
    let note = stderr.lines().find(|line| line.contains("had been done before")).expect(stderr);
    assert!(note.split(' ').nth(1).unwrap().parse::<usize>().unwrap() >= 5, "{note}");
}

#[test]
fn a_job_resumes_after_its_scheduler_has_died() {
    let ((scratch, expected), mut cluster) = (job(), Cluster::of(1));
    let client = halfway(&mut cluster, &scratch);
    cluster.scheduler = None;
    client.outcome().fails(1, &["cannot reach the scheduler", &cluster.url]);
    cluster.start_scheduler();
    assert_has_skipped(&resume(&cluster, &scratch, &expected));
}

#[test]
fn a_job_resumes_after_its_client_has_died_unless_its_input_has_changed() {
    let ((scratch, expected), mut cluster) = (job(), Cluster::of(1));
    drop(halfway(&mut cluster, &scratch));
    assert_has_skipped(&resume(&cluster, &scratch, &expected));

    fs::remove_dir_all(scratch.path("out")).unwrap();
    cluster.executors[0].messages();
    drop(halfway(&mut cluster, &scratch));
    scratch.write("in/2-00.jsonl", scratch.read("in/2-00.jsonl"));
    let Results { mut files, .. } = expected;
    files.remove("out/_o.run/job.json");
    signal(&cluster.executors[0].child, libc::SIGCONT);
    let stderr = scratch.run(&[&cluster.args(&JOB)[..], &["--resume"]].concat()).ok().stderr;
    assert!(
        stderr.contains("starting afresh") && stderr.contains("2-00.jsonl has changed"),
        "{stderr}"
    );
    assert!(files.iter().all(|(name, it)| *it == Results::of(&scratch).files[name]));
}

#[test]
fn ctrl_c_stops_the_executors_and_leaves_nothing() {
    let is_over = Arc::new(AtomicBool::new(false));
    let over = is_over.clone();
    let server = Server::start(move |_| {
        until(|| over.load(Ordering::Relaxed));
        Answer::text("late")
    });
    let (cluster, scratch) =
        (Cluster::of(1), Scratch::with("in.jsonl", lines([json!({"text": "a"})])));
    let sql = format!(
        "COPY (SELECT llm(text, model => 'm', base_url => '{}') FROM 'in.jsonl') TO 'out/o.jsonl'",
        server.url()
    );
    let mut client = Process::start(&mut scratch.command(&cluster.args(&["-c", &sql])));
    until(|| !server.requests().is_empty());
    assert!(client.until("progress:").contains("reading"));
    signal(&client.child, libc::SIGINT);
    assert_eq!(client.outcome().code, Some(130));
    // The one executor takes another job, while the server still holds the request.
    assert!(scratch.run(&cluster.args(&["-c", "FROM 'in.jsonl'"])).ok().stdout.contains('a'));
    is_over.store(true, Ordering::Relaxed);
    assert!(
        scratch.names_in("out").iter().all(|it| it == "_o.run")
            && scratch.names_in("out/_o.run").is_empty()
    );
}
