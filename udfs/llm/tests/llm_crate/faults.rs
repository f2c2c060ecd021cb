//! What is retried, what costs a row, and what ends the job.

use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use dj_sql_llm::testing::{Answer, Server};
use serde_json::json;

use crate::job::*;

const HOUR: Duration = Duration::from_secs(3600);

/// A URL that refuses connections. Its port is one end of a connection, so no other test can get it.
pub fn closed_port() -> (String, impl Sized) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (format!("http://{}/v1", stream.local_addr().unwrap()), (listener, stream))
}

#[test]
fn what_may_pass_is_retried() {
    let wrapped = Answer::status(200, json!({"error": {"code": 429, "message": "later"}}));
    let statuses = [408, 429, 500, 502, 503].map(|status| Answer::error(status, "later"));
    for failure in statuses.into_iter().chain([Answer::dropped(), wrapped]) {
        let (server, job) = (scripted([failure.clone()]), Job::new());
        assert_eq!(job.run(&llm(&server, json!({})), "a"), Ok(json!("a")), "{failure:?}");
        assert_eq!(job.usage()[2], 1, "{failure:?}");
    }
    let server = scripted([Answer::text("late").after(HOUR)]);
    assert_eq!(Job::new().run(&llm(&server, json!({"timeout": 1})), "a"), Ok(json!("a")));
}

#[test]
fn a_retry_comes_no_sooner_than_the_server_asks() {
    let limited = || Answer::error(429, "slow down");
    let dated = limited().header("Date", "Thu, 29 Feb 2024 23:59:59 GMT");
    for answer in [
        limited().header("Retry-After", "1"),
        limited().header("retry-after-ms", "1000"),
        dated.header("Retry-After", "Fri, 01 Mar 2024 00:00:00 GMT"),
    ] {
        let (server, start) = (scripted([answer]), Instant::now());
        assert_eq!(Job::new().run(&llm(&server, json!({})), "a"), Ok(json!("a")));
        assert!(start.elapsed() >= Duration::from_secs(1));
    }
    let server = scripted([limited().header("Retry-After", "1e99")]);
    assert_fatal(Job::new().run(&llm(&server, json!({})), "a"), "Run the job later");
}

#[test]
fn what_no_row_would_escape_ends_the_job_at_once() {
    let quota = Answer::status(429, json!({"error": {"code": "insufficient_quota"}}));
    for (answer, words) in [
        (Answer::error(401, "Incorrect API key"), "Check the key"),
        (Answer::error(404, "The model `m` does not exist"), "`m` does not exist"),
        (Answer::status(301, "").header("Location", "/elsewhere"), "redirect"),
        (quota, "quota is used up"),
        (Answer::error(400, "max_tokens is over the maximum context length"), "for any prompt"),
        (Answer::error(400, "Unsupported parameter: 'top_k'"), "'top_k'\nIt refuses this for any"),
        (Answer::error(500, "image input is not supported"), "can see images"),
    ] {
        let server = Server::start(move |_| answer.clone());
        for row in Job::new().run_many(&llm(&server, json!({})), 20, 1) {
            assert_fatal(row, words);
        }
        assert!(server.requests().len() <= 2);
    }
}

#[test]
fn a_rows_own_fault_costs_that_row() {
    let choice = |choice| Answer::status(200, json!({"choices": [choice]}));
    let too_long = [
        json!({"error": {"message": "Too many", "code": "context_length_exceeded"}}),
        json!({"object": "error", "message": "This model's maximum context length is 8 tokens."}),
        json!({"message": "The input (9 tokens) is longer than the model's context length (8 tokens)."}),
        json!({"error": {"message": "the request exceeds the available context size"}}),
    ];
    let too_long = too_long.map(|body| (Answer::status(400, body), "the prompt is too long"));
    for (answer, words) in too_long.into_iter().chain([
        (Answer::status(413, "<html>"), "the prompt is too long"),
        (Answer::error(400, "it breaks our content management policy"), "content filter"),
        (Answer::error(400, "cannot decode the image"), "answers 400: cannot decode"),
        (Answer::ending("half", "length"), "cut off"),
        (Answer::ending("", "content_filter"), "content filter"),
        (Answer::ending("half", "abort"), "malformed"),
        (choice(json!({"message": {"content": null, "refusal": "No."}})), "refuses: No."),
        (choice(json!({"message": {"content": null}})), "null"),
        (choice(json!({"message": {"content": 3}})), "not text"),
        (Answer::status(200, "{\"choices\": ["), "malformed"),
        (Answer::error(500, "it crashed"), "fails where others pass"),
        (Answer::text("late").after(HOUR), "timeout"),
    ]) {
        let (server, job) = (picky(answer), Job::new());
        let operator = llm(&server, json!({"timeout": 1}));
        assert_rejected(job.run(&operator, "bad"), words);
        assert_eq!(job.run(&operator, "good"), Ok(json!("good")));
    }
    let server = picky(Answer::ending("half", "length"));
    assert_eq!(
        Job::new().run(&llm(&server, json!({"allow_truncated": true})), "bad"),
        Ok(json!("half"))
    );
}

#[test]
fn a_server_that_is_not_there_ends_the_job() {
    let (url, _port) = closed_port();
    assert_fatal(
        Job::new().run(&try_llm(&url, json!({})).unwrap(), "a"),
        "that the server is running",
    );
}

#[test]
fn a_server_that_stays_down_rejects_no_row() {
    for failure in [Answer::error(500, "down"), Answer::error(503, "down"), Answer::dropped()] {
        let server =
            Server::start(move |it| if it.prompt() == "up" { echo(it) } else { failure.clone() });
        let (operator, job) = (llm(&server, json!({"patience": 1})), Job::new());
        assert_eq!(job.run(&operator, "up"), Ok(json!("up")));
        for row in job.run_many(&operator, 40, 20) {
            assert_fatal(row, "stays down");
        }
    }
}

#[test]
fn an_outage_that_passes_costs_no_row() {
    // Four tries of each row, and three of the probe that they then wait for.
    let server = scripted(vec![Answer::error(502, "down"); 4 * 10 + 3]);
    assert_echoed(Job::new().run_many(&llm(&server, json!({})), 30, 10));
}

#[test]
fn no_secret_is_in_an_error() {
    let server = Server::start(|it| {
        let words = format!("{} {} hunter/22 {KEY}", it.path, it.headers["authorization"]);
        Answer::error(401, &words)
    });
    let url = server.url().replace("//", "//alice:hunter%2F22@") + "?token=s3cr3t";
    let error =
        assert_fatal(Job::new().run(&try_llm(&url, json!({})).unwrap(), "a"), &server.url());
    let basic = "YWxpY2U6aHVudGVyLzIy";
    assert_eq!(server.requests()[0].headers["authorization"], format!("Basic {basic}"));
    assert!(
        [KEY, "alice", "hunter", "s3cr3t", basic].iter().all(|it| !error.contains(it)),
        "{error}"
    );
}

#[test]
fn cancelling_ends_every_wait() {
    for answer in
        [Answer::text("late").after(HOUR), Answer::error(429, "").header("Retry-After", "500")]
    {
        let (server, job) = (Server::start(move |_| answer.clone()), Job::new());
        thread::scope(|scope| {
            let rows = scope.spawn(|| job.run_many(&llm(&server, json!({})), 50, 50));
            until(|| !server.requests().is_empty());
            job.access.cancelled.store(true, SeqCst);
            for row in rows.join().unwrap() {
                assert_fatal(row, "cancelled");
            }
        });
    }
}
