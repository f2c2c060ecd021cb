use proptest::prelude::*;

use super::*;
use crate::testing::{Picture, field, odd_number, odd_size, recorded, seeded};

const DEFAULTS: Farneback = Farneback {
    pyr_scale: 0.5,
    levels: 3,
    winsize: 15,
    iterations: 3,
    poly_n: 5,
    poly_sigma: 1.2,
    is_gaussian: false,
};

fn push(motion: &mut Motion, size: (usize, usize), shift: usize) -> Option<f64> {
    motion.push(Picture { shift, ..Picture::new(3) }.draw(size).as_rgb())
}

#[test]
fn mean_flow_is_that_of_opencv() {
    for case in recorded("motion") {
        let given = &case["settings"];
        let settings = Farneback {
            pyr_scale: field(given, "pyr_scale"),
            levels: field(given, "levels"),
            winsize: field(given, "winsize"),
            iterations: field(given, "iterations"),
            poly_n: field(given, "poly_n"),
            poly_sigma: field(given, "poly_sigma"),
            is_gaussian: given["flags"] != 0,
        };
        let (mut motion, size) = (Motion::new(settings, field(&case, "to")), field(&case, "size"));
        assert_eq!(push(&mut motion, size, 0), None);
        for (shift, expected) in [1, 4, 4].into_iter().zip(field::<[f64; 3]>(&case, "means")) {
            let mean = push(&mut motion, size, shift).unwrap();
            // Between equal frames, rounding decides whether a border pixel moves out of the frame.
            let tolerance = if expected < 0.01 { 2e-4 } else { 1e-4 * expected };
            assert!((mean - expected).abs() <= tolerance, "{mean} in {case}");
        }
    }
}

#[test]
fn a_new_size_starts_afresh() {
    let (mut used, mut fresh) = (Motion::new(DEFAULTS, None), Motion::new(DEFAULTS, None));
    push(&mut used, (70, 70), 0);
    push(&mut used, (70, 70), 1);
    for shift in 0..2 {
        assert_eq!(push(&mut used, (80, 40), shift), push(&mut fresh, (80, 40), shift));
    }
}

#[test]
fn senseless_settings_and_sizes_give_no_score() {
    let wide = Farneback { winsize: u32::MAX, ..DEFAULTS };
    assert_eq!(wide.check().unwrap_err(), "winsize must be from 1 to 1000, not 4294967295");
    for (settings, size) in [(wide, (9, 9)), (DEFAULTS, (0, 9)), (DEFAULTS, (usize::MAX, 9))] {
        let mut motion = Motion::new(settings, Some(size));
        assert_eq!([0, 1].map(|shift| push(&mut motion, (9, 9), shift)), [None, None]);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn kept_expansions_change_nothing(
        size in odd_size(),
        pyr_scale in -0.1..1.1,
        poly_sigma in odd_number(),
        (levels, winsize, iterations, poly_n) in (0..6_u32, 0..90_u32, 0..3_u32, 0..9_u32),
        is_gaussian: bool,
    ) {
        let settings = Farneback { pyr_scale, levels, winsize, iterations, poly_n, poly_sigma, is_gaussian };
        let [long, short] = [0, 1].map(|first| {
            let mut motion = Motion::new(settings, None);
            (first..3).map(|shift| push(&mut motion, size, shift)).collect::<Vec<_>>().pop().unwrap()
        });
        prop_assert_eq!(long, short);
        prop_assert_eq!(long.is_some(), settings.check().is_ok() && size.0 * size.1 > 0);
    }
}
