//! Checks windows of sound, and has the network encode them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{ArrayRef, LargeListArray};
use dj_sql_wire::{Decoding, WINDOW_SAMPLES};
use tch::Tensor;

use super::greedy;
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::whisper::Whisper;

/// One window already fills a CPU's matrix products, and more would only take more memory.
const WINDOWS_PER_PASS: usize = 1;

pub fn run(
    model: &Whisper,
    decoding: &Decoding,
    items: &ArrayRef,
    backend: Backend,
) -> Result<ArrayRef> {
    let windows = read(items)?;
    greedy::check(&model.decoder, decoding)?;
    let per_pass = if backend.pads { windows.len() } else { WINDOWS_PER_PASS };
    let passes = windows.chunks(per_pass).map(|windows| {
        let mut padded = vec![0.0; windows.len() * WINDOW_SAMPLES];
        for (place, window) in padded.chunks_mut(WINDOW_SAMPLES).zip(windows) {
            place[..window.len()].copy_from_slice(window);
        }
        model.encode(&backend.upload_slice(&padded)?.f_view([-1, WINDOW_SAMPLES as i64])?, backend)
    });
    let sound = Tensor::f_cat(&passes.collect::<Result<Vec<_>>>()?, 0)?;
    let texts = greedy::write(&model.decoder, decoding, sound, windows.len(), backend)?;
    let texts = texts.into_iter().map(|text| Some(text.into_iter().map(Some)));
    Ok(Arc::new(LargeListArray::from_iter_primitive::<UInt32Type, _, _>(texts)))
}

fn read(items: &ArrayRef) -> Result<Vec<&[f32]>> {
    let not_sound = || Error::Items("the items are not lists of samples".to_owned());
    let lists = items.as_list_opt::<i64>().ok_or_else(not_sound)?;
    let samples = lists.values().as_primitive_opt::<Float32Type>().ok_or_else(not_sound)?.values();
    let windows = lists.offsets().windows(2).map(|ends| {
        let window = &samples[ends[0] as usize..ends[1] as usize];
        let problem = match window.len() {
            length if length > WINDOW_SAMPLES => {
                format!("the model takes at most {WINDOW_SAMPLES} samples, not {length}")
            }
            _ if window.iter().all(|sample| sample.is_finite()) => return Ok(window),
            _ => "the sound has a sample that is infinite or not a number".to_owned(),
        };
        Err(Error::Items(problem))
    });
    windows.collect()
}
