//! The cache and the downloader, against servers on the loopback interface.

use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use super::*;
use crate::testing::{COMMIT, HASH, Reports, Server, file, reply};

#[test]
fn a_file_lands_where_huggingface_hub_puts_it() {
    let (home, server) = (TempDir::new().unwrap(), Server::start(|_| file("words")));
    let reports = Reports::default();
    let path = server.model(&home, false).fetch("a/b.json", Some(&reports)).unwrap().unwrap();

    let cache = home.path().join("hub/models--org--model");
    assert_eq!(path, cache.join("snapshots").join(COMMIT).join("a/b.json"));
    assert_eq!(fs::read_link(&path).unwrap(), Path::new("../../../blobs").join(HASH));
    assert_eq!(fs::read_to_string(path).unwrap(), "words");
    assert_eq!(fs::read_to_string(cache.join("refs/main")).unwrap(), COMMIT);
    let last = ("org/model/a/b.json".to_owned(), 5, Some(5));
    assert_eq!(reports.last(), Some(last));
}

#[test]
fn each_file_is_asked_for_once_and_from_one_commit() {
    let home = TempDir::new().unwrap();
    let server =
        Server::start(|path| if path.ends_with("here") { file("") } else { reply(404, &[], "") });
    for offline in [false, false, true] {
        let model = server.model(&home, offline);
        assert!(model.fetch("here", None).unwrap().is_some());
        assert!(model.fetch("absent", None).unwrap().is_none());
    }
    assert!(server.model(&home, true).fetch("also-here", None).unwrap().is_none());
    let requests = server.requests();
    assert_eq!(requests.len(), 3);
    assert!(requests[0].starts_with("head /org/model/resolve/main/here "));
    assert!(requests[1].starts_with(&format!("get /org/model/resolve/{COMMIT}/here ")));
    assert!(requests[2].starts_with(&format!("head /org/model/resolve/{COMMIT}/absent ")));
}

#[test]
fn the_token_does_not_follow_a_redirect_to_another_site() {
    let store = Server::start(|_| reply(200, &[("etag", COMMIT)], "weights"));
    let location = format!("{}/blob", store.url);
    let hub = Server::start(move |path| match path {
        "/renamed" => {
            let about =
                [("x-repo-commit", COMMIT), ("x-linked-etag", HASH), ("x-linked-size", "7")];
            reply(302, &[&about[..], &[("location", &location)]].concat(), "")
        }
        _ => reply(307, &[("location", "/renamed")], ""),
    });
    let home = TempDir::new().unwrap();
    let path = hub.model(&home, false).fetch("weights", None).unwrap().unwrap();
    assert!(fs::read_link(&path).unwrap().ends_with(HASH));
    assert_eq!(fs::read_to_string(path).unwrap(), "weights");
    assert!(hub.requests().iter().all(|head| head.contains("authorization: bearer dummy")));
    assert!(!store.requests()[0].contains("authorization"));
}

#[test]
fn a_download_that_breaks_off_is_tried_again_and_leaves_nothing() {
    let (home, requests) = (TempDir::new().unwrap(), AtomicUsize::new(0));
    let server = Server::start(move |_| match requests.fetch_add(1, Ordering::Relaxed) {
        0..6 => file("words").replace("words", "wo"),
        6 => reply(503, &[], ""),
        _ => file("words"),
    });
    let model = server.model(&home, false);
    assert!(model.fetch("file", None).unwrap_err().to_string().contains("broke off"));
    assert_eq!(fs::read_dir(model.cache.join("blobs")).unwrap().count(), 0);
    assert!(!model.cache.join("snapshots").exists());
    assert_eq!(fs::read_to_string(model.fetch("file", None).unwrap().unwrap()).unwrap(), "words");
}

#[test]
fn a_refusal_is_an_error_and_is_not_remembered() {
    for (response, reason) in [
        (reply(401, &[], ""), "HF_TOKEN"),
        (reply(404, &[("x-error-code", "RevisionNotFound")], ""), "no such branch"),
        (reply(302, &[("location", "/again")], ""), "without end"),
        (reply(200, &[("x-repo-commit", "../../outside")], ""), "no commit"),
    ] {
        let (home, server) = (TempDir::new().unwrap(), Server::start(move |_| response.clone()));
        let error = server.model(&home, false).fetch("file", None).unwrap_err();
        assert!(error.to_string().contains(reason), "{error}");
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_tag_that_is_not_a_hash_names_no_file() {
    let headers = [("x-repo-commit", COMMIT), ("etag", "../../outside")];
    let (home, server) =
        (TempDir::new().unwrap(), Server::start(move |_| reply(200, &headers, "")));
    let path = server.model(&home, false).fetch("file", None).unwrap().unwrap();
    assert!(fs::symlink_metadata(path).unwrap().is_file());
    assert_eq!(fs::read_dir(home.path().join("hub")).unwrap().count(), 1);
}

#[test]
fn a_plain_path_cannot_leave_its_folder() {
    assert!(is_plain_path("1_Pooling/config.json"));
    for path in ["", "/a", "../a", "a/../../b", "a//b", "a\\b", "a?b", "%2e%2e/a"] {
        assert!(!is_plain_path(path), "{path}");
    }
}

#[test]
fn a_revision_is_asked_for_and_recorded_by_its_name() {
    for (revision, in_url) in
        [("next", "next"), ("v1.0", "v1.0"), ("refs/pr/15", "refs%2fpr%2f15"), (COMMIT, COMMIT)]
    {
        let (home, server) = (TempDir::new().unwrap(), Server::start(|_| file("words")));
        let fetch = |name: &str, offline| {
            HubModel::new(name, server.settings(&home, offline)).unwrap().fetch("a", None).unwrap()
        };
        let (name, cache) =
            (format!("org/model@{revision}"), home.path().join("hub/models--org--model"));
        let expected = Some(cache.join("snapshots").join(COMMIT).join("a"));
        assert_eq!(fetch(&name, false), expected);
        assert!(server.requests()[0].starts_with(&format!("head /org/model/resolve/{in_url}/a ")));
        let recorded = fs::read_to_string(cache.join("refs").join(revision)).ok();
        assert_eq!(recorded.as_deref(), (revision != COMMIT).then_some(COMMIT));
        assert_eq!(fetch(&name, true), expected);
        assert_eq!(fetch("org/model", true), None);
    }
}

#[test]
fn a_revision_cannot_leave_the_cache() {
    for name in ["org/model@", "org/model@../../a", "org/model@a@b", "@main"] {
        assert!(HubModel::new(name, Settings::read(|_| None)).is_none(), "{name}");
    }
}

#[test]
fn the_commit_stays_when_another_process_moves_the_branch() {
    let (home, server) = (TempDir::new().unwrap(), Server::start(|_| file("words")));
    let model = server.model(&home, false);
    let first = model.fetch("a", None).unwrap().unwrap();
    fs::write(model.reference(), HASH).unwrap();
    assert_eq!(model.fetch("b", None).unwrap(), Some(first.with_file_name("b")));
}
