//! Names content that is plainly not what the file's name says.

use std::io;

use crate::input::Head;
use crate::{Kind, invalid};

const BINARY: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "it is compressed with gzip. Add .gz to its name."),
    (b"\x28\xb5\x2f\xfd", "it is compressed with zstd. Add .zst to its name."),
    (b"\x50\x2a\x4d\x18", "it is compressed with zstd. Add .zst to its name."),
    (b"\xfd7zXZ\0", "it is compressed with xz. Add .xz to its name."),
    (b"\x04\x22\x4d\x18", "it is compressed with LZ4. Decompress it."),
    (b"PK\x03\x04", "it is a zip archive or an Office file. Unpack it, or export its data."),
    (b"7z\xbc\xaf\x27\x1c", "it is a 7z archive. Unpack it."),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", "it is an Excel or Word file. Export its data as CSV or text."),
    (b"PAR1\x15", "it is a Parquet file. Give it a name that ends in .parquet."),
    (b"ARROW1\0", "it is an Arrow file. Give it a name that ends in .arrow."),
    (b"%PDF-1.", "it is a PDF file. Extract its text first."),
];

pub fn check(kind: Kind, head: &Head) -> io::Result<()> {
    binary(&head.bytes).or_else(|| textual(kind, &head.text)).map_or(Ok(()), |is| Err(invalid(is)))
}

/// What a file that starts so is, if it should have been a tar archive.
pub fn instead_of_tar(start: &[u8]) -> Option<&'static str> {
    let is_tar = start.get(257..262) == Some(b"ustar");
    binary(start).or_else(|| textual(Kind::Csv, start)).filter(|_| !is_tar)
}

fn binary(bytes: &[u8]) -> Option<&'static str> {
    let has = |at, part: &[u8]| bytes.get(at..).is_some_and(|rest: &[u8]| rest.starts_with(part));
    if has(0, b"BZh") && has(4, b"1AY&SY") {
        Some("it is compressed with bzip2. Add .bz2 to its name.")
    } else if has(257, b"ustar\0") || has(257, b"ustar  \0") {
        Some("it is a tar archive. Unpack it or, if it is a WebDataset, end its name in .tar.")
    } else {
        BINARY.iter().find(|(start, _)| has(0, start)).map(|(_, problem)| *problem)
    }
}

fn textual(kind: Kind, text: &[u8]) -> Option<&'static str> {
    let text = text.trim_ascii_start();
    let starts =
        |start: &[u8]| text.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    if starts(b"version https://git-lfs.github.com/spec/") {
        return Some("it is a Git LFS pointer, not the data. `git lfs pull` fetches the data.");
    }
    if kind == Kind::Text {
        return None;
    }
    if starts(b"<!doctype html") || starts(b"<html") || starts(b"<?xml") {
        return Some("it is HTML or XML, perhaps the page of a failed download. Fetch it again.");
    }
    let mut tokens = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    let is_json = matches!(
        [tokens.next(), tokens.next(), tokens.next()],
        [Some(b'{'), Some(b'"'), _] | [Some(b'['), Some(b'{'), Some(b'"')]
    );
    (is_json && kind != Kind::Json).then_some("it is JSON. Give it a name that ends in .json.")
}
