//! Dilation of a mask by a square.

use super::Plane;

/// 255 wherever the square with odd side `side` around a pixel holds a value that is not 0.
pub fn dilate(mask: &Plane<u8>, side: usize) -> Plane<u8> {
    let (width, height) = mask.size();
    // Running counts make the time independent of the side.
    let reach = (side / 2).min(width.max(height));
    let mut dilated = Plane::new(width, height);
    let mut in_column = vec![0_i32; width];
    let count = |in_column: &mut [i32], y: usize, change: i32| {
        for (count, &value) in in_column.iter_mut().zip(mask.row(y)) {
            *count += if value == 0 { 0 } else { change };
        }
    };
    (0..reach.min(height)).for_each(|y| count(&mut in_column, y, 1));
    for y in 0..height {
        if y + reach < height {
            count(&mut in_column, y + reach, 1);
        }
        let is_set = |x: usize| in_column.get(x).is_some_and(|&count| count > 0);
        let mut columns = (0..reach.min(width)).filter(|&x| is_set(x)).count();
        for (x, value) in dilated.row_mut(y).iter_mut().enumerate() {
            columns += usize::from(is_set(x + reach));
            *value = if columns > 0 { 255 } else { 0 };
            columns -= usize::from(x >= reach && is_set(x - reach));
        }
        if y >= reach {
            count(&mut in_column, y - reach, -1);
        }
    }
    dilated
}
