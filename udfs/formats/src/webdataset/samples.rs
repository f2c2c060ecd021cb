//! Gathers the entries of an archive into samples.

use std::io;

use super::archive::{Archive, Entry};
use super::names::{self, KEY};
use crate::invalid;

/// With more different suffixes than these, the dots in the names mean something else.
pub const MOST_SUFFIXES: usize = 1000;

/// One file of a sample.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    /// As it is written.
    pub suffix: String,
    /// The same in lower case.
    pub column: String,
    /// Its length in bytes.
    pub size: u64,
    /// Empty, unless it was asked for.
    pub content: Vec<u8>,
}

/// Neighbouring files with one key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sample {
    /// The path of its members, up to the first dot of their names.
    pub key: String,
    /// In the order of the archive.
    pub members: Vec<Member>,
    /// Why it cannot be a row.
    pub fault: Option<String>,
}

/// The samples of one archive.
pub struct Samples {
    archive: Archive,
    /// The first entry of the next sample, whose content has not been read.
    ahead: Option<Entry>,
    has_ended: bool,
    most_bytes: u64,
    /// How many files have belonged to no sample, and the first of them.
    pub strays: Option<(u64, String)>,
}

impl Samples {
    /// To read more than `most_bytes` of one sample is a `FileTooLarge` error.
    pub fn new(archive: Archive, most_bytes: u64) -> Self {
        Self { archive, ahead: None, has_ended: false, most_bytes, strays: None }
    }

    /// Where the next sample starts, once one has been read. `None` after the last.
    pub fn next_offset(&self) -> Option<u64> {
        self.ahead.as_ref().map(|entry| entry.offset)
    }

    fn entry(&mut self) -> io::Result<Option<Entry>> {
        if self.ahead.is_none() && !self.has_ended {
            self.ahead = self.archive.entry()?;
            self.has_ended = self.ahead.is_none();
        }
        Ok(self.ahead.take())
    }

    /// The next sample, with the content of the members whose columns it `needs`.
    pub fn read(&mut self, needs: impl Fn(&str) -> bool) -> io::Result<Option<Sample>> {
        let (mut sample, mut room) = (None::<Sample>, self.most_bytes);
        while let Some(entry) = self.entry()? {
            let name = String::from_utf8_lossy(&entry.name).into_owned();
            let Some((key, suffix)) = names::split(&name) else {
                if !names::is_litter(&name) {
                    self.strays.get_or_insert((0, name)).0 += 1;
                }
                continue;
            };
            let (size, column) = (entry.size, suffix.to_lowercase());
            let first = || Sample { key: key.to_owned(), members: Vec::new(), fault: None };
            let sample = sample.get_or_insert_with(first);
            if sample.key != key {
                self.ahead = Some(entry);
                break;
            }
            let fault = match entry.oddity {
                _ if name.as_bytes() != entry.name => Some("a name that is not UTF-8"),
                _ if column == KEY || column.starts_with("__dj_") => Some("a reserved name"),
                _ if sample.members.iter().any(|it| it.column == column) => Some("there twice"),
                oddity => oddity,
            };
            if let Some(fault) = fault {
                sample.fault.get_or_insert_with(|| format!("`{name}` is {fault}"));
                continue;
            } else if sample.members.len() == MOST_SUFFIXES {
                return Err(invalid(format!(
                    "over {MOST_SUFFIXES} files have the key `{key}`, which is what comes before \
                     the first dot of a name"
                )));
            }
            let mut content = Vec::new();
            if needs(&column) {
                let too_large = || {
                    io::Error::new(io::ErrorKind::FileTooLarge, format!("`{name}` is too large."))
                };
                room = room.checked_sub(size).ok_or_else(too_large)?;
                content = self.archive.read(size)?;
            }
            sample.members.push(Member { suffix: suffix.to_owned(), column, size, content });
        }
        Ok(sample)
    }
}
