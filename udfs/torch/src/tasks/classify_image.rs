use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use dj_sql_wire::PixelScale;
use tch::{Kind, Tensor};

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::ImageClassifier;

/// More are no faster on a CPU, and take more memory.
const IMAGES_PER_PASS: usize = 4;

/// The probabilities of the classes, as a matrix for each pass.
pub fn run(
    classifier: &dyn ImageClassifier,
    scale: &PixelScale,
    items: &ArrayRef,
    backend: Backend,
) -> Result<Vec<Tensor>> {
    let side = classifier.side();
    let image_bytes = (side * side * 3) as usize;
    let images = items
        .as_binary_opt::<i64>()
        .filter(|images| images.offsets().lengths().all(|length| length == image_bytes))
        .ok_or_else(|| Error::Items(format!("the model takes RGB images of {side}x{side}")))?;
    let bytes = &images.values()[images.offsets()[0] as usize..][..items.len() * image_bytes];

    let per_channel = |values| Tensor::f_from_slice(values)?.f_to_device(backend.device);
    let (mean, std) = (per_channel(&scale.mean)?, per_channel(&scale.std)?);
    let per_pass = if backend.pads { items.len().max(1) } else { IMAGES_PER_PASS };
    let passes = bytes.chunks(per_pass * image_bytes).map(|bytes| {
        let samples = Tensor::f_from_slice(bytes)?.f_to_device(backend.device)?;
        let mut pixels = samples.f_view([-1, side, side, 3])?.f_to_kind(Kind::Float)?;
        let pixels = pixels.f_mul_scalar_(scale.factor)?.f_sub_(&mean)?.f_div_(&std)?;
        Ok(classifier.logits(&pixels)?.f_softmax(-1, Kind::Float)?)
    });
    passes.collect()
}
