//! The ratio of signal to noise in a sound, as Data-Juicer estimates it.

mod factorise;
mod normal;
mod spectrogram;
#[cfg(test)]
mod tests;

use factorise::factorise;
use spectrogram::{magnitudes, power};

/// The peak of working memory for each sample, beside about 200 kB: the spectrogram has a little
/// over two floats for each.
pub const NMF_BYTES_PER_SAMPLE: usize = 9;

/// Factorises the spectrogram into two parts, and gives the first's power over the second's in dB.
///
/// Silence gives `f64::MAX` and fewer than 512 samples give NaN, as in Data-Juicer. A sample that
/// is not finite, which Data-Juicer refuses, gives NaN too.
pub fn nmf_snr(samples: &[f32], iterations: usize) -> f64 {
    if samples.len() < spectrogram::HOP || !samples.iter().all(|sample| sample.is_finite()) {
        return f64::NAN;
    }
    let parts = factorise(&magnitudes(samples), iterations);
    let [signal, noise] = parts.map(|part| power(&part.spectrum, &part.gains));
    if noise == 0.0 { f64::MAX } else { 10.0 * (signal / noise).log10() }
}
