use std::io::{BufReader, BufWriter, Seek, Write};

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, AnyOrAll, Asset, Document, Effect, Operand, OperatorError, Scales};
use dj_sql_signal::{NMF_BYTES_PER_SAMPLE, nmf_snr};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::content::next;
use crate::results::{lists_of, measured};
use crate::{Failure, Ffmpeg, MediaFile};

const STAT: &str = "audio_nmf_snr";

/// Keeps rows whose sounds have a signal-to-noise ratio in range. It factors the spectrogram into two
/// parts, and takes the first for the signal. A row with no sounds is kept.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct AudioNmfSnr {
    /// The lowest ratio that is in range, in decibels.
    min_snr: f64,
    /// The highest ratio that is in range.
    max_snr: f64,
    /// The most rounds of factoring.
    nmf_iter_num: std::num::NonZeroU32,
    /// Whether `any` or `all` of a row's sounds must be in range.
    any_or_all: AnyOrAll,
}

impl Default for AudioNmfSnr {
    fn default() -> Self {
        let nmf_iter_num = const { std::num::NonZeroU32::new(500).unwrap() };
        Self { min_snr: 0.0, max_snr: i64::MAX as f64, nmf_iter_num, any_or_all: AnyOrAll::Any }
    }
}

impl Analyzer for AudioNmfSnr {
    const NAME: &str = "audio_nmf_snr_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[STAT], then: None };
    const BOUNDS: &[&str] = &["min_snr", "max_snr", "any_or_all"];
    const INPUT: Operand = Operand::AUDIOS;
    const DECODES: bool = true;

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        lists_of(&[STAT], DataType::Float64)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        measured(document, [STAT], |file| file.reading("audio", || Ok([self.ratio(file)?])))
    }

    fn scales(&self) -> Scales {
        self.any_or_all.of([(STAT, ["min_snr", "max_snr"], self.min_snr..=self.max_snr)])
    }
}

impl AudioNmfSnr {
    /// It needs all samples at once, so they wait on the disk until their memory is known and free.
    fn ratio(&self, file: &MediaFile<'_>) -> Result<f64, Failure> {
        let (mut spool, mut count) =
            (BufWriter::new(tempfile::tempfile_in(&file.access.temp_dir)?), 0);
        file.listen(None, |_, samples| {
            count += samples.len();
            file.reading("audio", || {
                Ok(samples.iter().try_for_each(|it| spool.write_all(&it.to_le_bytes()))?)
            })
        })?;
        let _share = file.reserve((count * (4 + NMF_BYTES_PER_SAMPLE)) as u64)?;
        let (mut spool, mut samples) =
            (BufReader::new(spool.into_inner()?), Vec::with_capacity(count));
        spool.rewind()?;
        for _ in 0..count {
            samples.push(f32::from_le_bytes(next(&mut spool)?));
        }
        Ok(nmf_snr(&samples, self.nmf_iter_num.get() as usize))
    }
}
