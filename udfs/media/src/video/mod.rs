//! Video: what a file says of itself, its frames, and new files made of it.

mod clip;
mod edit;
mod flow;
mod frames;
mod strides;

use std::fs::File;
use std::sync::Arc;

use dj_sql_core::OperatorError;

pub use clip::{Clip, FrameSampling, clips};
pub(crate) use edit::{Cut, Editor, Options, resized};
pub(crate) use flow::Flow;
pub use frames::Pick;

use crate::container::{self, Found, Video};
use crate::ffmpeg::Probe;
use crate::image::check_size;
use crate::{Failure, MediaFile};

impl MediaFile<'_> {
    /// The open file. FFmpeg would take one that is cut short for a shorter one.
    pub(crate) fn for_ffmpeg(&self) -> Result<Arc<File>, Failure> {
        let content = self.open()?;
        container::read(&content)?;
        Ok(content.file(self.access)?)
    }

    pub(crate) fn probe(&self) -> Result<Probe, Failure> {
        self.remembered("probe", || Probe::of(&self.for_ffmpeg()?, self.access))
    }

    /// Its size and its length.
    pub(crate) fn video(&self) -> Result<Video, OperatorError> {
        let find = || {
            let video = match container::read(&self.open()?)? {
                Found::Video(video) => video,
                _ => match self.probe()? {
                    Probe { codec, .. } if codec.is_empty() => {
                        return Err("it has no video track".into());
                    }
                    Probe { width, height, seconds: 0.0, frames, .. } => {
                        Video { width, height, seconds: self.measure()?, frames }
                    }
                    Probe { width, height, seconds, frames, .. } => {
                        Video { width, height, seconds, frames }
                    }
                },
            };
            check_size(video.width, video.height, self.access.max_pixels).map(|()| video)
        };
        self.reading("video", || self.remembered("video", find))
    }

    /// The seconds of a file that does not state them, as a browser's recording does not.
    fn measure(&self) -> Result<f64, Failure> {
        let (mut last, mut count) = (0.0, 0.0);
        let start = Probe::packets(&self.for_ffmpeg()?, self.access, |time, _| {
            (last, count) = (time.max(last), count + 1.0)
        })?;
        Ok(if count > 1.0 { ((last - start) * count / (count - 1.0)).max(0.0) } else { 0.0 })
    }

    /// For each frame in order: the seconds from the start at which it is shown, and whether it is a
    /// key frame.
    pub(crate) fn timeline(&self) -> Result<Vec<(f64, bool)>, OperatorError> {
        self.reading("video", || {
            let mut frames = Vec::new();
            let start = Probe::packets(&self.for_ffmpeg()?, self.access, |time, is_key| {
                frames.push((time, is_key))
            })?;
            frames.sort_by(|left, right| left.0.total_cmp(&right.0));
            Ok(frames.into_iter().map(|(time, is_key)| ((time - start).max(0.0), is_key)).collect())
        })
    }
}
