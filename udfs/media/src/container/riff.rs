//! WAV, and whether an AVI file is whole.

use std::io;

use super::Found;
use crate::content::{Input, next, skip};

fn word(input: &mut impl Input) -> io::Result<u64> {
    next(input).map(|bytes| u32::from_le_bytes(bytes).into())
}

/// A program that writes to a pipe cannot know the size, and puts a huge one.
fn is_stated(size: u64) -> bool {
    (1..0x7fff_0000).contains(&size)
}

pub(super) fn read(input: &mut impl Input, length: u64) -> io::Result<Found> {
    let (_, size, kind) = (word(input)?, word(input)?, next(input)?);
    if &kind != b"WAVE" {
        return Ok(if is_stated(size) && size + 7 > length {
            Found::CutShort
        } else {
            Found::Unknown
        });
    }
    // Frames in a second, and bytes in a frame.
    let mut plain = None;
    for _ in 0..100 {
        match (&next(input)?, word(input)?) {
            (b"fmt ", size @ 16..) => {
                let (coding, rate) = (word(input)? & 0xffff, word(input)?);
                let (per_second, frame) = (word(input)?, word(input)? & 0xffff);
                let is_plain = matches!(coding, 1 | 3 | 0xfffe) && per_second == rate * frame;
                plain = (is_plain && per_second > 0).then_some((rate, frame));
                skip(input, size.next_multiple_of(2) - 16)?;
            }
            (b"data", size) if !is_stated(size) => break,
            (b"data", size) if input.stream_position()? + size > length => {
                return Ok(Found::CutShort);
            }
            (b"data", size) => {
                let seconds = |(rate, frame): (u64, u64)| (size / frame) as f64 / rate as f64;
                return Ok(plain.map(seconds).map_or(Found::Unknown, Found::Sound));
            }
            (_, size) => skip(input, size.next_multiple_of(2))?,
        }
    }
    Ok(Found::Unknown)
}
