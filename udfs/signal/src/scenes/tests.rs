use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::testing::{Picture, field, odd_count, odd_number, odd_size, recorded, seeded};

/// With PySceneDetect's defaults.
fn detector(name: &str, given: &Value) -> Detector {
    let weights = field::<Option<_>>(given, "weights").unwrap_or([1.0, 1.0, 1.0, 0.0]);
    let (luma_only, kernel_size) = (given["luma_only"] == true, field(given, "kernel_size"));
    match name {
        "Content" => Detector::Content { weights, luma_only, kernel_size },
        "Adaptive" => Detector::Adaptive {
            window_width: field::<Option<_>>(given, "window_width").unwrap_or(2),
            min_content_val: given["min_content_val"].as_f64().unwrap_or(15.0),
            weights,
            luma_only,
            kernel_size,
        },
        _ => Detector::Threshold {
            fade_bias: given["fade_bias"].as_f64().unwrap_or(0.0),
            add_final_scene: given["add_final_scene"] == true,
            is_ceiling: given["method"] == 1,
        },
    }
}

#[test]
fn cuts_are_those_of_pyscenedetect() {
    for case in recorded("scenes") {
        let size = field(&case, "size");
        let shots: Vec<(usize, usize, usize)> = field(&case, "shots");
        let frames = shots.into_iter().flat_map(|(seed, gain, length)| {
            (0..length).map(move |at| Picture { seed, shift: at / 4, gain, pitch: 0 }.draw(size))
        });
        let frames: Vec<_> = frames.collect();
        let runs: Vec<(String, f64, usize, Value, Vec<usize>)> = field(&case, "runs");
        for (name, threshold, min_scene_len, given, cuts) in runs {
            let detector = detector(&name, &given);
            assert_eq!(detector.check(), Ok(()));
            let mut scenes = Scenes::new(detector, threshold, min_scene_len);
            frames.iter().for_each(|frame| scenes.push(frame.as_rgb()));
            assert_eq!(scenes.cuts(), cuts, "{detector:?}, {threshold}, {min_scene_len}, {size:?}");
        }
    }
}

#[test]
fn the_check_names_what_is_wrong() {
    let cases = [
        ("Content", "kernel_size", "4"),
        ("Adaptive", "kernel_size", "1"),
        ("Content", "weights", "[0, 0, 0, 0]"),
        ("Adaptive", "window_width", "0"),
        ("Threshold", "fade_bias", "1.5"),
    ];
    for (name, argument, value) in cases {
        let given = serde_json::from_str(&format!(r#"{{"{argument}": {value}}}"#)).unwrap();
        assert!(detector(name, &given).check().unwrap_err().starts_with(argument));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_settings_give_frames_in_order(
        sizes in prop::collection::vec(prop_oneof![odd_size(), Just((1, 900))], 0..4),
        weights in [odd_number(), odd_number(), odd_number(), odd_number()],
        (threshold, number, flag) in (odd_number(), odd_number(), any::<bool>()),
        (min_scene_len, window_width) in (odd_count(), odd_count()),
        kernel_size in prop::option::of(odd_count()),
    ) {
        for detector in [
            Detector::Content { weights, luma_only: flag, kernel_size },
            Detector::Adaptive { window_width, min_content_val: number, weights, luma_only: flag, kernel_size },
            Detector::Threshold { fade_bias: number, add_final_scene: true, is_ceiling: flag },
        ] {
            let mut scenes = Scenes::new(detector, threshold, min_scene_len);
            for at in 0..3 * sizes.len() {
                let picture = Picture { gain: at % 2 * 256, ..Picture::new(at) };
                scenes.push(picture.draw(sizes[at / 3]).as_rgb());
            }
            let cuts = scenes.cuts();
            prop_assert!(cuts.is_sorted_by(|a, b| a < b));
            prop_assert!(cuts.iter().all(|&cut| cut < 3 * sizes.len()));
        }
    }
}
