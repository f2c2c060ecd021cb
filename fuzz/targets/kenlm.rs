//! An n-gram model, in ARPA text or in a binary layout, is refused or scores without a panic.

#![no_main]

use dj_sql_fuzz::{texts, written};
use dj_sql_lm::kenlm::Model;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|file: &[u8]| {
    let Ok(model) = Model::open(written(file).path()) else { return };
    for text in texts(file) {
        // Some damage shows only in a look-up.
        let _ = model.score(&text);
    }
});
