//! A SentencePiece model is refused, or cuts a text into pieces that leave nothing out.

#![no_main]

use dj_sql_fuzz::texts;
use dj_sql_pieces::Model;
use libfuzzer_sys::fuzz_target;

fuzz_target!(|file: &[u8]| {
    let Ok(model) = Model::from_bytes(file) else { return };
    for text in texts(file) {
        let pieces = model.encode(&text).unwrap();
        assert_eq!(pieces.iter().collect::<String>(), pieces.text());
    }
});
