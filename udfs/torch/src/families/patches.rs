//! How ViT and CLIP turn an image into a sequence: a class token, then a token for each patch.

use tch::Tensor;

use crate::backend::Backend;
use crate::config::{Config, invalid};
use crate::error::Result;
use crate::layers::{Linear, Weight};
use crate::layout::Layout;

#[derive(Clone, Copy)]
pub struct Grid {
    pub side: i64,
    pub patch: i64,
}

impl Grid {
    pub fn read(config: &Config, default_patch: i64) -> Result<Self> {
        config.expect("num_channels", 3)?;
        let side = config.size("image_size", 224)?;
        let patch = config.size("patch_size", default_patch)?;
        if patch > side {
            return Err(invalid(format!("patches of {patch} do not fit images of {side}")));
        }
        Ok(Self { side, patch })
    }

    pub fn tokens(self) -> i64 {
        (self.side / self.patch).pow(2) + 1
    }
}

pub struct Patches {
    pub grid: Grid,
    /// The convolution as a matrix product, which needs no cuDNN and no change of layout.
    projection: Linear,
    class_token: Weight,
    positions: Weight,
}

impl Patches {
    /// `kernel` is `[output, channel, row, column]`.
    pub fn new(
        grid: Grid,
        (kernel, bias): (Tensor, Option<Tensor>),
        class_token: Weight,
        positions: Weight,
        backend: Backend,
    ) -> Result<Self> {
        let channels_last = kernel.f_permute([0, 2, 3, 1])?.f_flatten(1, 3)?.f_contiguous()?;
        let projection = Linear::new(channels_last, bias, backend)?;
        Ok(Self { grid, projection, class_token, positions })
    }

    /// From `[image, row, column, channel]` to a row for each token.
    pub fn apply(&self, pixels: &Tensor) -> Result<(Tensor, Layout)> {
        let (images, ..) = pixels.size4()?;
        let (patch, across) = (self.grid.patch, self.grid.side / self.grid.patch);
        let patches = pixels
            .f_narrow(1, 0, across * patch)?
            .f_narrow(2, 0, across * patch)?
            .f_reshape([images, across, patch, across, patch * 3])?
            .f_transpose(2, 3)?
            .f_reshape([-1, patch * patch * 3])?;
        let patches = self.projection.apply(&patches)?.f_view([images, across * across, -1])?;
        let class_token = self.class_token.get().f_view([1, 1, -1])?;
        let class_tokens = class_token.f_expand([images, -1, -1], false)?;
        let states = Tensor::f_cat(&[class_tokens, patches], 1)?.f_add_(&self.positions.get())?;
        Ok((states.f_flatten(0, 1)?, Layout::packed(&vec![self.grid.tokens(); images as usize])))
    }
}
