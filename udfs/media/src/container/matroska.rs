//! Matroska and WebM.

use std::io;

use super::{Found, Video, unusual};
use crate::content::{Input, next, skip};

const SEGMENT: u64 = 0x1853_8067;
const INFO: u64 = 0x1549_a966;
const TICK_NANOS: u64 = 0x2a_d7b1;
const DURATION: u64 = 0x4489;
const TRACKS: u64 = 0x1654_ae6b;
const TRACK: u64 = 0xae;
const PICTURE: u64 = 0xe0;
const WIDTH: u64 = 0xb0;
const HEIGHT: u64 = 0xba;
const CLUSTER: u64 = 0x1f43_b675;

fn integer(input: &mut impl Input, first: u64, more: u64) -> io::Result<u64> {
    (0..more).try_fold(first, |value, _| Ok(value << 8 | u64::from(next::<1>(input)?[0])))
}

/// A number whose first set bit says how long it is, and that bit.
fn marked(input: &mut impl Input) -> io::Result<(u64, u64)> {
    let [first] = next(input)?;
    let more = Some(u64::from(first.leading_zeros())).filter(|it| *it < 8).ok_or_else(unusual)?;
    Ok((integer(input, first.into(), more)?, 1 << (7 * (more + 1))))
}

/// Reads up to the first frames. No id is used in two places, so the nesting need not be followed.
pub(super) fn read(input: &mut impl Input, length: u64) -> io::Result<Found> {
    let (mut nanos, mut ticks, mut width, mut height) = (1_000_000, 0.0, 0, 0);
    for _ in 0..10_000 {
        let ((id, _), (size, mark)) = (marked(input)?, marked(input)?);
        let size = size - mark;
        match (id, size) {
            // All ones mean that the size is not known, as in a live stream.
            (SEGMENT, _) if size != mark - 1 && input.stream_position()? + size > length => {
                return Ok(Found::CutShort);
            }
            (SEGMENT | INFO | TRACKS | TRACK | PICTURE, _) => {}
            (TICK_NANOS, ..=8) => nanos = integer(input, 0, size)?,
            (DURATION, 4) => ticks = f32::from_be_bytes(next(input)?).into(),
            (DURATION, 8) => ticks = f64::from_be_bytes(next(input)?),
            (WIDTH, ..=4) if width == 0 => width = integer(input, 0, size)? as u32,
            (HEIGHT, ..=4) if height == 0 => height = integer(input, 0, size)? as u32,
            (CLUSTER, _) => {
                let seconds = (ticks * nanos as f64 / 1e3).trunc().max(0.0) / 1e6;
                return Ok(Found::Video(Video { width, height, seconds, frames: None }));
            }
            _ => skip(input, size)?,
        }
    }
    Ok(Found::Unknown)
}
