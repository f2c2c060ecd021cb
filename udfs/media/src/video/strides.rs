//! The frames that Data-Juicer compares for a motion score.
//!
//! It reads the first two, and then has OpenCV seek to each multiple of a step. OpenCV takes a key
//! frame's number from its time and the average rate, and counts on from there. So where the rate
//! varies, the frame with a number is not the one at that place in the file.

/// How far before a frame OpenCV starts to look for a key frame.
const RUN_UP: u64 = 16;

/// The place in `frames`, each with its time and whether it is a key frame, of every frame that is
/// compared. The file claims `total` frames, at `rate` a second.
pub(super) fn places(frames: &[(f64, bool)], rate: f64, total: u64, step: u64) -> Vec<usize> {
    let first = frames.first().map_or(0.0, |it| it.0);
    let keys = frames.iter().enumerate().filter(|(place, frame)| frame.1 || *place == 0);
    let keys = Vec::from_iter(keys.map(|(place, frame)| (place, frame.0 - first)));
    let seek = |number: u64| {
        let time = number.saturating_sub(RUN_UP) as f64 / rate;
        let (place, time) =
            *keys.get(keys.partition_point(|it| it.1 <= time + 1e-6).checked_sub(1)?)?;
        Some(place + number.saturating_sub((time * rate).round() as u64) as usize)
    };
    // OpenCV takes a number past the end for the end, and then may never stop.
    let numbers = (1..=total.div_ceil(step)).map(|it| (it * step).min(total));
    let places = [0, 1].into_iter().chain(numbers.map_while(seek));
    places.take_while(|place| *place < frames.len()).take(frames.len() + 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_a_steady_rate_a_number_is_a_place() {
        let frames = Vec::from_iter((0..50).map(|it| (f64::from(it) / 25.0, it % 20 == 0)));
        assert_eq!(places(&frames, 25.0, 50, 12), [0, 1, 12, 24, 36, 48]);
        assert_eq!(places(&frames[..3], 25.0, 3, 1), [0, 1, 1, 2]);
        assert!(places(&[], 25.0, 3, 1).is_empty());
    }
}
