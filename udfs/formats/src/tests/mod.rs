//! Whole files, through the public interface. They are unit tests, so that the windows are a few
//! bytes long.

mod files;
mod json;
mod properties;
mod tables;

use std::io::{self, Cursor, Read};

use crate::{Content, Kind, Layout};

const MAX_RECORD_BYTES: usize = 1 << 20;

/// Gives one byte at a time.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(1).read(buffer)
    }
}

#[derive(Debug, PartialEq)]
struct Outcome {
    lines: Vec<String>,
    notices: String,
    is_lines: bool,
}

fn read_from(kind: Kind, open: &dyn Fn() -> Content, texts: &[String]) -> io::Result<Outcome> {
    let layout = Layout::survey(kind, &|| Ok(open()), texts, MAX_RECORD_BYTES)?;
    let mut bytes = Vec::new();
    layout.convert(open()).read_to_end(&mut bytes)?;
    let lines = String::from_utf8(bytes).unwrap().split_terminator('\n').map(Into::into).collect();
    Ok(Outcome { lines, notices: layout.notices().join("\n"), is_lines: layout.is_lines() })
}

/// Also checks that the size of the reads makes no difference.
fn read_with(kind: Kind, file: &[u8], texts: &[&str]) -> Result<Outcome, String> {
    let texts: Vec<_> = texts.iter().map(|name| name.to_string()).collect();
    let read = |open| read_from(kind, open, &texts).map_err(|error| error.to_string());
    let whole = || Box::new(Cursor::new(file.to_vec())) as Content;
    let trickle = || Box::new(Trickle(Cursor::new(file.to_vec()))) as Content;
    let outcome = read(&whole);
    if file.len() < 10_000 {
        assert_eq!(outcome, read(&trickle));
    }
    outcome
}

fn read(kind: Kind, file: impl AsRef<[u8]>) -> Outcome {
    read_with(kind, file.as_ref(), &["text"]).unwrap()
}

#[track_caller]
fn assert_refused(kind: Kind, file: impl AsRef<[u8]>, words: &str) {
    let error = read_with(kind, file.as_ref(), &["text"]).unwrap_err();
    assert!(error.contains(words), "{error}");
}

impl Outcome {
    /// The lines without their numbers.
    fn records(&self) -> Vec<&str> {
        self.lines.iter().map(|line| line.splitn(3, ' ').nth(2).unwrap()).collect()
    }
}

/// The text in UTF-8, UTF-16 and UTF-32, in both byte orders, without and with a mark.
fn encodings(text: &str) -> Vec<Vec<u8>> {
    let spell = |text: String| {
        let points = || text.chars().map(u32::from);
        [
            text.clone().into_bytes(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            points().flat_map(u32::to_le_bytes).collect(),
            points().flat_map(u32::to_be_bytes).collect(),
        ]
    };
    [text.to_string(), format!("\u{feff}{text}")].into_iter().flat_map(spell).collect()
}
