//! A fastText model is refused, or predicts only labels that it has.

#![no_main]

use dj_sql_fuzz::{texts, written};
use dj_sql_lm::fasttext::Model;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|file: &[u8]| {
    let Ok(model) = Model::open(written(file).path()) else { return };
    let labels = model.labels().len();
    for text in texts(file) {
        for label in [None, labels.checked_sub(1)] {
            if let Ok(Some(prediction)) = model.predict(&text, label) {
                assert!(prediction.label < labels);
            }
        }
    }
});
