//! What the two ends of an image file say of it.

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use image::metadata::Orientation;
use image::{ImageDecoder, ImageFormat, ImageReader, Limits};

use super::{guarded, orientation};
use crate::Failure;
use crate::content::{Input, next, skip};

/// Resizing takes memory for each row and column, however few the pixels.
const MAX_SIDE: u32 = 1 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Header {
    pub format: ImageFormat,
    /// The width and the height before it is turned.
    pub stored: (u32, u32),
    pub orientation: Orientation,
    /// The most that decoding holds for each pixel.
    pub peak_bytes: u64,
    /// Whether the file ends as its format says. If not, only decoding can tell if it is cut short.
    pub is_whole: bool,
}

pub(crate) fn check_size(width: u32, height: u32, max_pixels: u64) -> Result<(), Failure> {
    let problem = match u64::from(width) * u64::from(height) {
        0 => "which is empty".to_owned(),
        pixels if pixels > max_pixels => {
            format!("over the limit of {max_pixels} pixels. DJ_SQL_MAX_PIXELS sets the limit.")
        }
        _ if width.max(height) > MAX_SIDE => format!("over the limit of {MAX_SIDE} a side"),
        _ => return Ok(()),
    };
    Err(format!("it is {width}x{height}, {problem}").into())
}

pub(super) fn decoder<'a>(
    input: impl BufRead + Seek + 'a,
    format: ImageFormat,
) -> Result<impl ImageDecoder + 'a, Failure> {
    let (mut reader, mut limits) = (ImageReader::with_format(input, format), Limits::default());
    // The pixels have a limit of their own. This one is for all else that a header may ask for.
    limits.max_alloc = Some(2 << 30);
    reader.limits(limits);
    Ok(reader.into_decoder()?)
}

impl Header {
    /// Unless `upright`, it is as if the file had no EXIF data.
    pub fn read(input: &mut impl Input, upright: bool, max_pixels: u64) -> Result<Self, Failure> {
        let mut start = [0; 34];
        let _ = input.fill_buf()?.read(&mut start)?;
        let mut header = match image::guess_format(&start) {
            Ok(ImageFormat::Jpeg) => of_jpeg(input).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => Failure::from("it is cut short"),
                _ => error.into(),
            })?,
            Ok(format) if format.reading_enabled() => guarded(|| of_other(input, format))?,
            _ => return Err("it is not a JPEG, PNG, GIF, BMP, TIFF or WebP file".into()),
        };
        check_size(header.stored.0, header.stored.1, max_pixels)?;
        // Pillow's TIFF decoder turns the image itself.
        if !upright && header.format != ImageFormat::Tiff {
            header.orientation = Orientation::NoTransforms;
        }
        if header.orientation != Orientation::NoTransforms {
            header.peak_bytes = header.peak_bytes.max(6);
        }
        let length = input.seek(SeekFrom::End(0))?;
        let mut end = Vec::with_capacity(16);
        input.seek(SeekFrom::Start(length.saturating_sub(8)))?;
        input.take(8).read_to_end(&mut end)?;
        let word = |at: usize| u64::from(u32::from_le_bytes([0, 1, 2, 3].map(|it| start[at + it])));
        header.is_whole = match header.format {
            ImageFormat::Jpeg => end.ends_with(b"\xff\xd9"),
            ImageFormat::Png => end.starts_with(b"IEND"),
            ImageFormat::Gif => end.ends_with(b"\0;"),
            ImageFormat::WebP => word(4) + 8 <= length,
            ImageFormat::Bmp => word(2) == length,
            _ => false,
        };
        Ok(header)
    }

    /// The width and the height once it is turned.
    pub fn size(&self) -> (u32, u32) {
        use Orientation::*;
        match (self.orientation, self.stored) {
            (Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH, (width, height)) => {
                (height, width)
            }
            (_, stored) => stored,
        }
    }

    pub fn pixels(&self) -> u64 {
        u64::from(self.stored.0) * u64::from(self.stored.1)
    }
}

fn of_other(input: &mut impl Input, format: ImageFormat) -> Result<Header, Failure> {
    let mut decoder = decoder(input, format)?;
    let orientation = if format == ImageFormat::Tiff {
        decoder.orientation().unwrap_or(Orientation::NoTransforms)
    } else {
        let exif = decoder.exif_metadata().unwrap_or_default();
        orientation::find(exif.as_deref(), decoder.xmp_metadata().unwrap_or_default().as_deref())
    };
    let own = u64::from(decoder.color_type().bytes_per_pixel());
    let peak_bytes = match format {
        ImageFormat::Png | ImageFormat::Bmp if own == 3 => own,
        ImageFormat::Png | ImageFormat::Bmp => own + 3,
        // These decoders fill a buffer of their own first.
        _ => own + own.max(4),
    };
    Ok(Header { format, stored: decoder.dimensions(), orientation, peak_bytes, is_whole: false })
}

/// Walks the segments up to the first scan. libjpeg would also build its tables.
fn of_jpeg(input: &mut impl Input) -> io::Result<Header> {
    let (mut frame, mut exif, mut xmp) = (None, None, None);
    loop {
        input.skip_until(0xff)?;
        let marker = loop {
            match next(input)? {
                [0xff] => {}
                [marker] => break marker,
            }
        };
        if matches!(marker, 0 | 1 | 0xd0..=0xd8) {
            continue;
        }
        let length = u16::from_be_bytes(next(input)?).saturating_sub(2).into();
        let mut segment = Vec::new();
        match marker {
            0xd9 | 0xda => break,
            0xc0..=0xc3 | 0xc9..=0xcb | 0xe1 => {
                segment.resize(length as usize, 0);
                input.read_exact(&mut segment)?;
            }
            _ => skip(input, length)?,
        }
        match (marker, segment.strip_prefix(b"http://ns.adobe.com/xap/1.0/\0")) {
            (0xe1, Some(packet)) => _ = xmp.get_or_insert_with(|| packet.to_vec()),
            (0xe1, _) if segment.starts_with(b"Exif\0\0") => _ = exif.get_or_insert(segment),
            (..0xe1, _) if segment.len() >= 6 => _ = frame.get_or_insert((marker, segment)),
            _ => {}
        }
    }
    let (marker, frame) = frame.ok_or_else(|| io::Error::other("it is damaged"))?;
    let side = |at: usize| u32::from(u16::from_be_bytes([frame[at], frame[at + 1]]));
    // A progressive file keeps two bytes for each sample until its last scan.
    let factors = Vec::from_iter(
        frame.iter().skip(7).step_by(3).map(|it| u64::from(it >> 4) * u64::from(it & 15)),
    );
    let samples =
        (2 * factors.iter().sum::<u64>()).div_ceil(factors.iter().copied().fold(1, u64::max));
    Ok(Header {
        format: ImageFormat::Jpeg,
        stored: (side(3), side(1)),
        orientation: orientation::find(exif.as_deref(), xmp.as_deref()),
        peak_bytes: if frame[5] == 4 { 7 } else { 3 } + if marker & 3 == 2 { samples } else { 0 },
        is_whole: false,
    })
}
