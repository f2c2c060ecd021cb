//! The sound in an audio or a video file.

use std::io::Read;

use dj_sql_core::OperatorError;

use crate::container::{self, Found};
use crate::content::next;
use crate::ffmpeg::{Call, PROCESS_BYTES};
use crate::{Failure, MediaFile};

/// The frames that are handed on at a time.
const BLOCK: usize = 1 << 14;

impl MediaFile<'_> {
    /// Decodes the first audio track, at `rate` samples a second or else at its own. `each` gets the
    /// rate and the next samples, which are the mean of the channels.
    pub fn listen(
        &self,
        rate: Option<u32>,
        mut each: impl FnMut(u32, &[f32]) -> Result<(), OperatorError>,
    ) -> Result<(), OperatorError> {
        self.reading("audio", || {
            let file = self.for_ffmpeg()?;
            let _share = self.access.memory.take(PROCESS_BYTES);
            let call = Call::ffmpeg(self.access)?.input(&file).with([
                "-map",
                "0:a:0",
                "-map_metadata",
                "-1",
            ]);
            let call = call.with(rate.iter().flat_map(|rate| ["-ar".to_owned(), rate.to_string()]));
            // Of all formats, Sun's has the simplest header that gives the rate and the channels.
            let mut running = call.with(["-c:a", "pcm_f32be"]).stream("au")?;
            let header = match next::<24>(&mut running) {
                Ok(header) => header,
                Err(why) if why.kind() != std::io::ErrorKind::UnexpectedEof => {
                    return Err(why.into());
                }
                Err(_) => return running.finish().map_err(without_track),
            };
            let [_, start, _, _, rate, channels] =
                std::array::from_fn(|it| u32::from_be_bytes(header.as_chunks().0[it]));
            let (mut bytes, frame) = (Vec::new(), 4 * channels.max(1) as usize);
            running.by_ref().take(u64::from(start).saturating_sub(24)).read_to_end(&mut bytes)?;
            loop {
                bytes.clear();
                if running.by_ref().take((BLOCK * frame) as u64).read_to_end(&mut bytes)? == 0 {
                    return running.finish();
                }
                let mean = |frame: &[u8]| {
                    let samples = frame.as_chunks().0.iter().map(|it| f32::from_be_bytes(*it));
                    samples.sum::<f32>() / channels as f32
                };
                each(rate, &Vec::from_iter(bytes.chunks_exact(frame).map(mean)))?;
            }
        })
    }

    /// The seconds that it plays. Only a WAV header is trusted: others are estimates.
    pub(crate) fn sound_seconds(&self) -> Result<f64, OperatorError> {
        self.reading("audio", || {
            self.remembered("seconds", || {
                if let Found::Sound(seconds) = container::read(&self.open()?)? {
                    return Ok(seconds);
                }
                let (mut count, mut rate) = (0, 1);
                self.listen(None, |own, samples| {
                    (count, rate) = (count + samples.len(), own);
                    Ok(())
                })?;
                Ok(count as f64 / f64::from(rate))
            })
        })
    }
}

fn without_track(failure: Failure) -> Failure {
    if failure.to_string().contains("matches no streams") {
        "it has no audio track".into()
    } else {
        failure
    }
}
