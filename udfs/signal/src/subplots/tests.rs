use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::testing::{Picture, checksum, field, odd_count, odd_number, odd_size, recorded, seeded};

fn subplots(given: &Value) -> Subplots {
    Subplots {
        min_horizontal_lines: field(given, "min_horizontal_lines"),
        min_vertical_lines: field(given, "min_vertical_lines"),
        canny_thresholds: [field(given, "canny_threshold1"), field(given, "canny_threshold2")],
        hough_threshold: field(given, "hough_threshold"),
        min_line_length: field(given, "min_line_length"),
        max_line_gap: field(given, "max_line_gap"),
        angle_tolerance: field(given, "angle_tolerance"),
    }
}

#[test]
fn segments_and_scores_are_those_of_data_juicer() {
    for case in recorded("subplots") {
        let subplots = subplots(&case["settings"]);
        let image =
            Picture { pitch: field(&case, "pitch"), ..Picture::new(4) }.draw(field(&case, "size"));
        let segments = subplots.segments(image.as_rgb());
        let bytes: Vec<_> =
            segments.concat().concat().into_iter().flat_map(i32::to_le_bytes).collect();
        assert_eq!(case["segments"], checksum(&bytes), "{case}");

        let (confidence, horizontal, vertical): (f64, _, _) = field(&case, "grid");
        let grid = subplots.detect(image.as_rgb());
        assert_eq!((grid.horizontal, grid.vertical), (horizontal, vertical), "{case}");
        assert!((grid.confidence - confidence).abs() < 1e-12, "{grid:?} in {case}");
    }
}

#[test]
fn samples_that_do_not_fit_the_size_have_no_lines() {
    let image = Rgb { width: usize::MAX, height: 2, samples: &[0; 6] };
    assert_eq!(subplots(&recorded("subplots")[0]["settings"]).detect(image), Grid::default());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_settings_give_segments_inside_and_a_share(
        size in odd_size(),
        counts in [odd_count(), odd_count(), odd_count()],
        numbers in [odd_number(), odd_number(), odd_number(), odd_number(), odd_number()],
    ) {
        let subplots = Subplots {
            min_horizontal_lines: counts[0] as u64,
            min_vertical_lines: counts[1] as u64,
            hough_threshold: counts[2] as u64,
            canny_thresholds: [numbers[0], numbers[1]],
            min_line_length: numbers[2],
            max_line_gap: numbers[3],
            angle_tolerance: numbers[4],
        };
        let image = Picture { pitch: 11, ..Picture::new(0) }.draw(size);
        for [x, y] in subplots.segments(image.as_rgb()).concat() {
            prop_assert!((x as usize) < size.0 && (y as usize) < size.1);
        }
        prop_assert!((0.0..=1.0).contains(&subplots.detect(image.as_rgb()).confidence));
    }
}
