use std::fs;

use serde_json::json;

use super::*;
use crate::testing::{FileServer, Response, Server};

fn at(server: &Server, variables: &[(&str, &str)]) -> Stores {
    Stores::with_variables([&[("HF_ENDPOINT", &*server.endpoint())], variables].concat())
}

#[test]
fn a_data_set_is_listed_in_pages_and_read_at_one_commit() {
    let folder = tempfile::tempdir().unwrap();
    let all = ["README.md", "d/1 #%é.csv", "d/2.csv", "d/3.csv", "d/4.txt", "d/e/5.csv", "d2/6"];
    for key in all {
        let path = folder.path().join("o/n").join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, key).unwrap();
    }
    let server = FileServer::start(&folder);
    let stores = at(&server, &[]);
    for (location, expected) in [
        ("", &all[..]),
        ("d", &all[1..6]),
        (all[1], &all[1..2]),
        ("d/*.csv", &all[1..4]),
        ("**/5.csv", &all[5..6]),
        ("none/*", &[]),
        ("README", &[]),
    ] {
        assert_eq!(keys(&stores, "hf://datasets/o/n@~parquet/", location), expected, "{location}");
    }
    assert_eq!(server.requests()[0].path, "/api/datasets/o/n/revision/refs/convert/parquet");
    let objects = stores.list("hf://datasets/o/n").unwrap();
    for (object, key) in objects.iter().zip(all) {
        assert_eq!(drain(object.reader(0)).unwrap(), key.as_bytes());
    }
    let is_pinned = |path: &str| path.contains("/revision/") || path.contains(FileServer::COMMIT);
    assert!(server.requests().iter().all(|request| is_pinned(&request.path)));

    assert_eq!(stores.get(objects[1].address(), 99).unwrap(), all[1]);
    assert_eq!(open(&stores, objects[1].address()).version(), objects[1].version());
    assert!(stores.find("hf://datasets/o/n/d").unwrap().is_none());
    let absent = stores.get("hf://datasets/o/n/none", 9);
    assert_eq!(fails(absent, "no such file"), io::ErrorKind::NotFound);
    fails(stores.list("hf://datasets/o/other"), "no such data set");
}

#[test]
fn the_token_goes_to_the_hub_and_nowhere_else() {
    let storage = Server::start(|request, _| match &*request.path {
        "/first" => Response::new(302, "").with("location", "/second"),
        _ => Response::file(request, b"text"),
    });
    let elsewhere = storage.endpoint();
    let hub = Server::start(move |request, _| match request.path.split('/').nth(5) {
        _ if request.header("authorization") != Some("Bearer SECRET-") => Response::new(401, ""),
        Some("revision") => Response::new(200, r#"{"sha": "1"}"#),
        Some("tree") if request.parameter("cursor").is_some() => {
            Response::new(200, json!([{"type": "file", "path": "a", "size": 4}]).to_string())
        }
        Some("tree") => {
            Response::new(200, "[]").with("link", format!("<{elsewhere}/?cursor=1>; rel=\"next\""))
        }
        _ => Response::new(302, "").with("location", format!("{elsewhere}/first")),
    });
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("token"), "SECRET-\n").unwrap();
    for variable in [("HF_TOKEN", "SECRET-"), ("HF_HOME", home.path().to_str().unwrap())] {
        let objects = at(&hub, &[variable]).list("hf://datasets/o/n").unwrap();
        assert_eq!(drain(objects[0].reader(0)).unwrap(), b"text");
    }
    assert_eq!(storage.requests().len(), 4);
    assert!(storage.requests().iter().all(|request| request.header("authorization").is_none()));
    fails(at(&hub, &[("HF_TOKEN", "SECRET-2")]).list("hf://datasets/o/n"), "HF_TOKEN");
}

#[test]
fn refusals_say_what_to_do() {
    for (status, code, words) in
        [(403, "GatedRepo", "Accept its terms"), (404, "RevisionNotFound", "no such branch")]
    {
        let hub = Server::start(move |_, _| Response::new(status, "").with("x-error-code", code));
        fails(at(&hub, &[]).list("hf://datasets/o/n"), words);
        assert_ne!(
            fails(at(&hub, &[]).get("hf://datasets/o/n/a", 9), words),
            io::ErrorKind::NotFound
        );
        fails(at(&hub, &[("HF_HUB_OFFLINE", "1")]).list("hf://datasets/o/n"), "HF_HUB_OFFLINE");
        assert_eq!(hub.requests().len(), 2);
    }
}
