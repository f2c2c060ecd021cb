use std::f64::consts::TAU;
use std::io::Write;

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::arguments::expect;
use crate::ffmpeg::Call;
use crate::produce::Product;
use crate::results::{each_file, list_of};
use crate::video::Editor;
use crate::{Failure, Ffmpeg, MediaFile};

/// Writes each sound anew in mono, a share of them with white noise, and gives the paths. The noise
/// depends on the file's content, so it is the same in every run.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct AudioAddGaussianNoise {
    /// The least standard deviation of the noise, where full scale is 1.
    min_amplitude: f64,
    /// The greatest.
    max_amplitude: f64,
    /// The chance that a sound gets noise.
    p: f64,
    /// The folder for the new files.
    save_dir: Option<String>,
}

impl Default for AudioAddGaussianNoise {
    fn default() -> Self {
        Self { min_amplitude: 0.001, max_amplitude: 0.015, p: 0.5, save_dir: None }
    }
}

impl Analyzer for AudioAddGaussianNoise {
    const NAME: &str = "audio_add_gaussian_noise_mapper";
    const EFFECT: Effect = Effect::Files;
    const INPUT: Operand = Operand::AUDIOS;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        expect((0.0..=1.0).contains(&self.p), "p", "a number from 0 to 1")?;
        let is_below = (0.0..self.max_amplitude).contains(&self.min_amplitude);
        expect(is_below, "min_amplitude", "a number from 0 up to `max_amplitude`")
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        list_of(DataType::Utf8View)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        each_file(document, |file| self.add_noise(file))
    }
}

impl AudioAddGaussianNoise {
    fn add_noise(&self, file: &MediaFile<'_>) -> Result<Value, OperatorError> {
        let Self { min_amplitude: min, max_amplitude: max, p, .. } = *self;
        let product = &Product::new(file, Self::NAME, (min, max, p), &self.save_dir)?;
        let amplitude = if product.draw(0) < p { min + product.draw(1) * (max - min) } else { 0.0 };
        let mut index = 0;
        let mut noisy = |sample: &f32| {
            index += 2;
            let (radius, angle) = (1.0 - product.draw(index), product.draw(index + 1));
            let noise = (-2.0 * radius.ln()).sqrt() * (TAU * angle).cos();
            (sample + (amplitude * noise) as f32).to_le_bytes()
        };
        let format = match file.reading("audio", || file.probe())?.container() {
            (format @ ("flac" | "mp3"), _) => format,
            _ => "wav",
        };
        let mut encoder = None;
        let mut write = |rate: u32, samples: &[f32]| -> Result<(), Failure> {
            let (running, _) = match &mut encoder {
                Some(encoder) => encoder,
                none => {
                    let input = ["-f", "f32le", "-ar", &rate.to_string(), "-i", "pipe:0"];
                    none.insert(Call::ffmpeg(file.access)?.with(input).writing(format)?)
                }
            };
            Ok(running.write_all(&Vec::from_iter(samples.iter().flat_map(&mut noisy)))?)
        };
        file.listen(None, |rate, samples| file.reading("audio", || write(rate, samples)))?;
        let made = file.reading("audio", || {
            let (running, made) = encoder.ok_or("it has no samples")?;
            running.finish().map(|()| made)
        })?;
        Editor { file, product }.keep(&format!(".{format}"), made)
    }
}
