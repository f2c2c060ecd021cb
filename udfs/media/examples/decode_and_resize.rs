//! Measures how many images one thread decodes and resizes for a model in a second.
//!
//! `cargo run --release -p dj-sql-media --example decode_and_resize FILE...`

use std::time::Instant;

use arrow_array::StringArray;
use dj_sql_core::{Access, Media, OperatorError};
use dj_sql_media::{Resample, files, resize};

const SIDE: u32 = 224;
const ROUNDS: usize = 7;

fn main() -> Result<(), OperatorError> {
    let (column, access) =
        (&StringArray::from_iter_values(std::env::args().skip(1)), &Access::default());
    let (count, mut rates, mut pixels) = (column.iter().count(), Vec::new(), 0);
    for _ in 0..ROUNDS {
        let started = Instant::now();
        for row in 0..count {
            for file in files(&Media { column, row, folder: None, access })? {
                file.pixels(0, |image| {
                    pixels += image.len() / 3;
                    Ok(std::hint::black_box(resize(image, SIDE, SIDE, Resample::Bicubic)))
                })?;
            }
        }
        rates.push(count as f64 / started.elapsed().as_secs_f64());
    }
    rates.sort_by(f64::total_cmp);
    let megapixels = pixels as f64 / (ROUNDS * count) as f64 / 1e6;
    println!("{:.0} images a second, of {megapixels:.2} megapixels on average", rates[ROUNDS / 2]);
    Ok(())
}
