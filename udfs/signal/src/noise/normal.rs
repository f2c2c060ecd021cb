//! Normal deviates, as NumPy's `RandomState` draws them.

use rand_mt::Mt;

/// Marsaglia's polar method, which gives two at a time.
pub fn standard_normals(seed: u32) -> impl Iterator<Item = f64> {
    let mut twister = Mt::new(seed);
    let mut coordinate = move || {
        let (high, low) = (twister.next_u32() >> 5, twister.next_u32() >> 6);
        (u64::from(high) << 26 | u64::from(low)) as f64 / (1_u64 << 52) as f64 - 1.0
    };
    std::iter::repeat_with(move || (coordinate(), coordinate()))
        .map(|(x, y)| (x, y, x * x + y * y))
        .filter(|&(_, _, squared)| squared > 0.0 && squared < 1.0)
        .flat_map(|(x, y, squared)| {
            [y, x].map(|part| part * (-2.0 * squared.ln() / squared).sqrt())
        })
}
