//! Copies of the stored samples, which no test may change.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::scratch::Scratch;

pub const GOOD: &str = "SELECT * FROM 'in' WHERE words_num_filter(text, min_num => 5)";
/// A server is part of the cache's keys. Nothing is sent to it, given [`FROM_THE_CACHE`].
pub const LLM: &str = "llm(column1, model => 'm', base_url => 'http://127.0.0.1:18765/v1')";
pub const FROM_THE_CACHE: [&str; 4] = ["--llm-cache", "replies", "--llm-max-requests", "0"];

/// A folder with the samples' inputs as they were, in `in`.
pub fn inputs() -> Scratch {
    let scratch = Scratch::new();
    restore(&scratch, "v1/in", "in");
    for name in scratch.names_in("in") {
        set_modified(&scratch.path("in").join(name), Duration::from_secs(1_700_000_000));
    }
    scratch
}

pub fn restore(scratch: &Scratch, sample: &str, folder: &str) {
    let sample = format!("tests/promises/stored/{sample}");
    for path in glob::glob(&format!("{sample}/**/*")).unwrap().flatten().filter(|it| it.is_file()) {
        let name = path.strip_prefix(&sample).unwrap().display();
        scratch.write(&format!("{folder}/{name}"), fs::read(&path).unwrap());
    }
}

/// Git keeps no times.
pub fn set_modified(path: &Path, since_epoch: Duration) {
    File::open(path).unwrap().set_modified(UNIX_EPOCH + since_epoch).unwrap();
}
