//! Tests through the public interface. Each names its own loopback servers and dummy keys, and
//! none sees the environment of the process.

mod credentials;
mod faults;
mod hub;
mod listing;
mod reading;
mod stand_ins;
mod uploads;
mod web;

use std::fmt::Debug;
use std::io::{self, Read, Write};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use crate::testing::{Proxy, S3Server};
use crate::{Object, Stores};

static S3: LazyLock<S3Server> = LazyLock::new(S3Server::start);

const MIB: usize = 1 << 20;

/// A new bucket behind a new proxy.
fn proxied(bucket: &str, variables: &[(&'static str, &str)]) -> (Stores, Proxy) {
    S3.create_bucket(bucket);
    let proxy = Proxy::start(S3.endpoint());
    let mut all = S3.variables(proxy.endpoint());
    all.extend(variables.iter().map(|(name, value)| (*name, value.to_string())));
    (Stores::with_variables(all), proxy)
}

/// Bytes in which no stretch of any length repeats, so that a wrong offset shows.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    for (index, chunk) in bytes.chunks_mut(61).enumerate() {
        chunk.fill(xxh3_64(&index.to_le_bytes()) as u8);
    }
    bytes
}

fn local(content: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content).unwrap();
    file
}

fn write(stores: &Stores, address: &str, content: &[u8]) -> io::Result<()> {
    let file = local(content);
    stores.upload(file.path(), address, &AtomicBool::new(false))?.complete()
}

fn open(stores: &Stores, address: &str) -> Object {
    stores.find(address).unwrap().unwrap()
}

fn drain(mut reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes)
}

/// The keys that `location`, which is under `root`, stands for.
fn keys(stores: &Stores, root: &str, location: &str) -> Vec<String> {
    let objects = stores.list(&format!("{root}{location}")).unwrap();
    objects.iter().map(|it| it.address().strip_prefix(root).unwrap().to_owned()).collect()
}

/// Asserts that it failed with these words, in a short message that gives nothing away.
#[track_caller]
fn fails<T: Debug>(result: io::Result<T>, words: &str) -> io::ErrorKind {
    let Err(error) = result else { panic!("it did not fail with `{words}`") };
    let shown = format!("{error} {error:?}");
    assert!(shown.contains(words) && error.to_string().len() < 200, "{shown}");
    for secret in ["SECRET-", "DUMMYKEY", "dummy/secret", "Signature=", "?"] {
        assert!(!shown.contains(secret), "{shown}");
    }
    error.kind()
}

/// Stores with no variables at all, for `http://` addresses.
fn isolated() -> Stores {
    Stores::with_variables::<&str, &str>([])
}
