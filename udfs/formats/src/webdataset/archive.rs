//! Walks through the entries of a tar archive.
//!
//! The `tar` crate's own walk borrows its archive, cannot start in the middle, and takes a file
//! that was cut between two entries for a whole one. So it only decodes the headers.

use std::io::{self, BufReader, Read};

use tar::{EntryType, Header};

use super::BLOCK;
use crate::{Content, invalid, signature};

/// The most bytes of a long name, or of an entry's other attributes.
const MOST_ATTRIBUTES: u64 = 16 << 20;
/// Where a header has its checksum.
const CHECKSUM: std::ops::Range<usize> = 148..156;
/// The byte by which a block of a sparse file's map says that another follows.
const MAP_GOES_ON: usize = 504;

/// A way to go on further ahead without reading what lies between.
pub struct Jump {
    /// Fewer bytes than these are cheaper to read.
    pub least: u64,
    /// Gives the archive from an offset on.
    pub open: Box<dyn Fn(u64) -> io::Result<Content> + Send>,
}

/// Any entry but a folder.
pub(super) struct Entry {
    /// Where its first header starts.
    pub offset: u64,
    pub name: Vec<u8>,
    pub size: u64,
    /// What it is, if its content is not that of a file.
    pub oddity: Option<&'static str>,
}

/// A tar archive, or several one after the other.
pub struct Archive {
    content: BufReader<Content>,
    jump: Option<Jump>,
    /// Where `content` is, and where the next header starts.
    offset: u64,
    next: u64,
}

fn cut_short() -> io::Error {
    invalid("it is cut short: the end of the archive is missing")
}

impl Archive {
    /// `content` starts at `offset`, where a header does.
    pub fn new(content: Content, offset: u64, jump: Option<Jump>) -> Self {
        Self { content: BufReader::new(content), jump, offset, next: offset }
    }

    fn catch_up(&mut self) -> io::Result<()> {
        let distance = self.next - self.offset;
        if let Some(jump) = self.jump.as_ref().filter(|jump| distance >= jump.least) {
            self.content = BufReader::new((jump.open)(self.next)?);
        } else if io::copy(&mut (&mut self.content).take(distance), &mut io::sink())? < distance {
            return Err(cut_short());
        }
        self.offset = self.next;
        Ok(())
    }

    /// Up to `size` more bytes. No memory is taken on the word of a header alone.
    fn take(&mut self, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(size.min(1 << 20) as usize);
        self.offset += (&mut self.content).take(size).read_to_end(&mut bytes)? as u64;
        self.next = self.next.max(self.offset);
        Ok(bytes)
    }

    /// The content of the entry that was found last, which has this `size`.
    pub(super) fn read(&mut self, size: u64) -> io::Result<Vec<u8>> {
        Some(self.take(size)?).filter(|bytes| bytes.len() as u64 == size).ok_or_else(cut_short)
    }

    fn damaged(&self, block: &[u8]) -> io::Error {
        match self.offset - block.len() as u64 {
            0 => invalid(signature::instead_of_tar(block).unwrap_or("it is not a tar archive")),
            _ if block.len() < BLOCK => cut_short(),
            at => invalid(format!("it is damaged: there is no valid header at byte {at}")),
        }
    }

    /// The next header, past any blocks of zeros. Only after those may the archive end.
    fn header(&mut self) -> io::Result<Option<Vec<u8>>> {
        self.catch_up()?;
        let mut may_end = false;
        loop {
            let block = self.take(BLOCK as u64)?;
            if block.iter().any(|byte| *byte != 0) {
                return if is_header(&block) { Ok(Some(block)) } else { Err(self.damaged(&block)) };
            } else if block.len() < BLOCK {
                return if may_end { Ok(None) } else { Err(cut_short()) };
            }
            may_end = true;
        }
    }

    pub(super) fn entry(&mut self) -> io::Result<Option<Entry>> {
        let mut said = Attributes::default();
        while let Some(block) = self.header()? {
            let (header, at) = (Header::from_byte_slice(&block), self.offset - BLOCK as u64);
            let damaged = || invalid(format!("it is damaged: the header at byte {at} is wrong"));
            let (kind, offset) = (header.entry_type(), *said.offset.get_or_insert(at));
            let mut has_map =
                kind.is_gnu_sparse() && header.as_gnu().is_some_and(|it| it.is_extended());
            while has_map {
                has_map = self.read(BLOCK as u64)?[MAP_GOES_ON] != 0;
            }
            let size = match kind {
                EntryType::Directory | EntryType::Link | EntryType::Symlink => 0,
                _ => said.size.take().or(header.entry_size().ok()).ok_or_else(damaged)?,
            };
            let padded = size.checked_next_multiple_of(BLOCK as u64);
            let next = padded.and_then(|it| self.offset.checked_add(it));
            self.next = next.filter(|it| i64::try_from(*it).is_ok()).ok_or_else(damaged)?;
            let oddity = match kind {
                EntryType::GNULongName | EntryType::XHeader if size > MOST_ATTRIBUTES => {
                    return Err(damaged());
                }
                EntryType::GNULongName => {
                    said.name = self.read(size)?.split(|byte| *byte == 0).next().map(Vec::from);
                    continue;
                }
                EntryType::XHeader => {
                    said.add(&self.read(size)?).ok_or_else(damaged)?;
                    continue;
                }
                EntryType::GNULongLink | EntryType::XGlobalHeader => continue,
                EntryType::Link | EntryType::Symlink => {
                    Some("a link. `tar --dereference --hard-dereference` stores the file itself.")
                }
                _ if kind.is_gnu_sparse() || said.is_sparse => {
                    Some("a sparse file. Pack it without `--sparse`.")
                }
                EntryType::Regular | EntryType::Continuous => None,
                _ => Some("not a regular file"),
            };
            let name = std::mem::take(&mut said).name;
            let name = name.unwrap_or_else(|| header.path_bytes().into_owned());
            if !kind.is_dir() && !name.ends_with(b"/") {
                return Ok(Some(Entry { offset, name, size, oddity }));
            }
        }
        Ok(None)
    }
}

fn is_header(block: &[u8]) -> bool {
    let summed =
        |(at, byte): (usize, &u8)| u32::from(if CHECKSUM.contains(&at) { b' ' } else { *byte });
    block.len() == BLOCK
        && Header::from_byte_slice(block).cksum().ok()
            == Some(block.iter().enumerate().map(summed).sum())
}

/// What the headers before an entry's own say of it.
#[derive(Default)]
struct Attributes {
    offset: Option<u64>,
    name: Option<Vec<u8>>,
    size: Option<u64>,
    is_sparse: bool,
}

impl Attributes {
    /// Reads the records of a pax header: `LENGTH KEY=VALUE\n`. A value may have line ends.
    fn add(&mut self, mut records: &[u8]) -> Option<()> {
        let number = |digits| str::from_utf8(digits).ok()?.parse::<u64>().ok();
        while records.first().is_some_and(|byte| *byte != 0) {
            let space = memchr::memchr(b' ', records)?;
            let (record, rest) = records.split_at_checked(number(&records[..space])? as usize)?;
            let record = record.get(space + 1..)?.strip_suffix(b"\n")?;
            let (key, value) = record.split_at(memchr::memchr(b'=', record)?);
            self.is_sparse |= key.starts_with(b"GNU.sparse.");
            match key {
                b"path" if self.is_sparse && self.name.is_some() => {}
                b"path" | b"GNU.sparse.name" => self.name = Some(value[1..].to_vec()),
                b"size" => self.size = Some(number(&value[1..])?),
                _ => {}
            }
            records = rest;
        }
        Some(())
    }
}
