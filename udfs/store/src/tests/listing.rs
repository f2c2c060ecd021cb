use std::io::ErrorKind;
use std::thread;

use super::*;

#[test]
fn a_folder_is_listed_past_its_first_page() {
    let (stores, proxy) = proxied("paged", &[]);
    let expected = Vec::from_iter((0..1010).map(|index| format!("in/{index:04}.jsonl")));
    thread::scope(|scope| {
        for some in expected.chunks(130) {
            scope.spawn(|| some.iter().for_each(|key| S3.put(&format!("s3://paged/{key}"), "x")));
        }
    });
    assert_eq!(keys(&stores, "s3://paged/", "in"), expected);
    assert!(proxy.requests().iter().any(|it| it.parameter("continuation-token").is_some()));
}

#[test]
fn a_location_is_an_object_or_a_folder_or_a_glob() {
    let (stores, proxy) = proxied("globs", &[]);
    let all = ["a.csv", "d/.h.csv", "d/1.csv", "d/2.txt", "d/e/3.csv", "d2/4.csv", "x[1]/5.csv"];
    all.iter().for_each(|key| S3.put(&format!("s3://globs/{key}"), key));
    for (location, expected) in [
        ("", &all[..]),
        ("a.csv", &["a.csv"]),
        ("d", &all[1..5]),
        ("d/", &all[1..5]),
        ("*.csv", &["a.csv"]),
        ("d/*", &["d/1.csv", "d/2.txt"]),
        ("d/?.csv", &["d/1.csv"]),
        ("d/[2-9].*", &["d/2.txt"]),
        ("d*/*.csv", &["d/1.csv", "d2/4.csv"]),
        ("d/**/*.csv", &["d/1.csv", "d/e/3.csv"]),
        ("d/**", &all[2..5]),
        ("d?/", &["d2/4.csv"]),
        ("x[1]", &["x[1]/5.csv"]),
        ("x[1]/*.csv", &["x[1]/5.csv"]),
        ("a", &[]),
        ("none/*", &[]),
        ("x[", &[]),
    ] {
        assert_eq!(keys(&stores, "s3://globs/", location), expected, "{location}");
    }
    assert_eq!(stores.list("S3A://globs").unwrap()[0].address(), "S3A://globs/a.csv");
    fails(stores.list("s3://globs/d/**.csv"), "not a valid glob");

    stores.list("s3://globs/d/1*").unwrap();
    let last = proxy.requests().pop().unwrap();
    assert_eq!(last.parameter("prefix").unwrap(), "d/1");
    assert_eq!(last.parameter("delimiter").unwrap(), "/");
}

#[test]
fn odd_keys_are_literal() {
    let (stores, _proxy) = proxied("odd", &[]);
    let mut names = ["a b", "a+b", "a%20b", "100%", "#1", "[x]", "é 中", "a?", "*", "k=v&w"];
    for name in names {
        write(&stores, &format!("s3://odd/in/{name}"), name.as_bytes()).unwrap();
    }
    names.sort();
    let objects = stores.list("s3://odd/in").unwrap();
    assert_eq!(Vec::from_iter(objects.iter().map(Object::name)), names);
    for (object, name) in objects.iter().zip(names) {
        assert_eq!(drain(object.reader(0)).unwrap(), name.as_bytes());
        assert_eq!(stores.get(object.address(), 100).unwrap(), name);
        assert_eq!(keys(&stores, "s3://odd/in/", name), [name]);
        assert_eq!(open(&stores, object.address()).version(), object.version());
    }
}

#[test]
fn empty_files_are_listed_and_folder_markers_are_not() {
    let (stores, _proxy) = proxied("markers", &[]);
    for key in ["in/", "in/bare/", "in/full/", "in/full/empty", "in/old_$folder$"] {
        S3.put(&format!("s3://markers/{key}"), "");
    }
    for location in ["", "in", "in/**/*", "in/full/empty"] {
        assert_eq!(keys(&stores, "s3://markers/", location), ["in/full/empty"], "{location}");
    }
    assert!(stores.list("s3://markers/in/bare").unwrap().is_empty());
    assert!(drain(open(&stores, "s3://markers/in/full/empty").reader(0)).unwrap().is_empty());
}

#[test]
fn a_missing_bucket_is_not_a_missing_object() {
    let (stores, _proxy) = proxied("present", &[]);
    assert!(stores.find("s3://present/a").unwrap().is_none());
    assert_eq!(fails(stores.get("s3://present/a", 1), "no such object"), ErrorKind::NotFound);
    for location in ["s3://absent", "s3://absent/a", "s3://absent/*"] {
        fails(stores.list(location), "no such bucket");
    }
    fails(stores.find("s3://absent/a"), "no such bucket");
    assert_ne!(fails(stores.get("s3://absent/a", 1), "no such bucket"), ErrorKind::NotFound);
}
