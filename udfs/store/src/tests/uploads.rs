use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::*;
use crate::testing::{Fault, Request};

static NEVER: AtomicBool = AtomicBool::new(false);
const LONG: Duration = Duration::from_secs(60);

fn is_part(request: &Request) -> bool {
    request.parameter("partNumber").is_some()
}

#[test]
fn the_old_object_stays_until_the_upload_is_completed() {
    let (stores, proxy) = proxied("appear", &[]);
    for (size, unfinished) in [(0, 0), (1000, 0), (16 * MIB + 1, 1)] {
        S3.put("s3://appear/a", "old");
        let (content, file) = (noise(size), local(&noise(size)));
        let upload = stores.upload(file.path(), "s3://appear/a", &NEVER).unwrap();
        assert_eq!(stores.get("s3://appear/a", 3).unwrap(), "old");
        assert_eq!(S3.unfinished_uploads("appear"), unfinished);
        upload.complete().unwrap();
        assert!(drain(stores.list("s3://appear").unwrap()[0].reader(0)).unwrap() == content);
    }
    assert_eq!(proxy.requests().into_iter().filter(is_part).count(), 3);
    assert_eq!(S3.unfinished_uploads("appear"), 0);
}

#[test]
fn an_upload_that_is_dropped_or_aborted_leaves_nothing() {
    let (stores, _proxy) = proxied("dropped", &[]);
    let file = local(&noise(9 * MIB));
    let [one, other] = ["s3://dropped/a", "s3://dropped/b"]
        .map(|address| stores.upload(file.path(), address, &NEVER).unwrap());
    assert_eq!(S3.unfinished_uploads("dropped"), 2);
    drop(one);
    assert_eq!(S3.unfinished_uploads("dropped"), 1);
    stores.abort_uploads(LONG);
    assert_eq!(S3.unfinished_uploads("dropped"), 0);
    fails(other.complete(), "aborted");
    assert!(stores.list("s3://dropped").unwrap().is_empty());
}

#[test]
fn a_failed_upload_is_aborted() {
    let (stores, proxy) = proxied("failed", &[("DJ_SQL_STORE_RETRIES", "1")]);
    let completes = |request: &Request| request.method == "POST" && request.query.contains("Id=");
    for is_hit in [is_part, completes] {
        proxy.inject(move |request| is_hit(request).then_some(Fault::Status(503)));
        fails(write(&stores, "s3://failed/a", &noise(9 * MIB)), "503");
        assert_eq!(S3.unfinished_uploads("failed"), 0);
        assert!(stores.list("s3://failed").unwrap().is_empty());
    }
}

#[test]
fn cancelling_does_not_wait_for_a_stalled_part() {
    let (stores, proxy) = proxied("cancelled", &[("DJ_SQL_STORE_TIMEOUT", "86400")]);
    let cancelled = Arc::new(AtomicBool::new(false));
    let flag = cancelled.clone();
    proxy.inject(move |request| {
        flag.fetch_or(is_part(request), Ordering::Relaxed);
        is_part(request).then_some(Fault::Stall)
    });
    let file = local(&noise(9 * MIB));
    fails(stores.upload(file.path(), "s3://cancelled/a", &cancelled), "cancelled");
    stores.abort_uploads(LONG);
    assert_eq!(S3.unfinished_uploads("cancelled"), 0);
}

#[test]
fn a_small_file_must_stay_until_it_is_completed() {
    let (stores, _proxy) = proxied("waiting", &[]);
    let mut file = local(b"text");
    let upload = stores.upload(file.path(), "s3://waiting/a", &NEVER).unwrap();
    file.write_all(b"more").unwrap();
    fails(upload.complete(), "its size has changed");
    assert!(stores.list("s3://waiting").unwrap().is_empty());
}

#[test]
fn deleting_twice_is_no_error() {
    let (stores, _proxy) = proxied("deleted", &[]);
    S3.put("s3://deleted/a & b", "text");
    for _ in 0..2 {
        stores.delete("s3://deleted/a & b").unwrap();
        assert!(stores.find("s3://deleted/a & b").unwrap().is_none());
    }
}

#[test]
fn only_buckets_are_writable() {
    let (stores, proxy) = proxied("writable", &[]);
    for address in ["s3://b/k", "gs://b/folder/", "abfss://c@a.dfs.core.windows.net/k"] {
        stores.check_writable(address).unwrap();
    }
    for address in [&proxy.endpoint(), "hf://datasets/o/n/a"] {
        assert_eq!(fails(stores.check_writable(address), "only be read"), ErrorKind::Unsupported);
    }
    fails(stores.check_writable("s3://b//k"), "a key cannot");
    fails(write(&stores, "s3://writable/folder/", b""), "names a folder");
    assert!(proxy.requests().is_empty());
}
