//! Small pictures of a row's media, for a report.

use std::num::NonZeroU32;

use dj_sql_core::{Input, Media, OperatorError};
use image::{ImageFormat, RgbImage};

use crate::image::encode;
use crate::{Clip, FrameSampling, MediaFile, Resample, clips, resize};

/// The longest side, in pixels.
const SIDE: f64 = 128.0;
/// For one row.
const MOST: usize = 3;

/// JPEG files of a row's first images, or of frames from all through its first videos. A file that
/// cannot be read has none.
pub fn thumbnails(media: &Media<'_>, kind: Input) -> Vec<Vec<u8>> {
    let mut clips = clips(media).unwrap_or_default();
    clips.truncate(MOST);
    let frames = NonZeroU32::new((MOST / clips.len().max(1)) as u32).unwrap_or(NonZeroU32::MIN);
    let of_frames = |clip: &Clip<'_>| {
        let mut all = Vec::new();
        clip.sample(FrameSampling::Uniform, frames, |it| shrink(it).map(|it| all.push(it)))?;
        Ok(all)
    };
    let of_clip = |clip: &Clip<'_>| match (clip, kind) {
        (Clip::File(file), Input::Images) => once(file, 0, || Ok(vec![file.pixels(3, shrink)?])),
        (Clip::File(file), Input::Videos) => once(file, frames.get(), || of_frames(clip)),
        (Clip::Frames(_), _) => of_frames(clip).unwrap_or_default(),
        (Clip::File(_), _) => Vec::new(),
    };
    clips.iter().flat_map(of_clip).collect()
}

/// Each step that reads the file shows it.
fn once(
    file: &MediaFile<'_>,
    frames: u32,
    make: impl FnOnce() -> Result<Vec<Vec<u8>>, OperatorError>,
) -> Vec<Vec<u8>> {
    file.remembered(&format!("thumbnails of {frames}"), || Ok(make()?)).unwrap_or_default()
}

fn shrink(image: &RgbImage) -> Result<Vec<u8>, OperatorError> {
    let scale = (SIDE / f64::from(image.width().max(image.height()))).min(1.0);
    let [width, height] =
        [image.width(), image.height()].map(|it| ((f64::from(it) * scale).round() as u32).max(1));
    encode(&resize(image, width, height, Resample::Bicubic), ImageFormat::Jpeg)
        .map_err(|why| OperatorError::new(why.to_string()))
}
