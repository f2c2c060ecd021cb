//! Reads the `.tex` files of an archive, in its order and within limits.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::ops::ControlFlow;

use dj_sql_core::size;
use flate2::CrcReader;
use flate2::read::{DeflateDecoder, MultiGzDecoder};
use zip::{CompressionMethod, ZipArchive};

/// The most that is unpacked of one archive. A tar's other files are unpacked to get past them.
const MAX_UNPACKED_BYTES: u64 = 4 << 30;
/// The most for the headers of one file in a tar, which are held in memory.
const MAX_HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Format {
    Tar,
    Zip,
}

impl Format {
    /// By the end of the name.
    pub fn of(path: &str) -> Option<Self> {
        let path = path.to_ascii_lowercase();
        let is_tar = [".tar", ".tar.gz", ".tgz"].iter().any(|end| path.ends_with(end));
        if is_tar { Some(Self::Tar) } else { path.ends_with(".zip").then_some(Self::Zip) }
    }
}

/// In bytes.
pub struct Limits {
    /// A larger file is left out.
    pub file: u64,
    /// The file that would pass this is left out, with all after it.
    pub total: u64,
    /// A longer text is an error.
    pub text: u64,
}

/// The files so far, as one text.
pub struct Merger<'a> {
    limits: Limits,
    separator: &'a str,
    text: Option<String>,
    taken: u64,
    unpacked: u64,
    is_partial: bool,
}

impl<'a> Merger<'a> {
    pub fn new(limits: Limits, separator: &'a str) -> Self {
        Self { limits, separator, text: None, taken: 0, unpacked: 0, is_partial: false }
    }

    /// The text, and whether the limits have left out a file.
    pub fn merge(mut self, format: Format, archive: &[u8]) -> io::Result<(String, bool)> {
        match format {
            Format::Tar => self.read_tar(archive)?,
            Format::Zip => self.read_zip(archive)?,
        }
        Ok((self.text.unwrap_or_default(), self.is_partial))
    }

    fn read_tar(&mut self, archive: &[u8]) -> io::Result<()> {
        // As in Python, the content tells the compression, and not the name.
        let stream: Box<dyn Read + '_> = match archive {
            [] => return Err(io::Error::other("it is empty")),
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(archive)),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                Box::new(bzip2::read::MultiBzDecoder::new(archive))
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                Box::new(liblzma::read::XzDecoder::new_multi_decoder(archive))
            }
            _ => Box::new(archive),
        };
        let left = &Cell::new(MAX_HEADER_BYTES);
        for entry in tar::Archive::new(Rationed { stream, left }).entries()? {
            // The library's message quotes the bytes that it took for a header.
            let mut entry =
                entry.map_err(|_| io::Error::other("it is damaged, or is not a tar"))?;
            self.unpack(MAX_HEADER_BYTES - left.replace(u64::MAX))?;
            let (kind, size) = (entry.header().entry_type(), entry.size());
            let is_file = kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse();
            let is_tex = is_file && entry.path_bytes().ends_with(b".tex");
            if is_tex && self.add(size, &mut entry)?.is_break() {
                break;
            }
            self.unpack(size)?;
            io::copy(&mut entry, &mut io::sink())?;
            left.set(MAX_HEADER_BYTES);
        }
        Ok(())
    }

    fn read_zip(&mut self, archive: &[u8]) -> io::Result<()> {
        let mut zip = ZipArchive::new(Cursor::new(archive))?;
        let names = (0..zip.len()).map(|at| Ok(zip.by_index_raw(at)?.name().to_owned()));
        let names = names.collect::<io::Result<Vec<_>>>()?;
        // Python finds a file by its name, so a repeated name gives the last file each time.
        let places: HashMap<_, _> = names.iter().zip(0..).collect();
        for name in names.iter().filter(|name| name.ends_with(".tex")) {
            // The library's own decoding panics on some damaged headers.
            let file = zip.by_index_raw(places[name])?;
            let (size, checksum, taken) = (file.size(), file.crc32(), self.taken);
            // Entries can share their bytes.
            self.unpack(file.compressed_size())?;
            let mut content = CrcReader::new(decoder(file.compression(), file)?);
            if self.add(size, &mut content)?.is_break() {
                break;
            }
            if self.taken > taken && content.crc().sum() != checksum {
                return Err(io::Error::other("a file in it is damaged or encrypted"));
            }
        }
        Ok(())
    }

    fn unpack(&mut self, bytes: u64) -> io::Result<()> {
        self.unpacked = self.unpacked.saturating_add(bytes);
        within(self.unpacked, MAX_UNPACKED_BYTES, "it unpacks to")
    }

    /// Takes a file that claims to have `size` bytes, if the limits allow.
    fn add(&mut self, size: u64, content: impl Read) -> io::Result<ControlFlow<()>> {
        let is_large = size > self.limits.file;
        if is_large || self.taken.saturating_add(size) > self.limits.total {
            self.is_partial = true;
            return Ok(if is_large { ControlFlow::Continue(()) } else { ControlFlow::Break(()) });
        }
        let separator = if self.text.is_some() { self.separator } else { "" };
        let text = self.text.get_or_insert_default();
        within(size.saturating_add(text.len() as u64), self.limits.text, "its text is")?;
        let mut bytes = Vec::new();
        if (content.take(size).read_to_end(&mut bytes)? as u64) < size {
            return Err(io::Error::other("a file in it is cut off"));
        }
        text.extend([separator, &String::from_utf8_lossy(&bytes)]);
        within(text.len() as u64, self.limits.text, "its text is")?;
        self.taken += size;
        Ok(ControlFlow::Continue(()))
    }
}

fn within(bytes: u64, limit: u64, what: &str) -> io::Result<()> {
    if bytes > limit {
        return Err(io::Error::other(format!("{what} more than {}", size::display(limit))));
    }
    Ok(())
}

fn decoder<'a>(method: CompressionMethod, raw: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    if method == CompressionMethod::STORE {
        Ok(Box::new(raw))
    } else if method == CompressionMethod::DEFLATE {
        Ok(Box::new(DeflateDecoder::new(raw)))
    } else if method == CompressionMethod::BZIP2 {
        Ok(Box::new(bzip2::read::BzDecoder::new(raw)))
    } else {
        Err(io::Error::other("a file in it is compressed with neither Deflate nor bzip2"))
    }
}

/// Fails once it has given the bytes that are `left`.
struct Rationed<'a, R> {
    stream: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let left = self.left.get().checked_sub(count as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(count)
    }
}
