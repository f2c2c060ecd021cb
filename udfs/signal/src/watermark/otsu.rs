//! Otsu's threshold, which splits levels into the two classes that differ most.

pub fn above_threshold(levels: &[u8]) -> Vec<bool> {
    let threshold = threshold(levels);
    levels.iter().map(|&level| level > threshold).collect()
}

/// Rounding decides between equally good splits, so the arithmetic is in OpenCV's order.
/// Its builds with Intel's IPP can choose another of them.
fn threshold(levels: &[u8]) -> u8 {
    let mut histogram = [0_u64; 256];
    levels.iter().for_each(|&level| histogram[usize::from(level)] += 1);
    let unit = 1.0 / levels.len() as f64;
    let mean = levels.iter().map(|&level| u64::from(level)).sum::<u64>() as f64 * unit;
    let (mut dark_share, mut dark_mean) = (0.0, 0.0);
    let (mut best, mut best_variance) = (0, 0.0);
    for (level, count) in (0..=u8::MAX).zip(histogram) {
        let share = count as f64 * unit;
        let dark_sum = dark_mean * dark_share + f64::from(level) * share;
        dark_share += share;
        let bright_share: f64 = 1.0 - dark_share;
        if bright_share.min(dark_share) < f32::EPSILON.into() {
            continue;
        }
        dark_mean = dark_sum / dark_share;
        let gap = dark_mean - (mean - dark_share * dark_mean) / bright_share;
        let variance = dark_share * bright_share * gap * gap;
        if variance > best_variance {
            (best, best_variance) = (level, variance);
        }
    }
    best
}
