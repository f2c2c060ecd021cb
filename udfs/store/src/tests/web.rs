use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::redact;
use crate::testing::{Fault, FileServer, Response, Server};

/// Reads it backwards at random, and then in order.
#[track_caller]
fn assert_holds(object: &Object, content: &[u8]) {
    assert_eq!(object.size(), content.len() as u64);
    let ranges = object.ranges(Vec::new());
    for offset in (0..content.len().saturating_sub(8)).step_by(400_000).rev() {
        assert_eq!(ranges.read(offset as u64, 8).unwrap(), content[offset..][..8]);
    }
    assert!(drain(object.reader(0)).unwrap() == content);
}

#[test]
fn a_url_is_one_file() {
    let folder = tempfile::tempdir().unwrap();
    let (server, stores) = (FileServer::start(&folder), isolated());
    let address = format!("{}/a%20b.csv", server.endpoint());
    assert!(stores.list(&address).unwrap().is_empty());
    assert_eq!(fails(stores.get(&address, 9), "404"), io::ErrorKind::NotFound);
    for size in [0, 1, MIB + 3] {
        fs::write(folder.path().join("a b.csv"), noise(size)).unwrap();
        let object = stores.list(&address).unwrap().remove(0);
        assert_eq!((object.address(), object.name()), (&*address, "a b.csv"));
        assert_holds(&object, &noise(size));
        assert!(stores.get(&address, size as u64).unwrap() == noise(size));
    }
    fails(stores.get(&address, 9), "limit of 9");
    fs::write(folder.path().join("a b.csv"), noise(MIB)).unwrap();
    let object = open(&stores, &address);
    fs::write(folder.path().join("a b.csv"), vec![1; MIB]).unwrap();
    fails(drain(object.reader(0)).map(drop), "changed");
}

#[test]
fn a_signed_url_is_used_whole_and_shown_redacted() {
    let server = Server::start(|request, _| {
        let has_password = request.header("authorization") == Some("Basic bWU6U0VDUkVULQ==");
        match (&*request.method, &*request.query) {
            ("GET", "Signature=SECRET-%2F") if has_password => Response::file(request, b"text"),
            _ => Response::new(403, request.query.clone()),
        }
    });
    let address = server.endpoint().replace("//", "//me:SECRET-@") + "/a.csv?Signature=SECRET-%2F";
    let object = open(&isolated(), &address);
    assert_holds(&object, b"text");
    assert_eq!((object.address(), object.name()), (&*redact(&address), "a.csv"));
    assert!(!format!("{object:?}").contains("SECRET-"));
    fails(isolated().list(&format!("{address}0")), "may have expired");
}

#[test]
fn a_redirect_is_remembered_until_it_expires() {
    let epoch = Arc::new(AtomicUsize::new(0));
    let (now, later) = (epoch.clone(), epoch.clone());
    let storage = Server::start(move |request, _| {
        let is_fresh = request.query == now.load(Ordering::SeqCst).to_string();
        if is_fresh { Response::file(request, &noise(MIB)) } else { Response::new(403, "") }
    });
    let target = storage.endpoint();
    let front = Server::start(move |request, _| match &*request.path {
        "/loop" => Response::new(302, "").with("location", "loop"),
        _ => Response::new(302, "").with("location", format!("{target}/blob?{later:?}")),
    });
    let object = open(&isolated(), &format!("{}/a", front.endpoint()));
    assert_eq!(drain(object.reader(0).take(9)).unwrap(), noise(9));
    assert_eq!(front.requests().len(), 1);
    epoch.store(1, Ordering::SeqCst);
    assert_holds(&object, &noise(MIB));
    fails(isolated().list(&format!("{}/loop", front.endpoint())), "without end");
}

#[test]
fn a_server_that_ignores_ranges_is_downloaded_from_once() {
    for size in [0, 1000, 2 * MIB] {
        for has_length in [true, false] {
            let server = Server::start(move |_, _| {
                let response = Response::new(200, noise(size));
                if has_length { response } else { response.without("content-length") }
            });
            let object = open(&isolated(), &server.endpoint());
            assert_eq!(object.version(), "");
            assert_holds(&object, &noise(size));
            assert!(server.requests().len() <= 2, "{size} {has_length}");
        }
    }
}

#[test]
fn a_broken_download_starts_again_and_must_be_the_same() {
    for changes in [false, true] {
        let server = Server::start(move |request, _| {
            Response::new(
                200,
                if changes && request.number > 1 { vec![1; MIB] } else { noise(MIB) },
            )
        });
        let proxy = Proxy::start(server.endpoint());
        proxy.inject(|request| (request.number == 1).then_some(Fault::CutShort));
        let read = drain(open(&isolated(), &proxy.endpoint()).reader(0));
        if changes {
            fails(read.map(drop), "changed");
        } else {
            assert!(read.unwrap() == noise(MIB));
        }
    }
}

#[test]
fn ranges_survive_faults() {
    let server = Server::start(|request, _| Response::file(request, &noise(MIB)));
    for fault in [Fault::Status(503), Fault::Reset, Fault::CutShort] {
        let proxy = Proxy::start(server.endpoint());
        proxy.inject(move |request| [0, 2, 4].contains(&request.number).then_some(fault));
        assert_holds(&open(&isolated(), &proxy.endpoint()), &noise(MIB));
    }
}

#[test]
fn the_proxy_variables_are_honoured() {
    let server = Server::start(|_, _| Response::new(200, "direct"));
    let gateway = Server::start(|_, _| Response::new(200, "proxied"));
    for (exempt, expected) in [("", "proxied"), ("127.0.0.1", "direct")] {
        let variables = [("http_proxy", gateway.endpoint()), ("NO_PROXY", exempt.to_owned())];
        assert_eq!(Stores::with_variables(variables).get(&server.endpoint(), 9).unwrap(), expected);
    }
}
