use proptest::prelude::*;

use super::*;
use crate::testing::{Picture, checksum, field, odd_count, odd_size, recorded, seeded};

#[test]
fn filters_give_the_bytes_of_opencv() {
    for case in recorded("filter") {
        let image = Picture::new(1).draw(field(&case, "size"));
        let grey = image.as_rgb().to_grey();
        let edges = canny(&grey, [150.5, 60.0]);
        let outputs = [
            ("grey", grey.values.clone()),
            ("hsv", hsv_planes(image.as_rgb()).map(|plane| plane.values).concat()),
            ("blur", blur_5x5(&grey).values),
            ("canny", edges.values.clone()),
            ("dilate", dilate(&edges, 7).values),
        ];
        for (name, output) in outputs {
            assert_eq!(case[name], checksum(&output), "{name} in {case}");
        }
    }
}

#[test]
fn resizing_gives_the_bytes_of_opencv() {
    for case in recorded("resize") {
        let (image, to) = (Picture::new(2).draw(field(&case, "size")), field(&case, "to"));
        let (area, linear) = (resize_area(image.as_rgb(), to), resize_linear(image.as_rgb(), to));
        assert_eq!(case["area"], checksum(area.as_rgb().samples), "{case}");
        assert_eq!(case["linear"], checksum(linear.as_rgb().samples), "{case}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn resizing_keeps_a_flat_colour(from in odd_size(), to in odd_size(), colour: [u8; 3]) {
        let [from, to] = [from, to].map(|(width, height)| (width + 1, height + 1));
        let image = Plane { width: from.0, height: from.1, values: vec![colour; from.0 * from.1] };
        for resize in [resize_area, resize_linear] {
            prop_assert_eq!(resize(image.as_rgb(), to).values, vec![colour; to.0 * to.1]);
        }
    }

    #[test]
    fn dilation_marks_what_is_near(
        (width, height) in odd_size(),
        side in odd_count(),
        marks in prop::collection::vec((0..20_usize, 0..20_usize), 0..9),
    ) {
        let marks: Vec<_> = marks.into_iter().filter(|&(x, y)| x < width && y < height).collect();
        let mut mask = Plane::new(width, height);
        marks.iter().for_each(|&(x, y)| mask.row_mut(y)[x] = 1);
        for (at, value) in dilate(&mask, side).values.into_iter().enumerate() {
            let distance = |&(x, y): &(usize, usize)| x.abs_diff(at % width).max(y.abs_diff(at / width));
            prop_assert_eq!(value == 255, marks.iter().any(|mark| distance(mark) <= side / 2));
        }
    }
}
