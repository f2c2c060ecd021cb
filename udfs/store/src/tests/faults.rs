use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use super::*;
use crate::testing::{Fault, Request, Response, Server};

/// Makes the first try of every request fail, if it is of a `kind`.
fn fail_once(proxy: &Proxy, fault: Fault, kind: fn(&Request) -> bool) {
    let seen = Mutex::new(HashSet::new());
    proxy.inject(move |it| {
        let identity = format!("{} {} {} {:?}", it.method, it.path, it.query, it.range());
        (seen.lock().unwrap().insert(identity) && kind(it)).then_some(fault)
    });
}

fn read_through(stores: &Stores, bucket: &str) {
    let (address, content) = (format!("s3://{bucket}/in/a"), noise(MIB));
    S3.put(&address, &content);
    let objects = stores.list(&format!("s3://{bucket}/in/")).unwrap();
    assert!(drain(objects[0].reader(0)).unwrap() == content, "{bucket}");
    assert!(stores.get(&address, u64::MAX).unwrap() == content, "{bucket}");
}

#[test]
fn reads_survive_each_fault() {
    let statuses = [503, 500, 429].map(Fault::Status);
    let others = [Fault::Reset, Fault::CutShort, Fault::LoseAnswer];
    for (index, fault) in statuses.into_iter().chain(others).enumerate() {
        let bucket = format!("survive-{index}");
        let (stores, proxy) = proxied(&bucket, &[]);
        fail_once(&proxy, fault, |_| true);
        read_through(&stores, &bucket);
        // A listing, three ranges and the whole, each twice.
        assert_eq!(proxy.requests().len(), 10, "{fault:?}");
    }
}

#[test]
fn reads_survive_a_stall() {
    for (bucket, fault) in [("stall", Fault::Stall), ("stall-midway", Fault::StallMidway)] {
        let (stores, proxy) = proxied(bucket, &[("DJ_SQL_STORE_TIMEOUT", "0.4")]);
        fail_once(&proxy, fault, |_| true);
        read_through(&stores, bucket);
    }
}

#[test]
fn a_slow_transfer_may_take_longer_than_the_timeout() {
    let (stores, proxy) = proxied("trickle", &[("DJ_SQL_STORE_TIMEOUT", "1")]);
    S3.put("s3://trickle/a", noise(50_000));
    proxy.inject(|_| Some(Fault::Trickle(Duration::from_millis(75))));
    assert!(stores.get("s3://trickle/a", u64::MAX).unwrap() == noise(50_000));
}

#[test]
fn writes_survive_each_fault() {
    let content = noise(9 * MIB);
    for (index, fault) in [Fault::Status(503), Fault::Reset, Fault::LoseAnswer].iter().enumerate() {
        let bucket = format!("write-{index}");
        let (stores, proxy) = proxied(&bucket, &[]);
        // An upload whose id never arrives cannot be aborted.
        fail_once(&proxy, *fault, |request| request.parameter("uploads").is_none());
        for (key, content) in [("large", &content[..]), ("small", b"text")] {
            let address = format!("s3://{bucket}/{key}");
            write(&stores, &address, content).unwrap();
            assert!(S3.stores().get(&address, u64::MAX).unwrap() == content, "{fault:?}");
        }
        assert_eq!(S3.unfinished_uploads(&bucket), 0);
    }
}

#[test]
fn a_lasting_fault_ends_after_the_set_number_of_retries() {
    let (stores, proxy) = proxied("lasting", &[("DJ_SQL_STORE_RETRIES", "2")]);
    S3.put("s3://lasting/a", "some text");
    let object = open(&stores, "s3://lasting/a");
    for (fault, words, tries) in [
        (Fault::Status(503), "503 Service Unavailable, after 2 retries", 3),
        (Fault::CutShort, "the connection broke", 3),
        (Fault::Reset, "reset", 3),
        (Fault::Status(400), "400 Bad Request", 1),
    ] {
        proxy.inject(move |_| Some(fault));
        let before = proxy.requests().len();
        fails(drain(object.reader(0)), words);
        assert_eq!(proxy.requests().len() - before, tries, "{fault:?}");
    }
    proxy.inject(|_| None);
    assert_eq!(drain(object.reader(0)).unwrap(), b"some text");
}

#[test]
fn a_server_that_was_never_there_is_not_waited_for() {
    // The port is held, so that no other test gets it, but nothing listens on it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let endpoint = format!("http://{}", socket.local_addr().unwrap());
    let mut variables = S3.variables(&endpoint);
    variables.push(("DJ_SQL_STORE_RETRIES", "1000000".to_owned()));
    let stores = Stores::with_variables(variables);
    fails(stores.list("s3://bucket/a"), "cannot connect to 127.0.0.1");
    let signed = endpoint.replace("//", "//me:SECRET-@") + "/a?Signature=SECRET-";
    fails(stores.list(&signed), "Connection refused");
}

#[test]
fn what_a_server_echoes_is_not_repeated() {
    for (status, words) in [(200, "makes no sense"), (400, "400"), (403, "denied"), (503, "503")] {
        let server = Server::start(move |request, _| {
            let echo = request.header("authorization").unwrap();
            Response::new(status, format!("<Error><Code>DUMMYKEYFORTESTS</Code><Message>{echo}"))
        });
        let mut variables = S3.variables(server.endpoint());
        variables.push(("DJ_SQL_STORE_RETRIES", "0".to_owned()));
        fails(Stores::with_variables(variables).list("s3://bucket/"), words);
    }
}

#[test]
fn a_refusal_inside_a_success_is_a_refusal() {
    let server = Server::start(|_, _| {
        let error = "<Key>a</Key><Code>AccessDenied</Code><Message>SECRET-</Message>";
        Response::new(200, format!("<DeleteResult><Error>{error}</Error></DeleteResult>"))
    });
    let stores = Stores::with_variables(S3.variables(server.endpoint()));
    fails(stores.delete("s3://bucket/a"), "access is denied");
}

#[test]
fn a_wrong_setting_is_named() {
    let server = Server::start(|_, _| Response::new(400, ""));
    for (name, value) in [
        ("DJ_SQL_STORE_RETRIES", "many"),
        ("DJ_SQL_STORE_TIMEOUT", "-1"),
        ("AWS_ENDPOINT_URL", "http://SECRET- 1"),
        ("AWS_ENDPOINT_URL_STS", "http://a b"),
        ("AWS_REGION", "a b"),
        ("AWS_SESSION_TOKEN", "SECRET-\n1"),
        ("AWS_UNSIGNED_PAYLOAD", "maybe"),
        ("HTTPS_PROXY", "http://me:SECRET-@"),
    ] {
        let mut variables = S3.variables(server.endpoint());
        variables.push((name, value.to_owned()));
        fails(Stores::with_variables(variables).list("s3://bucket/"), name);
    }
    assert!(server.requests().is_empty());
}
