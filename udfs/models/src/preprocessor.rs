//! How transformers prepares an image for a ViT.

use std::path::Path;

use dj_sql_core::OperatorError;
use dj_sql_media::{ImageSource, Resample, RgbImage, resize};
use dj_sql_wire::Pixels;
use serde::Deserialize;

use crate::repository::Repository;

const FILE: &str = "preprocessor_config.json";

/// With the defaults of `ViTImageProcessor`.
#[derive(Deserialize)]
#[serde(default)]
struct Config {
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>,
    do_resize: bool,
    size: Size,
    resample: u8,
    do_rescale: bool,
    rescale_factor: f64,
    do_normalize: bool,
    image_mean: PerChannel,
    image_std: PerChannel,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            image_processor_type: None,
            feature_extractor_type: None,
            do_resize: true,
            size: Size::Square(224),
            resample: 2,
            do_rescale: true,
            rescale_factor: 1.0 / 255.0,
            do_normalize: true,
            image_mean: PerChannel::Same(0.5),
            image_std: PerChannel::Same(0.5),
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`size` is supported only as a number, or as a height and a width")]
enum Size {
    Square(u32),
    Pair(u32, u32),
    Sides { height: u32, width: u32 },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`image_mean` and `image_std` must be one or three numbers")]
enum PerChannel {
    Same(f32),
    Each([f32; 3]),
}

impl PerChannel {
    fn each(self) -> [f32; 3] {
        match self {
            Self::Same(value) => [value; 3],
            Self::Each(values) => values,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Preprocessor {
    side: u32,
    /// `None` if images must already have the right size.
    resample: Option<Resample>,
    /// The rest of the work, which the device does.
    pub scale: Pixels,
}

impl Preprocessor {
    /// `side` is the width and the height that the network takes.
    pub fn read(repository: &Repository<'_>, side: u32) -> Result<Self, OperatorError> {
        Self::new(repository.json(FILE)?, side)
            .map_err(|problem| repository.error(format!("{FILE}: {problem}")))
    }

    fn new(config: Config, side: u32) -> Result<Self, String> {
        let class = config.image_processor_type.or(config.feature_extractor_type);
        if let Some(class) = class.filter(|class| !class.starts_with("ViT")) {
            return Err(format!("`{class}` is not supported"));
        }
        let (height, width) = match config.size {
            Size::Square(side) => (side, side),
            Size::Pair(height, width) | Size::Sides { height, width } => (height, width),
        };
        let resample = match config.resample {
            _ if !config.do_resize => None,
            _ if (width, height) != (side, side) => {
                return Err(format!(
                    "it gives {width}x{height}, but the model takes {side}x{side}"
                ));
            }
            2 => Some(Resample::Bilinear),
            3 => Some(Resample::Bicubic),
            other => return Err(format!("`resample` {other} is not supported, only 2 and 3")),
        };
        let factor = if config.do_rescale { config.rescale_factor } else { 1.0 };
        let (mean, std) = match config.do_normalize {
            true => (config.image_mean.each(), config.image_std.each()),
            false => ([0.0; 3], [1.0; 3]),
        };
        Ok(Self { side, resample, scale: Pixels { side, factor, mean, std } })
    }

    /// Decodes an image, in the size that the network takes.
    pub fn load(
        &self,
        source: ImageSource<'_>,
        folder: Option<&Path>,
    ) -> Result<RgbImage, OperatorError> {
        let (image, side) = (source.load(folder)?, self.side);
        match (self.resample, image.dimensions()) {
            (_, size) if size == (side, side) => Ok(image),
            (Some(resample), _) => Ok(resize(&image, side, side, resample)),
            (None, (width, height)) => Err(OperatorError::new(format!(
                "an image is {width}x{height}, but the model takes only {side}x{side}"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(config: Value) -> Result<Preprocessor, String> {
        Preprocessor::new(serde_json::from_value(config).map_err(|error| error.to_string())?, 224)
    }

    #[test]
    fn each_step_follows_the_file() {
        let config = json!({
            "size": {"height": 224, "width": 224}, "resample": 3, "do_rescale": false,
            "image_mean": [1, 2, 3], "image_std": 4
        });
        let scale = Pixels { side: 224, factor: 1.0, mean: [1.0, 2.0, 3.0], std: [4.0; 3] };
        let expected = Preprocessor { side: 224, resample: Some(Resample::Bicubic), scale };
        assert_eq!(read(config), Ok(expected));
        let bare = read(json!({"do_resize": false, "do_normalize": false})).unwrap();
        assert_eq!((bare.resample, bare.scale.mean, bare.scale.std), (None, [0.0; 3], [1.0; 3]));
    }

    #[test]
    fn what_would_give_other_pixels_is_refused_by_name() {
        for (config, cause) in [
            (json!({"image_processor_type": "CLIPImageProcessor"}), "CLIPImageProcessor"),
            (json!({"size": {"shortest_edge": 224}}), "`size`"),
            (json!({"size": 384}), "384x384"),
            (json!({"resample": 1}), "`resample` 1"),
        ] {
            let error = read(config).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
