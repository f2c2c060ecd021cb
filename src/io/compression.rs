//! The compression of a whole file of text, or of an archive.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use dj_sql_formats::Content;

/// zstd's largest window. Dumps that were made with `--long=31` need it.
const ZSTD_WINDOW_LOG: u32 = 31;
/// Higher presets differ mostly in their dictionary, which a member does not fill.
const XZ_PRESET: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Compression {
    /// The one that the name of `path` ends in, and `path` without that suffix.
    pub fn split(path: &Path) -> (PathBuf, Option<Self>) {
        let suffix = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let compression = match suffix.as_str() {
            "tgz" => return (path.with_extension("tar"), Some(Self::Gzip)),
            "gz" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            "bz2" => Self::Bzip2,
            "xz" => Self::Xz,
            _ => return (path.to_owned(), None),
        };
        (path.with_extension(""), Some(compression))
    }

    /// The one that a file which starts so has.
    pub fn sniff(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }

    pub fn suffix(self) -> &'static str {
        ["gz", "zst", "bz2", "xz"][self as usize]
    }

    /// Reads all members or frames.
    pub fn decoder(self, content: impl Read + Send + 'static) -> io::Result<Content> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(content)),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(content)),
            Self::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(content)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(content)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        })
    }

    /// One member or frame. A file is several, so that they can be made in parallel, and so that it
    /// can be continued after any of them.
    pub fn member(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut member = Vec::with_capacity(bytes.len() / 2);
        match self {
            Self::Gzip => {
                flate2::bufread::GzEncoder::new(bytes, Default::default()).read_to_end(&mut member)
            }
            Self::Bzip2 => {
                bzip2::bufread::BzEncoder::new(bytes, Default::default()).read_to_end(&mut member)
            }
            Self::Xz => liblzma::bufread::XzEncoder::new(bytes, XZ_PRESET).read_to_end(&mut member),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(member, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                encoder.set_pledged_src_size(Some(bytes.len() as u64))?;
                encoder.write_all(bytes)?;
                return encoder.finish();
            }
        }?;
        Ok(member)
    }
}
