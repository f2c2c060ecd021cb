//! The log-mel spectrogram that Whisper was trained on.
//!
//! The Fourier transform is a matrix product here. That adds a few percent to the arithmetic of the
//! smallest encoder, and needs neither cuFFT nor its plans, which hold memory for each batch size.

use std::f64::consts::TAU;

use dj_sql_wire::{Dtype, SAMPLE_RATE};
use tch::Tensor;

use crate::backend::Backend;
use crate::error::Result;
use crate::layers::Linear;

/// The samples from one frame to the next.
pub const HOP: i64 = 160;
/// The samples in a frame.
const FRAME: i64 = 400;
const FREQUENCIES: i64 = FRAME / 2 + 1;

/// Slaney's mel scale is linear up to this point, given in hertz and in mels, and logarithmic above.
const KNEE: (f64, f64) = (1000.0, 15.0);

/// Always in float32: half precision has too little range for powers.
pub struct Spectrogram {
    /// From a frame to the real parts of its transform, and then the imaginary ones.
    transform: Linear,
    /// From the power at each frequency to that in each band.
    filters: Linear,
}

impl Spectrogram {
    pub fn new(bands: i64, backend: Backend) -> Result<Self> {
        let linear = |weights: Vec<f32>, inputs: i64| {
            let weight = Tensor::f_from_slice(&weights)?.f_view([-1, inputs])?;
            Linear::new(weight, None, backend.with_dtype(Dtype::Float32))
        };
        Ok(Self {
            transform: linear(windowed_waves(), FRAME)?,
            filters: linear(mel_filters(bands), FREQUENCIES)?,
        })
    }

    /// From `[window, sample]` to `[window, frame, band]`.
    pub fn apply(&self, samples: &Tensor) -> Result<Tensor> {
        let (windows, length) = samples.size2()?;
        let frames = samples.f_reflection_pad1d([FRAME / 2; 2])?.f_unfold(1, FRAME, HOP)?;
        let frames = frames.f_narrow(1, 0, length / HOP)?.f_contiguous()?.f_view([-1, FRAME])?;
        let squares = self.transform.apply(&frames)?.f_square_()?;
        let part = |index| squares.f_narrow(1, index * FREQUENCIES, FREQUENCIES);
        let mut powers = self.filters.apply(&part(0)?.f_add(&part(1)?)?)?;
        let levels = powers.f_clamp_min_(1e-10)?.f_log10_()?.f_view([windows, length / HOP, -1])?;
        // Nothing is more than 80 dB below the loudest of its window.
        let floor = levels.f_amax([1, 2], true)?.f_sub_scalar_(8.0)?;
        Ok(levels.f_maximum(&floor)?.f_add_scalar_(4.0)?.f_div_scalar_(4.0)?)
    }
}

/// The cosine of each frequency and then the sine of each, under a periodic Hann window.
fn windowed_waves() -> Vec<f32> {
    let angle = |steps: i64| TAU * (steps % FRAME) as f64 / FRAME as f64;
    let mut waves = Vec::new();
    for wave in [f64::cos, f64::sin] {
        for frequency in 0..FREQUENCIES {
            let at = |sample| (1.0 - angle(sample).cos()) / 2.0 * wave(angle(frequency * sample));
            waves.extend((0..FRAME).map(|sample| at(sample) as f32));
        }
    }
    waves
}

/// Triangles of area 1, whose corners are evenly spaced in mels up to half the sample rate.
fn mel_filters(bands: i64) -> Vec<f32> {
    let ((knee_hertz, knee_mels), rate) = (KNEE, f64::from(SAMPLE_RATE));
    let growth_per_mel = 6.4_f64.ln() / 27.0;
    let top_mels = knee_mels + (rate / 2.0 / knee_hertz).ln() / growth_per_mel;
    let corner = |index: i64| match top_mels * index as f64 / (bands + 1) as f64 {
        mels if mels < knee_mels => knee_hertz * mels / knee_mels,
        mels => knee_hertz * ((mels - knee_mels) * growth_per_mel).exp(),
    };
    let triangles = (0..bands).flat_map(|band| {
        let [low, peak, high] = [band, band + 1, band + 2].map(corner);
        (0..FREQUENCIES).map(move |frequency| {
            let hertz = frequency as f64 * rate / FRAME as f64;
            let height = ((hertz - low) / (peak - low)).min((high - hertz) / (high - peak));
            (height.max(0.0) * 2.0 / (high - low)) as f32
        })
    });
    triangles.collect()
}
