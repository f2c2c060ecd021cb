//! Colour conversions, in OpenCV's fixed point.

use std::sync::LazyLock;

use super::{Plane, Rgb};

#[inline(always)]
pub fn grey([red, green, blue]: [u8; 3]) -> u8 {
    let weighted = 9798 * u32::from(red) + 19235 * u32::from(green) + 3735 * u32::from(blue);
    ((weighted + (1 << 14)) >> 15) as u8
}

/// Hue from 0 to 179, saturation and value.
pub fn hsv_planes(image: Rgb) -> [Plane<u8>; 3] {
    static HUE_STEPS: LazyLock<[i32; 256]> = LazyLock::new(|| quotients(30.0));
    static SATURATION_STEPS: LazyLock<[i32; 256]> = LazyLock::new(|| quotients(255.0));
    let (hue_steps, saturation_steps) = (&*HUE_STEPS, &*SATURATION_STEPS);
    let rounded = |fixed: i32| (fixed + (1 << 11)) >> 12;

    let mut planes = [(); 3].map(|()| Plane::new(image.width, image.height));
    for (at, pixel) in image.pixels().iter().enumerate() {
        let [red, green, blue] = pixel.map(i32::from);
        let value = red.max(green).max(blue);
        let chroma = value - red.min(green).min(blue);
        let turn = if value == red {
            green - blue
        } else if value == green {
            blue - red + 2 * chroma
        } else {
            red - green + 4 * chroma
        };
        let hue = rounded(turn * hue_steps[chroma as usize]);
        planes[0].values[at] = if hue < 0 { hue + 180 } else { hue } as u8;
        planes[1].values[at] = rounded(chroma * saturation_steps[value as usize]) as u8;
        planes[2].values[at] = value as u8;
    }
    planes
}

/// `dividend` over each byte, with 12 bits of fraction.
fn quotients(dividend: f64) -> [i32; 256] {
    std::array::from_fn(|divisor| match divisor {
        0 => 0,
        _ => (dividend * 4096.0 / divisor as f64).round_ties_even() as i32,
    })
}
