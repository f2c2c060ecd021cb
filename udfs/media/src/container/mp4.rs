//! MP4 and QuickTime.

use std::io::{self, SeekFrom};
use std::ops::Range;

use super::{Found, Video, unusual};
use crate::content::{Input, next, skip};

/// Those whose size in the sample entry is that of their frames.
const CODECS: [&[u8; 4]; 7] = [b"avc1", b"avc3", b"hvc1", b"hev1", b"av01", b"vp09", b"mp4v"];
/// A fragmented file has two boxes for each fragment, and no need to be read to its end.
const MOST_BOXES: usize = 256;

/// Each with its type, and where its content is.
struct Boxes(Vec<([u8; 4], Range<u64>)>);

fn word(input: &mut impl Input) -> io::Result<u64> {
    next(input).map(|bytes| u32::from_be_bytes(bytes).into())
}

/// A time or a duration, which is longer in version 1 of a box.
fn time(input: &mut impl Input, version: u8) -> io::Result<u64> {
    if version == 1 { next(input).map(u64::from_be_bytes) } else { word(input) }
}

impl Boxes {
    fn within(input: &mut impl Input, range: &Range<u64>) -> io::Result<Self> {
        let (mut boxes, mut at) = (Vec::new(), range.start);
        while at.saturating_add(8) <= range.end && boxes.len() < MOST_BOXES {
            input.seek(SeekFrom::Start(at))?;
            let (size, kind) = (word(input)?, next(input)?);
            let (size, head) = match size {
                0 => (range.end - at, 8),
                1 => (u64::from_be_bytes(next(input)?), 16),
                _ => (size, 8),
            };
            let end = at.checked_add(size).filter(|_| size >= head).ok_or_else(unusual)?;
            boxes.push((kind, at + head..end));
            at = end;
        }
        Ok(Self(boxes))
    }

    fn find(&self, kind: &[u8; 4]) -> io::Result<&Range<u64>> {
        self.0.iter().find(|it| it.0 == *kind).map(|it| &it.1).ok_or_else(unusual)
    }

    fn inside(&self, input: &mut impl Input, kind: &[u8; 4]) -> io::Result<Self> {
        Self::within(input, self.find(kind)?)
    }

    /// Moves past a box's version and flags, and gives the version.
    fn open(&self, input: &mut impl Input, kind: &[u8; 4]) -> io::Result<u8> {
        input.seek(SeekFrom::Start(self.find(kind)?.start))?;
        next::<4>(input).map(|bytes| bytes[0])
    }

    /// The ticks in a second, and the duration in ticks.
    fn clock(&self, input: &mut impl Input, kind: &[u8; 4]) -> io::Result<(u64, u64)> {
        let version = self.open(input, kind)?;
        let _created_and_changed = (time(input, version)?, time(input, version)?);
        let rate = Some(word(input)?).filter(|it| *it > 0).ok_or_else(unusual)?;
        Ok((rate, time(input, version)?))
    }
}

pub(super) fn read(input: &mut impl Input, length: u64) -> io::Result<Found> {
    let top = Boxes::within(input, &(0..length))?;
    if top
        .0
        .iter()
        .any(|(kind, range)| matches!(kind, b"mdat" | b"moov" | b"moof") && range.end > length)
    {
        return Ok(Found::CutShort);
    }
    let movie = top.inside(input, b"moov")?;
    if movie.find(b"mvex").is_ok() || top.find(b"mdat").is_err() {
        return Ok(Found::Unknown);
    }
    for (_, range) in movie.0.iter().filter(|it| it.0 == *b"trak") {
        let track = Boxes::within(input, range)?;
        let media = track.inside(input, b"mdia")?;
        media.open(input, b"hdlr")?;
        if next::<8>(input)?.ends_with(b"vide") {
            let (movie_rate, _) = movie.clock(input, b"mvhd")?;
            return video(input, &track, &media, movie_rate).map(Found::Video);
        }
    }
    Ok(Found::Unknown)
}

fn video(
    input: &mut impl Input,
    track: &Boxes,
    media: &Boxes,
    movie_rate: u64,
) -> io::Result<Video> {
    let (rate, mut ticks) = media.clock(input, b"mdhd")?;
    let tables = media.inside(input, b"minf")?.inside(input, b"stbl")?;
    tables.open(input, b"stsd")?;
    let (entries, _size, codec) = (word(input)?, word(input)?, next(input)?);
    if entries != 1 || !CODECS.contains(&&codec) {
        return Err(unusual());
    }
    skip(input, 24)?;
    let (width, height) = (u16::from_be_bytes(next(input)?), u16::from_be_bytes(next(input)?));

    // FFmpeg takes the least of the three durations that a track can state.
    tables.open(input, b"stts")?;
    let (mut frames, mut played) = (0_u64, 0_u64);
    for _ in 0..word(input)? {
        let (count, each) = (word(input)?, word(input)?);
        (frames, played) = (frames.saturating_add(count), played.saturating_add(count * each));
    }
    ticks = ticks.min(played);
    if track.find(b"edts").is_ok() {
        let version = track.inside(input, b"edts")?.open(input, b"elst")?;
        let (edits, shown) = (word(input)?, time(input, version)?);
        if edits != 1 {
            return Err(unusual());
        }
        ticks = ticks.min(shown.saturating_mul(rate).saturating_add(movie_rate / 2) / movie_rate);
    }
    // ffprobe gives six decimals.
    let seconds = (ticks as f64 / rate as f64 * 1e6).round_ties_even() / 1e6;
    Ok(Video { width: width.into(), height: height.into(), seconds, frames: Some(frames) })
}
