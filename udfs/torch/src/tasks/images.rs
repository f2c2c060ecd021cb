//! Checks images, cuts them into passes, and turns their samples into a network's input.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use dj_sql_wire::Pixels;
use tch::{Kind, Tensor};

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::ImageModel;

/// More are no faster on a CPU, and take more memory.
const IMAGES_PER_PASS: usize = 4;

/// What `compute` gives for the images of each pass, as `[image, row, column, channel]`.
pub fn run(
    model: &dyn ImageModel,
    pixels: &Pixels,
    items: &ArrayRef,
    backend: Backend,
    compute: impl Fn(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let side = i64::from(pixels.side);
    if let Some(own) = model.side().filter(|own| *own != side) {
        return Err(Error::Model(format!("it takes images of {own}x{own}, not {side}x{side}")));
    }
    let image_bytes = (pixels.side as usize).saturating_pow(2).saturating_mul(3);
    let images = items
        .as_binary_opt::<i64>()
        .filter(|images| side > 0 && images.offsets().lengths().all(|it| it == image_bytes))
        .ok_or_else(|| Error::Items(format!("the items are not RGB images of {side}x{side}")))?;
    let bytes = &images.values()[images.offsets()[0] as usize..][..items.len() * image_bytes];

    let (mean, std) = (backend.upload_slice(&pixels.mean)?, backend.upload_slice(&pixels.std)?);
    let per_pass = if backend.pads { items.len() } else { IMAGES_PER_PASS };
    let passes = bytes.chunks(per_pass * image_bytes).map(|bytes| {
        let samples = backend.upload_slice(bytes)?.f_view([-1, side, side, 3])?;
        let mut input = samples.f_to_kind(Kind::Float)?.f_mul_scalar_(pixels.factor)?;
        compute(&input.f_sub_(&mean)?.f_div_(&std)?.f_to_kind(backend.kind)?)
    });
    Ok(Tensor::f_cat(&passes.collect::<Result<Vec<_>>>()?, 0)?)
}
