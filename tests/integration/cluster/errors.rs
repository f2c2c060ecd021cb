//! What a user is told when the cluster cannot do a job.

use std::fs;
use std::net::TcpListener;

use dj_sql_store::testing::{Response, Server};

use super::rig::{Cluster, Process, corpus};
use crate::scratch::{Outcome, Scratch};

fn host() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim().to_owned()
}

#[test]
fn a_scheduler_that_is_not_there_or_is_another_fails_the_job() {
    let scratch = Scratch::new();
    let run = |url: &str| scratch.run(&["--cluster", url, "-c", "SELECT 1"]);
    run("ray://127.0.0.1:1").fails(2, &["df://HOST:PORT"]);
    run("df://127.0.0.1:1").fails(1, &["cannot reach the scheduler at df://127.0.0.1:1"]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    run(&format!("df://{address}")).fails(1, &["does not answer"]);
    scratch
        .run(&["cluster", "scheduler", "--bind", &address])
        .fails(1, &["cannot serve at", &address]);

    let url = |server: &Server| server.endpoint().replace("http", "df");
    run(&url(&Server::start(|_, _| Response::new(200, "hello"))))
        .fails(1, &["not a dj-sql scheduler"]);
    let later = Server::start(|_, _| Response::new(409, "").with("dj-sql-version", "99.0.0"));
    let words = [&url(&later), "dj-sql 99.0.0", env!("CARGO_PKG_VERSION")];
    run(&url(&later)).fails(1, &words);
    scratch.run(&["cluster", "executor", "--scheduler", &url(&later)]).fails(1, &words);
}

#[test]
fn an_executor_that_lacks_something_is_named() {
    let (mut cluster, scratch) = (Cluster::of(0), Scratch::with("in.jsonl", corpus(40)));
    cluster.add(|it| _ = it.env("DJ_SQL_WORKER", "/no/such/worker"));
    let (place, run) =
        (format!("on {} (process ", host()), |sql| scratch.run(&cluster.args(&["-c", sql])));
    run("SELECT embed(text) FROM 'in.jsonl'").fails(1, &[&place, "/no/such/worker"]);
    run("SELECT * FROM 'in.jsonl' WHERE stopwords_filter(text)")
        .fails(1, &[&place, "stopwords.json"]);
    run("SET dj.skip_op_error = false; SELECT image_width(['a.png']) FROM 'in.jsonl'")
        .fails(1, &[&place, "a.png"]);
    let deeper = scratch
        .command(&cluster.args(&["-c", "FROM 'in.jsonl'"]))
        .env("DJ_SQL_MAX_JSON_DEPTH", "300")
        .output();
    assert!(
        String::from_utf8(deeper.unwrap().stderr)
            .unwrap()
            .contains("DJ_SQL_MAX_JSON_DEPTH is 256 here")
    );
    // The same executor still works.
    run("FROM 'in.jsonl'").ok();
}

#[test]
fn a_path_that_an_executor_does_not_share_is_named() {
    for (gone, words) in
        [("in.jsonl", "no such file or folder: in.jsonl"), ("shared", "--cluster-dir")]
    {
        let (mut cluster, scratch) = (Cluster::of(0), Scratch::with("in.jsonl", corpus(40)));
        let args = cluster.args(&["-c", "FROM 'in.jsonl'", "--cluster-dir", "shared"]);
        let mut client = Process::start(&mut scratch.command(&args));
        client.until("has no executor");
        fs::rename(scratch.path(gone), scratch.path("elsewhere")).unwrap();
        cluster.add(|_| ());
        client.outcome().fails(1, &[&format!("on {} (process ", host()), words]);
    }
}

#[test]
fn a_recipe_that_has_changed_since_the_client_read_it_is_refused() {
    let (mut cluster, scratch) = (Cluster::of(0), Scratch::with("in.jsonl", corpus(40)));
    let write = |least| {
        scratch.write("r.yaml", format!("process: [text_length_filter: {{min_len: {least}}}]"))
    };
    write(10);
    let args = cluster.args(&["-c", "SELECT * FROM recipe('r.yaml', 'in.jsonl')"]);
    let mut client = Process::start(&mut scratch.command(&args));
    client.until("has no executor");
    write(11);
    cluster.add(|_| ());
    client.outcome().fails(1, &[&host(), "the recipe r.yaml is not the one"]);
}

#[test]
fn a_checkpoint_in_which_every_row_is_rejected_is_not_kept() {
    let (cluster, scratch) =
        (Cluster::of(1), Scratch::with("in.jsonl", "{\"images\": [\"a.jpg\"]}"));
    let args = cluster.args(&[
        "--resume",
        "-c",
        "COPY (SELECT image_width(images) FROM 'in.jsonl') TO 'o.jsonl'",
    ]);
    scratch.run(&args).fails(1, &["every row was rejected", "a.jpg"]);
    fs::copy("tests/reference/images/photo.jpg", scratch.path("a.jpg")).unwrap();
    scratch.run(&args).ok();
}

#[test]
fn python_runs_only_on_an_executor_that_allows_it() {
    let (mut cluster, scratch) = (Cluster::of(1), Scratch::with("in.jsonl", corpus(40)));
    let recipe = "process:\n- python_lambda_mapper: {lambda_str: 'lambda s: {**s, \"text\": s[\"text\"][:2]}'}";
    let run = |cluster: &Cluster| -> Outcome { scratch.recipe(recipe, &cluster.args(&[])) };
    run(&cluster).fails(1, &[&host(), "--allow-python"]);
    assert!(!scratch.path("out/o.jsonl").exists());
    cluster.executors.clear();
    cluster.add(|it| _ = it.arg("--allow-python"));
    run(&cluster).ok();
    assert_eq!(scratch.rows("out/o.jsonl")[0]["text"], "sh");
}

#[test]
fn what_only_the_client_has_is_refused() {
    let (cluster, scratch) = (Cluster::of(1), Scratch::with("in.csv", "a\n1\n"));
    let external = "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'in.csv'; COPY t TO 'o.csv'";
    scratch.run(&cluster.args(&["-c", external])).fails(1, &["cannot read the table t"]);
    let replaced = "CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS SELECT * FROM t; \
                    CREATE OR REPLACE TABLE t AS SELECT 2 AS a; SELECT * FROM 'in.csv', v, t";
    scratch.run(&cluster.args(&["-c", replaced])).fails(1, &["an earlier table with the name t"]);
    let mut piped = scratch.command(&cluster.args(&["-c", "FROM files('-', format => 'csv')"]));
    Outcome::of(piped.stdin(fs::File::open(scratch.path("in.csv")).unwrap()))
        .fails(1, &["a pipe of this machine"]);
}
