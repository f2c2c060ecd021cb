use proptest::prelude::*;

use super::*;
use crate::testing::{field, recorded, scramble, seeded};

/// Bursts of a sawtooth over hiss.
fn sound(length: usize, tone: f32, hiss: f32) -> Vec<f32> {
    let sample = |at: usize| {
        let burst = if at / 3000 % 3 == 1 { 0.0 } else { (at * 7 % 256) as f32 - 128.0 };
        (burst * tone + (scramble(at) as f32 - 128.0) * hiss) / 16384.0
    };
    (0..length).map(sample).collect()
}

#[test]
fn ratios_are_those_of_data_juicer() {
    for case in recorded("noise") {
        let samples = sound(field(&case, "length"), field(&case, "tone"), field(&case, "hiss"));
        let snr = nmf_snr(&samples, field(&case, "iterations"));
        match case["snr"].as_f64() {
            Some(expected) => assert!((snr - expected).abs() < 0.01, "{snr} in {case}"),
            None => assert!(snr.is_nan(), "{snr} in {case}"),
        }
    }
}

#[test]
fn samples_that_are_not_finite_have_no_ratio() {
    for sample in [f32::NAN, f32::INFINITY] {
        assert!(nmf_snr(&[sample; 600], 9).is_nan());
    }
}

#[test]
fn the_descent_ends_when_the_spectrogram_overflows() {
    assert!(!nmf_snr(&[f32::MAX; 600], usize::MAX).is_normal());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn loudness_does_not_change_the_ratio(length in 512..5000_usize, iterations in 0..4_usize) {
        let [quiet, loud] = [1.0, 16.0].map(|gain| nmf_snr(&sound(length, 4.0 * gain, gain), iterations));
        prop_assert!((quiet - loud).abs() < 1e-6, "{quiet} and {loud}");
    }
}
