//! A video that is scored by some of its frames, which an earlier step may have extracted.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Arc;

use dj_sql_core::{Media, OperatorError};
use image::RgbImage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pick;
use crate::column::{is_list, items};
use crate::{MediaFile, files};

/// One video's frames may take one part in so many of what is kept for other operators.
const CACHE_PARTS: u64 = 8;

// The variants have no doc comments, which would turn the argument's type into a list of choices.
#[allow(missing_docs)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FrameSampling {
    #[default]
    AllKeyframes,
    AllFrames,
    Uniform,
}

impl FrameSampling {
    /// The default of `frame_num`.
    pub const USUAL_COUNT: NonZeroU32 = NonZeroU32::new(3).unwrap();

    /// The frames that it means, of which `count` only if they are uniform.
    pub fn pick(self, count: NonZeroU32) -> Pick {
        match self {
            Self::AllKeyframes => Pick::KeyFrames,
            Self::AllFrames => Pick::All,
            Self::Uniform => Pick::Uniform(count.get().into()),
        }
    }
}

/// One of a row's videos.
pub enum Clip<'a> {
    /// As a file.
    File(MediaFile<'a>),
    /// As images.
    Frames(Vec<MediaFile<'a>>),
}

/// The videos in a row, in order.
pub fn clips<'a>(media: &Media<'a>) -> Result<Vec<Clip<'a>>, OperatorError> {
    match items(media.column, media.row) {
        (column, rows) if is_list(column.data_type()) => {
            rows.map(|row| files(&Media { column, row, ..*media }).map(Clip::Frames)).collect()
        }
        _ => Ok(files(media)?.into_iter().map(Clip::File).collect()),
    }
}

impl Clip<'_> {
    /// See [`MediaFile::each_path_once`].
    pub fn each_path_once(clips: &mut Vec<Self>) {
        let mut paths = HashSet::new();
        clips.retain(|it| !matches!(it, Self::File(file) if file.is_repeat(&mut paths)));
    }

    /// Calls `each` with the frames that `method` picks of a file, or with up to `count` images.
    pub fn sample(
        &self,
        method: FrameSampling,
        count: NonZeroU32,
        mut each: impl FnMut(&RgbImage) -> Result<(), OperatorError>,
    ) -> Result<(), OperatorError> {
        match self {
            Self::File(file) => shared_frames(file, method.pick(count), each),
            Self::Frames(images) if images.is_empty() => {
                Err(OperatorError::new("a video has no frames"))
            }
            Self::Frames(images) => {
                let count = images.len().min(count.get() as usize);
                let place = |index: usize| index * (images.len() - 1) / (count - 1).max(1);
                (0..count).try_for_each(|index| images[place(index)].pixels(3, &mut each))
            }
        }
    }
}

/// Keeps the frames for the next operator, if there is one and they are few.
fn shared_frames(
    file: &MediaFile<'_>,
    pick: Pick,
    mut each: impl FnMut(&RgbImage) -> Result<(), OperatorError>,
) -> Result<(), OperatorError> {
    let (cache, key) = (&file.access.decoded, file.key(format!("{pick:?}")));
    if let Some(frames) = cache.get::<Vec<RgbImage>>(key) {
        return frames.iter().try_for_each(each);
    }
    let (mut kept, mut bytes) = (file.access.shares_pixels.then(Vec::new), 0);
    file.frames(pick, 6, |frame| {
        bytes += frame.len() as u64;
        kept = kept.take().filter(|_| bytes <= cache.capacity() / CACHE_PARTS);
        kept.iter_mut().for_each(|kept| kept.push(frame.clone()));
        each(frame)
    })?;
    kept.into_iter().for_each(|frames| cache.put(key, Arc::new(frames), bytes));
    Ok(())
}
