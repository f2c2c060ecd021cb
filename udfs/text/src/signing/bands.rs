//! Divides a MinHash signature into bands.

use dj_sql_core::OperatorError;

/// Errors that differ by less than this are equal but for rounding.
const TIE: f64 = 1e-13;

/// The bands, and the rows in each, that make the fewest mistakes at `threshold`.
///
/// The mistakes are the chance that a pair shares a band, integrated over the similarities below
/// the threshold, plus the chance that it does not, over those above.
pub fn best(threshold: f64, permutations: usize) -> (usize, usize) {
    // For each number of rows, the integrals of (1 - s^rows)^bands from 0 to the threshold and to
    // 1. Integration by parts gives each from that with one band fewer.
    let mut integrals = vec![(threshold, 1.0); permutations];
    let (mut best, mut least) = ((1, 1), f64::INFINITY);
    for bands in 1..=permutations {
        for (rows, (below, all)) in (1..=permutations / bands).zip(&mut integrals) {
            let missed = (1.0 - threshold.powi(rows as i32)).powi(bands as i32);
            let size = (bands * rows) as f64;
            *below = (threshold * missed + size * *below) / (size + 1.0);
            *all *= size / (size + 1.0);
            let mistakes = (threshold - *below) + (*all - *below);
            if mistakes < least - TIE {
                (best, least) = ((bands, rows), mistakes);
            }
        }
    }
    best
}

/// The user's own choice. As in Data-Juicer, the signature's end may cut the last band short.
pub fn chosen(
    bands: usize,
    rows: usize,
    permutations: usize,
) -> Result<(usize, usize), OperatorError> {
    let most = permutations.div_ceil(rows);
    if bands > most {
        return Err(OperatorError::new(format!(
            "argument `num_bands`: {permutations} permutations fill only {most} bands of {rows} \
             rows, and an empty band would make all texts duplicates. \
             Lower it or `num_rows_per_band`, or raise `num_permutations`."
        )));
    }
    Ok((bands, rows.min(permutations)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chooses_what_data_juicer_chooses() {
        for (threshold, permutations, bands) in [
            (0.7, 256, (25, 10)),
            (0.5, 256, (42, 6)),
            (0.8, 256, (17, 15)),
            (0.9, 64, (3, 21)),
            (0.0, 128, (128, 1)),
            (1.0, 128, (1, 128)),
            (0.5, 1, (1, 1)),
        ] {
            assert_eq!(best(threshold, permutations), bands, "{threshold} {permutations}");
        }
    }

    #[test]
    fn a_band_may_be_short_but_not_empty() {
        assert_eq!(chosen(26, 10, 256), Ok((26, 10)));
        assert_eq!(chosen(1, usize::MAX, 256), Ok((1, 256)));
        assert!(chosen(27, 10, 256).unwrap_err().to_string().contains("fill only 26 bands"));
        assert!(chosen(usize::MAX, usize::MAX, 256).is_err());
    }
}
