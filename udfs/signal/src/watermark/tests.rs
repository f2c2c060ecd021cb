use proptest::prelude::*;

use super::*;
use crate::testing::{Picture, checksum, field, odd_count, odd_size, recorded, seeded};

fn frame(size: (usize, usize), seed: usize) -> Plane<[u8; 3]> {
    Picture { gain: 160, pitch: 19, ..Picture::new(seed) }.draw(size)
}

fn observed(size: (usize, usize), regions: &[[usize; 4]], min_frames: Option<usize>) -> Watermark {
    let detection = min_frames
        .map_or(Detection::PixelDiversity, |min_frames| Detection::PixelValue { min_frames });
    let mut watermark = Watermark::new(size.0, size.1, regions, detection);
    (0..5).for_each(|seed| watermark.observe(frame(size, seed).as_rgb()));
    watermark
}

#[test]
fn masks_and_erased_frames_are_those_of_data_juicer() {
    for case in recorded("watermark") {
        let (size, regions): (_, Vec<_>) = (field(&case, "size"), field(&case, "regions"));
        let watermark = observed(size, &regions, field(&case, "min_frames"));
        assert_eq!(case["mask"], checksum(&watermark.mask().values), "{case}");
        let mut erased = frame(size, 0);
        watermark.eraser().erase(erased.values.as_flattened_mut());
        assert_eq!(case["erased"], checksum(erased.as_rgb().samples), "{case}");
        assert_eq!(watermark.eraser().is_empty(), erased == frame(size, 0), "{case}");
    }
}

#[test]
fn frames_of_another_size_are_passed_over() {
    let mut other = frame((30, 20), 0);
    let mut watermark = Watermark::new(40, 40, &[[5, 5, 30, 30]], Detection::PixelDiversity);
    watermark.observe(other.as_rgb());
    assert!(watermark.eraser().is_empty());
    observed((40, 40), &[[5, 5, 30, 30]], None).eraser().erase(other.values.as_flattened_mut());
    assert_eq!(other, frame((30, 20), 0));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn only_the_mask_is_painted(
        size in odd_size(),
        regions in prop::collection::vec([0..9_usize, 0..9_usize], 0..4),
        ends in [odd_count(), odd_count()],
        min_frames in prop::option::of(odd_count()),
    ) {
        let regions: Vec<_> = regions.iter().map(|&[x, y]| [x, y, ends[x % 2], ends[y % 2]]).collect();
        let watermark = observed(size, &regions, min_frames);
        let (original, mut erased) = (frame(size, 0), frame(size, 0));
        watermark.eraser().erase(erased.values.as_flattened_mut());
        let mask = watermark.mask().values;
        for ((old, new), mark) in original.values.iter().zip(&erased.values).zip(mask) {
            prop_assert!(old == new || mark == 255);
        }
    }
}
