//! The file of saved signatures. Every later release must open version 1.
//!
//! | Bytes | Content, with numbers in little-endian |
//! | --- | --- |
//! | 8 | `DJSQLSIG` |
//! | 4 | the format's version: 1 |
//! | 4 | the width of a signature, in bytes |
//! | 4 | the length of the parameters, in bytes |
//! | that length | the parameters, as a JSON object |
//! | count x width | the signatures |
//! | 8 | their count |
//! | 8 | the 64-bit XXH3 hash, with seed 0, of all that comes before it |
//! | 8 | `DJSQLEND` |

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use dj_sql_core::Values;
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3Default;

use crate::misuse;

const MAGIC: [u8; 8] = *b"DJSQLSIG";
const END_MAGIC: [u8; 8] = *b"DJSQLEND";
const VERSION: u32 = 1;
/// The bytes before the parameters.
const HEAD: u64 = 20;
/// The bytes after the signatures.
const END: u64 = 24;
const CHUNK: u64 = 1 << 20;

/// Whether the file at `path` starts as one of signatures does.
pub fn holds_signatures(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC
}

/// Writes a file of signatures. It cannot be opened unless [`finish`](Self::finish) is called.
pub struct SignatureWriter<W> {
    out: W,
    width: usize,
    rows: u64,
    checksum: Box<Xxh3Default>,
}

impl<W: Write> SignatureWriter<W> {
    /// Writes the start of a file whose signatures have `width` bytes each.
    pub fn new(out: W, parameters: &Values, width: usize) -> io::Result<Self> {
        let json = serde_json::to_vec(parameters)?;
        let (Ok(narrow @ 1..), Ok(length)) = (u32::try_from(width), u32::try_from(json.len()))
        else {
            return Err(misuse("The file cannot hold signatures or parameters of this size."));
        };
        let numbers = [VERSION, narrow, length].map(u32::to_le_bytes);
        let mut writer = Self { out, width, rows: 0, checksum: Box::default() };
        writer.put(&[&MAGIC, numbers.as_flattened(), &json].concat())?;
        Ok(writer)
    }

    /// Appends whole signatures.
    pub fn write(&mut self, signatures: &[u8]) -> io::Result<()> {
        if !signatures.len().is_multiple_of(self.width) {
            return Err(misuse("The file can hold only whole signatures."));
        }
        self.rows += (signatures.len() / self.width) as u64;
        self.put(signatures)
    }

    /// Writes the end of the file, and flushes it.
    pub fn finish(mut self) -> io::Result<W> {
        self.put(&self.rows.to_le_bytes())?;
        self.out.write_all([self.checksum.digest().to_le_bytes(), END_MAGIC].as_flattened())?;
        self.out.flush()?;
        Ok(self.out)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.out.write_all(bytes).map_err(failed("written"))
    }
}

/// Reads a file of signatures, about 1 MiB of whole ones at a time. If the file is damaged, the last
/// read fails.
pub struct SignatureReader {
    file: File,
    width: u64,
    rows: u64,
    /// None after the last read, or one that failed.
    unread: Option<u64>,
    checksum: Box<Xxh3Default>,
    expected: u64,
}

impl SignatureReader {
    /// Refuses all but a whole file whose signatures were made with these `parameters`.
    pub fn open(path: &Path, parameters: &Values, width: usize) -> io::Result<Self> {
        // Checked first, because opening a pipe waits for a writer.
        if !path.metadata().map_err(failed("opened"))?.is_file() {
            return Err(invalid("It is not a regular file."));
        }
        let mut file = File::open(path).map_err(failed("opened"))?;
        let size = file.metadata().map_err(failed("read"))?.len();
        let head = read_up_to(&mut file, HEAD)?;
        let Some(numbers) = head.strip_prefix(&MAGIC) else {
            return Err(invalid("The file does not hold signatures that dj-sql saved."));
        };
        let numbers: Vec<u32> =
            numbers.as_chunks().0.iter().map(|n| u32::from_le_bytes(*n)).collect();
        let (saved_width, length) = match numbers[..] {
            [VERSION, width, length] if width > 0 => (u64::from(width), u64::from(length)),
            [version, ..] if version > VERSION => {
                return Err(invalid(&format!(
                    "The file has format version {version}, and this release reads only version \
                     {VERSION}. Upgrade dj-sql."
                )));
            }
            [_, _, _] => return Err(damaged()),
            _ => return Err(incomplete()),
        };
        let body = size.checked_sub(HEAD + length + END).ok_or_else(incomplete)?;
        let mut end = [[0; 8]; 3];
        file.read_exact_at(end.as_flattened_mut(), size - END).map_err(failed("read"))?;
        let [rows, expected, _] = end.map(u64::from_le_bytes);
        if end[2] != END_MAGIC {
            return Err(incomplete());
        }
        if rows.checked_mul(saved_width) != Some(body) {
            return Err(damaged());
        }
        let json = read_up_to(&mut file, length)?;
        compare(&serde_json::from_slice(&json).map_err(|_| damaged())?, parameters)?;
        if saved_width != width as u64 {
            let message = format!("The file's signatures have {saved_width} bytes, not {width}.");
            return Err(invalid(&message));
        }
        let mut checksum = Box::<Xxh3Default>::default();
        checksum.update(&[head, json].concat());
        Ok(Self { file, width: saved_width, rows, unread: Some(rows), checksum, expected })
    }

    /// The signatures in the file.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    fn read(&mut self, unread: u64) -> io::Result<Vec<u8>> {
        let count = (CHUNK / self.width).max(1).min(unread);
        let signatures = read_up_to(&mut self.file, count * self.width)?;
        if signatures.len() as u64 != count * self.width {
            return Err(incomplete());
        }
        self.checksum.update(&signatures);
        if count < unread {
            self.unread = Some(unread - count);
            return Ok(signatures);
        }
        self.checksum.update(&self.rows.to_le_bytes());
        if self.checksum.digest() == self.expected { Ok(signatures) } else { Err(damaged()) }
    }
}

impl Iterator for SignatureReader {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let unread = self.unread.take()?;
        Some(self.read(unread)).filter(|read| !read.as_ref().is_ok_and(Vec::is_empty))
    }
}

fn read_up_to(file: &mut File, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count.min(CHUNK) as usize);
    file.take(count).read_to_end(&mut bytes).map_err(failed("read"))?;
    Ok(bytes)
}

fn compare(saved: &Values, wanted: &Values) -> io::Result<()> {
    let show = |value: Option<&Value>| value.map_or("not set".into(), Value::to_string);
    let names = wanted.keys().chain(saved.keys().filter(|name| !wanted.contains_key(*name)));
    // Two algorithms have little in common that is worth listing.
    let is_alike = saved.get("algorithm") == wanted.get("algorithm");
    let differences: Vec<String> = names
        .filter(|name| is_alike || *name == "algorithm")
        .map(|name| (name, saved.get(name), wanted.get(name)))
        .filter(|(_, there, here)| there != here)
        .map(|(name, there, here)| {
            format!("{name} is {} there and {} here", show(there), show(here))
        })
        .collect();
    if differences.is_empty() {
        return Ok(());
    }
    let differences = differences.join("; ");
    Err(invalid(&format!("The file's signatures were made with other parameters: {differences}.")))
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, message)
}

fn incomplete() -> io::Error {
    invalid("The file is incomplete: its end is missing. Copy or save it again.")
}

fn damaged() -> io::Error {
    invalid("The file is damaged. Copy or save it again.")
}

fn failed(done: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("The file could not be {done}: {error}."))
}
