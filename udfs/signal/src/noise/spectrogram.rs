//! librosa's short-time Fourier transform and its inverse, with their defaults.

use realfft::RealFftPlanner;
use realfft::num_complex::Complex;

const FRAME: usize = 2048;
pub const HOP: usize = FRAME / 4;
pub const BINS: usize = FRAME / 2 + 1;

pub type Spectrum = [f32; BINS];

/// The magnitudes in frames centred on every hop, with silence beyond the ends.
pub fn magnitudes(samples: &[f32]) -> Vec<Spectrum> {
    let (fft, window) = (RealFftPlanner::<f64>::new().plan_fft_forward(FRAME), hann());
    let (mut frame, mut bins) = (fft.make_input_vec(), fft.make_output_vec());
    let mut scratch = fft.make_scratch_vec();
    let spectrum = |hop: usize| {
        for (at, (value, weight)) in frame.iter_mut().zip(&window).enumerate() {
            let sample = samples.get((hop * HOP + at).wrapping_sub(FRAME / 2));
            *value = sample.map_or(0.0, |&sample| f64::from(sample) * weight);
        }
        fft.process_with_scratch(&mut frame, &mut bins, &mut scratch)
            .expect("the plan made the buffers");
        std::array::from_fn(|bin| bins[bin].norm_sqr().sqrt() as f32)
    };
    (0..samples.len() / HOP + 1).map(spectrum).collect()
}

/// The mean square of the sound whose frames are `spectrum` times each of `gains`.
///
/// Data-Juicer takes the phases of the magnitudes, which are all 0. So every frame is the same
/// wave, and one inverse transform serves them all.
pub fn power(spectrum: &[f32], gains: &[f32]) -> f64 {
    let (fft, window) = (RealFftPlanner::<f64>::new().plan_fft_inverse(FRAME), hann());
    let mut bins: Vec<_> = spectrum.iter().map(|&bin| Complex::from(f64::from(bin))).collect();
    let mut wave = fft.make_output_vec();
    fft.process(&mut bins, &mut wave).expect("there is a real value for each bin");
    wave.iter_mut().zip(&window).for_each(|(value, weight)| *value *= weight / FRAME as f64);

    let mut total = 0.0;
    // The sound runs from the centre of the first frame to that of the last.
    for hop in 2..gains.len() + 1 {
        let (mut sums, mut overlaps) = ([0.0; HOP], [0.0; HOP]);
        for (age, (wave, window)) in wave.chunks(HOP).zip(window.chunks(HOP)).enumerate() {
            let Some(&gain) = gains.get(hop.wrapping_sub(age)) else { continue };
            for at in 0..HOP {
                sums[at] += f64::from(gain) * wave[at];
                overlaps[at] += window[at] * window[at];
            }
        }
        // Squared in single precision, so that the faintest sounds are silence as they are there.
        let samples = sums.iter().zip(overlaps).map(|(sum, overlap)| (sum / overlap) as f32);
        total += samples.map(|sample| f64::from(sample * sample)).sum::<f64>();
    }
    total / ((gains.len() - 1) * HOP) as f64
}

fn hann() -> Vec<f64> {
    let phase = |at: usize| std::f64::consts::TAU * at as f64 / FRAME as f64;
    (0..FRAME).map(|at| 0.5 - 0.5 * phase(at).cos()).collect()
}
