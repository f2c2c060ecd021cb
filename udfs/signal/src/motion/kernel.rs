//! Symmetric kernels, and convolution with them.

/// The weights of a Gaussian from its centre outwards. With their mirror image they sum to 1.
pub fn half_gaussian(radius: usize, sigma: f64) -> Vec<f32> {
    let tail = (1..=radius).map(|at| (-0.5 * (at as f64 / sigma).powi(2)).exp());
    let heights: Vec<f64> = std::iter::once(1.0).chain(tail).collect();
    let total = 2.0 * heights.iter().sum::<f64>() - 1.0;
    heights.iter().map(|height| (height / total) as f32).collect()
}

/// Weighs the lines that `line` gives for each offset by a kernel whose one half is `weights`.
#[inline(always)]
pub fn convolve<'a, T: Copy + Into<f32> + 'a>(
    sums: &mut [f32],
    weights: &[f32],
    line: impl Fn(isize) -> &'a [T],
) {
    for (sum, &centre) in sums.iter_mut().zip(line(0)) {
        *sum = centre.into() * weights[0];
    }
    for (offset, weight) in (1..).zip(&weights[1..]) {
        for ((sum, &behind), &ahead) in sums.iter_mut().zip(line(-offset)).zip(line(offset)) {
            *sum += (behind.into() + ahead.into()) * weight;
        }
    }
}
