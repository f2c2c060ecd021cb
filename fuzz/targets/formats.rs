//! Any bytes, taken for each kind of file, are refused or become well-formed numbered lines.

#![no_main]

use std::io::{self, Cursor, Read};

use dj_sql_formats::{Content, Kind, Layout};
use libfuzzer_sys::fuzz_target;
use serde_json::Map;

fuzz_target!(|file: &[u8]| {
    for kind in [Kind::Json, Kind::Csv, Kind::Tsv, Kind::Text] {
        let convert = |read_bytes, most_bytes| {
            convert(kind, file, read_bytes, most_bytes).map_err(|error| error.to_string())
        };
        let whole = convert(u64::MAX, 1 << 20);
        assert_eq!(whole, convert(3, 1 << 20), "{kind:?}: the size of the reads matters");
        // The second has a limit that these short files can pass.
        for lines in [whole, convert(u64::MAX, 64)].into_iter().flatten() {
            check_lines(kind, &lines);
        }
    }
});

/// Gives at most so many bytes at a time.
struct Trickle(Cursor<Vec<u8>>, u64);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(self.1).read(buffer)
    }
}

fn convert(kind: Kind, file: &[u8], read_bytes: u64, most_bytes: usize) -> io::Result<String> {
    let open = || Ok(Box::new(Trickle(Cursor::new(file.to_vec()), read_bytes)) as Content);
    let layout = Layout::survey(kind, &open, &["text".to_owned()], most_bytes)?;
    let mut lines = Vec::new();
    layout.convert(open()?).read_to_end(&mut lines)?;
    Ok(String::from_utf8(lines).unwrap())
}

fn check_lines(kind: Kind, lines: &str) {
    let mut last = 1;
    for (count, line) in lines.split_terminator('\n').enumerate() {
        let [number, index, record] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{kind:?}: {line:?} has no numbers");
        };
        let number: u64 = number.parse().unwrap();
        assert!(number >= last && index == count.to_string(), "{kind:?}: {line:?} is out of turn");
        last = number;
        // A JSON file's own objects are passed on unchecked.
        if kind != Kind::Json && !record.starts_with('!') {
            assert!(serde_json::from_str::<Map<_, _>>(record).is_ok(), "{kind:?}: {line:?}");
        }
    }
}
