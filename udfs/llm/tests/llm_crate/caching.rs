//! The cache, and the caps that rely on it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use dj_sql_llm::testing::{Answer, Server};
use serde_json::json;
use tempfile::tempdir;

use crate::job::*;

fn walk(folder: &Path) -> Vec<PathBuf> {
    let inside = fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    inside.flat_map(|path| walk(&path).into_iter().chain([path])).collect()
}

/// Each reply is another number.
fn counting(delay: Duration) -> Server {
    let count = AtomicUsize::new(0);
    Server::start(move |_| Answer::text(count.fetch_add(1, SeqCst).to_string()).after(delay))
}

#[test]
fn a_rerun_sends_nothing_even_for_rejected_rows() {
    let server = Server::start(|it| match &*it.prompt() {
        "1" => Answer::ending("half", "length"),
        "2" => Answer::error(400, &format!("maximum context length, dear {KEY}")),
        "3" => Answer::error(400, "a bad image"),
        _ => echo(it),
    });
    let (cache, operator) = (tempdir().unwrap(), llm(&server, json!({})));
    let first = Job::caching(cache.path()).run_many(&operator, 50, 8);
    let (sent, job) = (server.requests().len(), Job::caching(cache.path()));
    assert_eq!(first.iter().filter(|row| row.is_err()).count(), 3);
    assert_eq!(job.run_many(&llm(&server, json!({"api_key": "dummy-other"})), 50, 8), first);
    assert_eq!(job.run(&llm(&server, json!({"allow_truncated": true})), "1"), Ok(json!("half")));
    assert_eq!((server.requests().len(), job.usage()), (sent, [0, 51, 0, 0, 0, 0]));

    assert!(job.run(&operator, KEY).is_ok());
    for path in walk(cache.path()) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
        assert!(path.is_dir() || !fs::read_to_string(path).unwrap().contains(KEY));
    }
}

#[test]
fn whatever_could_change_a_reply_is_in_the_key() {
    let (one, other, cache) =
        (counting(Duration::ZERO), counting(Duration::ZERO), tempdir().unwrap());
    let is_sent = |more, prompt, row| {
        let job = Job::caching(cache.path());
        job.run_row(&llm(&one, more), prompt, row).unwrap();
        job.usage()[0] == 1
    };
    assert!(
        is_sent(json!({}), "a", 1) && is_sent(json!({}), "b", 1) && !is_sent(json!({}), "a", 2)
    );
    for more in [
        json!({"model": "n"}),
        json!({"system": "s"}),
        json!({"sample": 1}),
        json!({"per_row": true}),
        json!({"per_row": true, "sample": 1}),
        json!({"sampling_params": {"a": 1, "b": 2}}),
        json!({"base_url": other.url()}),
        json!({"base_url": [one.url(), other.url()]}),
    ] {
        assert!(is_sent(more.clone(), "a", 1) && !is_sent(more.clone(), "a", 1), "{more}");
    }
    assert!(is_sent(json!({"per_row": true}), "a", 2));
    assert!(!is_sent(json!({"base_url": [other.url() + "/", one.url()], "timeout": 9}), "a", 1));
    assert!(!is_sent(json!({"sampling_params": {"b": 2, "a": 1}}), "a", 1));
}

#[test]
fn equal_requests_in_flight_are_sent_once() {
    let (server, job) = (counting(Duration::from_secs(2)), Job::new());
    let operator = llm(&server, json!({}));
    thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| assert_eq!(job.run(&operator, "same"), Ok(json!("0"))));
        }
    });
    assert_eq!((server.requests().len(), job.usage()[1]), (1, 19));
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_replaced() {
    let damages: [fn(String) -> Vec<u8>; 3] = [
        |text| text.as_bytes()[..text.len() - 3].to_vec(),
        |text| text.replace("word", "ward").replace(" 0 ", " 18446744073709551615 ").into(),
        |text| vec![0xff; text.len()],
    ];
    for (damage, name) in damages.iter().flat_map(|it| [(it, "replies"), (it, ".index")]) {
        let (server, cache) = (Server::start(echo), tempdir().unwrap());
        let run = || Job::caching(cache.path()).run(&llm(&server, json!({})), "word");
        run().unwrap();
        let file =
            walk(cache.path()).into_iter().find(|it| it.to_str().unwrap().ends_with(name)).unwrap();
        fs::write(&file, damage(fs::read_to_string(&file).unwrap())).unwrap();
        assert_eq!([run(), run()], [Ok(json!("word")), Ok(json!("word"))]);
        assert_eq!(server.requests().len(), 2);
    }
}

#[test]
fn jobs_can_write_to_one_cache_at_once() {
    let (server, cache) = (Server::start(echo), tempdir().unwrap());
    let run = |sample| {
        let job = Job::caching(cache.path());
        assert_echoed(job.run_many(&llm(&server, json!({"sample": sample})), 400, 16));
    };
    for _ in 0..2 {
        thread::scope(|scope| (0..3).for_each(|sample| drop(scope.spawn(move || run(sample)))));
        assert_eq!(server.requests().len(), 1200);
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_one_notice() {
    let (server, file) = (Server::start(echo), tempfile::NamedTempFile::new().unwrap());
    let job = Job::caching(file.path());
    assert_echoed(job.run_many(&llm(&server, json!({})), 5, 2));
    let [notice] = &job.notices.lock().unwrap().clone()[..] else { panic!() };
    assert!(notice.contains("cannot keep replies in"), "{notice}");
}

#[test]
fn a_capped_job_fails_and_its_reruns_go_on() {
    let server = Server::start(|it| echo(it).after(Duration::from_millis(300)));
    let (operator, cache) = (llm(&server, json!({})), tempdir().unwrap());
    let capped = || {
        let mut job = Job::caching(cache.path());
        job.access.host.llm.max_requests = Some(10);
        job
    };
    for sent in [10, 20] {
        let job = capped();
        thread::scope(|scope| {
            for row in 0..25 {
                let (job, operator) = (&job, &operator);
                // As the engine does, the first fatal error cancels the other rows.
                scope.spawn(move || {
                    let result = job.run(operator, &row.to_string());
                    if result.is_err() && !job.access.cancelled.swap(true, SeqCst) {
                        let error = assert_fatal(result, "`dj.llm_max_requests`");
                        assert!(error.contains("a rerun goes on from the cache"));
                    }
                });
            }
        });
        assert_eq!(server.requests().len(), sent);
    }
    assert_echoed(capped().run_many(&operator, 25, 25));
    assert_eq!(server.requests().len(), 25);
}

#[test]
fn tokens_have_a_cap_too() {
    let (server, mut job) = (Server::start(echo), Job::new());
    job.access.host.llm.max_tokens = Some(30);
    let mut rows = job.run_many(&llm(&server, json!({})), 3, 1);
    assert_fatal(rows.pop().unwrap(), "cap of 30 tokens, `dj.llm_max_total_tokens`");
    assert_echoed(rows);
}
