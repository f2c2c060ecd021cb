//! How many requests are in flight, and on which server.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use dj_sql_llm::testing::{Answer, Server};
use serde_json::json;

use crate::faults::closed_port;
use crate::job::*;

/// A server that refuses what is beyond its `slots`, and the most that it has had at once.
fn with_slots(slots: usize, latency: Duration) -> (Server, Arc<AtomicUsize>) {
    let (busy, peak) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let most = peak.clone();
    let server = Server::start(move |request| {
        let take = |count| (count < slots).then_some(count + 1);
        let Ok(others) = busy.fetch_update(SeqCst, SeqCst, take) else {
            return Answer::error(429, "full");
        };
        most.fetch_max(others + 1, SeqCst);
        thread::sleep(latency);
        busy.fetch_sub(1, SeqCst);
        echo(request)
    });
    (server, peak)
}

#[test]
fn the_window_grows_until_the_server_is_full() {
    let (server, peak) = with_slots(100, Duration::from_millis(500));
    assert_echoed(Job::new().run_many(&llm(&server, json!({})), 500, 200));
    assert_eq!(peak.load(SeqCst), 100);
}

#[test]
fn a_small_server_is_seldom_overrun() {
    let ((server, _), job) = (with_slots(8, Duration::from_millis(50)), Job::new());
    assert_echoed(job.run_many(&llm(&server, json!({})), 300, 100));
    assert!(job.usage()[2] < 150, "{:?}", job.usage());
}

#[test]
fn the_faster_server_gets_more() {
    let servers = [20, 1000].map(|ms| with_slots(100, Duration::from_millis(ms)).0);
    let operator = llm(&servers[0], json!({"base_url": servers.each_ref().map(Server::url)}));
    assert_echoed(Job::new().run_many(&operator, 100, 8));
    let [fast, slow] = servers.map(|it| it.requests().len());
    assert!(slow > 0 && fast > 2 * slow, "{fast} and {slow}");
}

#[test]
fn servers_that_are_down_are_avoided() {
    let (sound, broken) = (Server::start(echo), Server::start(|_| Answer::error(500, "down")));
    let ((absent, _port), job) = (closed_port(), Job::new());
    let urls = [sound.url(), broken.url(), absent];
    assert_echoed(job.run_many(&llm(&sound, json!({"base_url": urls, "patience": 0.1})), 300, 8));
    assert!(job.usage()[2] < 60, "{:?}", job.usage());
}

#[test]
fn a_server_that_is_back_gets_work_again() {
    let (sound, mended) = (Server::start(echo), scripted(vec![Answer::dropped(); 3]));
    let (operator, job) =
        (llm(&sound, json!({"base_url": [sound.url(), mended.url()]})), Job::new());
    until(|| {
        assert_echoed(job.run_many(&operator, 8, 8));
        mended.requests().len() > 20
    });
}
