//! The headers of the commonest containers.
//!
//! Starting ffprobe takes a thousand times as long as reading one. Each reader gives what ffprobe
//! would, or nothing where that is in any doubt.

mod matroska;
mod mp4;
mod riff;

use std::io::{self, Read};

use crate::Failure;
use crate::content::{Content, GLANCE};

/// The first video stream, as it is stored: a rotation does not swap its sides.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Video {
    pub width: u32,
    pub height: u32,
    pub seconds: f64,
    /// If the container says.
    pub frames: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Found {
    Video(Video),
    /// Sound alone, of so many seconds.
    Sound(f64),
    /// The file is shorter than it says.
    CutShort,
    Unknown,
}

/// Fails only for a file that is cut short.
pub(crate) fn read(content: &Content<'_>) -> Result<Found, Failure> {
    let (mut input, mut start) = (content.reader(GLANCE), [0; 12]);
    let _ = io::BufRead::fill_buf(&mut input)?.read(&mut start)?;
    let found = match start {
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => mp4::read(&mut input, content.len()),
        [0x1a, 0x45, 0xdf, 0xa3, ..] => matroska::read(&mut input, content.len()),
        [b'R', b'I', b'F', b'F', ..] => riff::read(&mut input, content.len()),
        _ => Ok(Found::Unknown),
    };
    match found.unwrap_or(Found::Unknown) {
        Found::CutShort => Err("it is cut short".into()),
        Found::Video(it) if it.width == 0 || it.height == 0 || !it.seconds.is_normal() => {
            Ok(Found::Unknown)
        }
        found => Ok(found),
    }
}

/// For a header that is not as its reader expects.
fn unusual() -> io::Error {
    io::ErrorKind::InvalidData.into()
}
