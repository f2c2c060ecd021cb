//! How transformers prepares an image for a ViT or for CLIP.

use dj_sql_assets::Repository;
use dj_sql_core::OperatorError;
use dj_sql_media::{Resample, RgbImage, resize_and_crop};
use dj_sql_wire::Pixels;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const FILE: &str = "preprocessor_config.json";

/// Far above any published model's, and 48 MiB an image.
const MAX_SIDE: u32 = 4096;

const CLIP_MEAN: [f32; 3] = [0.481_454_66, 0.457_827_5, 0.408_210_73];
const CLIP_STD: [f32; 3] = [0.268_629_54, 0.261_302_6, 0.275_777_1];

#[derive(Default, Deserialize)]
struct Config {
    image_processor_type: Option<String>,
    feature_extractor_type: Option<String>,
    do_resize: Option<bool>,
    size: Option<Size>,
    resample: Option<u8>,
    do_center_crop: Option<bool>,
    crop_size: Option<Size>,
    do_rescale: Option<bool>,
    rescale_factor: Option<f64>,
    do_normalize: Option<bool>,
    image_mean: Option<PerChannel>,
    image_std: Option<PerChannel>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a size is supported only as a number, a `shortest_edge`, or a height and a width"
)]
enum Size {
    Number(u32),
    Pair(u32, u32),
    Sides { height: u32, width: u32 },
    Shortest { shortest_edge: u32 },
}

impl Size {
    /// The width and the height that it gives to an image of this width and height.
    fn of(self, (width, height): (u32, u32)) -> (u64, u64) {
        match self {
            Self::Number(side) => (side.into(), side.into()),
            Self::Pair(height, width) | Self::Sides { height, width } => {
                (width.into(), height.into())
            }
            Self::Shortest { shortest_edge } => {
                let shortest = u64::from(width.min(height).max(1));
                let scale = |side| u64::from(shortest_edge) * u64::from(side) / shortest;
                (scale(width), scale(height))
            }
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a mean or a deviation must be one number, or a list of three")]
pub(crate) enum PerChannel {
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
    resize: Option<(Size, Resample)>,
    /// Whether the middle is cut from an image that is still too large.
    crops: bool,
    /// The rest of the work, which the device does.
    pub pixels: Pixels,
}

impl Preprocessor {
    /// `is_clip` decides the class of a file that names none.
    pub fn read(repository: &Repository<'_>, is_clip: bool) -> Result<Self, OperatorError> {
        Self::new(repository.json(FILE)?, is_clip).map_err(|it| repository.error_in(FILE, it))
    }

    /// Squeezes an image into a square, as a ViT's does.
    pub fn square(side: u32, mean: PerChannel, std: PerChannel) -> Result<Self, String> {
        let (size, image_mean, image_std) = (Some(Size::Number(side)), Some(mean), Some(std));
        Self::new(Config { size, image_mean, image_std, ..Config::default() }, false)
    }

    fn new(config: Config, is_clip: bool) -> Result<Self, String> {
        let is_clip = match config.image_processor_type.or(config.feature_extractor_type) {
            None => is_clip,
            Some(class) if class.starts_with("CLIP") => true,
            Some(class) if class.starts_with("ViTImage") || class.starts_with("ViTFeature") => {
                false
            }
            Some(class) => {
                return Err(format!("`{class}` is not supported, only ViT's and CLIP's"));
            }
        };
        let is_on = |step: Option<bool>| step.unwrap_or(true);
        let size = match config.size.unwrap_or(Size::Number(224)) {
            Size::Number(shortest_edge) if is_clip => Size::Shortest { shortest_edge },
            size => size,
        };
        let resize = match config.resample.unwrap_or(if is_clip { 3 } else { 2 }) {
            _ if !is_on(config.do_resize) => None,
            2 => Some((size, Resample::Bilinear)),
            3 => Some((size, Resample::Bicubic)),
            other => return Err(format!("`resample` {other} is not supported, only 2 and 3")),
        };
        let crops = is_clip && is_on(config.do_center_crop);
        let last = if crops { config.crop_size.unwrap_or(Size::Number(224)) } else { size };
        let side = match last.of((1, 2)) {
            (width, height) if width != height => {
                Err("its images are not always square".to_owned())
            }
            (side, _) if (1..=MAX_SIDE.into()).contains(&side) => Ok(side as u32),
            (side, _) => Err(format!("a size must be from 1 to {MAX_SIDE}, not {side}")),
        }?;
        let (width, height) = size.of((1, 1));
        if resize.is_some() && width.min(height) < side.into() {
            return Err("a `crop_size` above `size` is not supported".to_owned());
        }

        let rescale_factor = config.rescale_factor.unwrap_or(1.0 / 255.0);
        let factor = if is_on(config.do_rescale) { rescale_factor } else { 1.0 };
        let (mean, std) = if is_clip { (CLIP_MEAN, CLIP_STD) } else { ([0.5; 3], [0.5; 3]) };
        let (mean, std) = match is_on(config.do_normalize) {
            true => (
                config.image_mean.map_or(mean, PerChannel::each),
                config.image_std.map_or(std, PerChannel::each),
            ),
            false => ([0.0; 3], [1.0; 3]),
        };
        if std.contains(&0.0) || mean.iter().chain(&std).any(|value| !value.is_finite()) {
            return Err("means and deviations must be finite, and no deviation can be 0".to_owned());
        }
        Ok(Self { resize, crops, pixels: Pixels { side, factor, mean, std } })
    }

    /// `image` in the size that the network takes.
    pub fn fit(&self, image: &RgbImage) -> Result<RgbImage, OperatorError> {
        let (side, (width, height)) = (self.pixels.side, image.dimensions());
        let own = (u64::from(width), u64::from(height));
        let (size, resample) = match self.resize {
            Some((size, resample)) => (size.of((width, height)), resample),
            None if self.crops && width.min(height) >= side => (own, Resample::Bilinear),
            None if (width, height) == (side, side) => return Ok(image.clone()),
            None => {
                return Err(OperatorError::new(format!(
                    "an image is {width}x{height}, but the model takes {side}x{side} and its \
                     preprocessor does not resize"
                )));
            }
        };
        if size == own && (width, height) == (side, side) {
            return Ok(image.clone());
        }
        Ok(resize_and_crop(image, size, (side, side), resample))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(config: Value, is_clip: bool) -> Result<Preprocessor, String> {
        Preprocessor::new(serde_json::from_value(config).map_err(|it| it.to_string())?, is_clip)
    }

    #[test]
    fn each_step_follows_the_file() {
        let config = json!({
            "size": {"height": 32, "width": 32}, "resample": 3, "do_rescale": false,
            "image_mean": [1, 2, 3], "image_std": 4, "do_center_crop": true
        });
        let pixels = Pixels { side: 32, factor: 1.0, mean: [1.0, 2.0, 3.0], std: [4.0; 3] };
        let resize = Some((Size::Sides { height: 32, width: 32 }, Resample::Bicubic));
        assert_eq!(read(config, false), Ok(Preprocessor { resize, crops: false, pixels }));

        let bare = read(json!({"do_resize": false, "do_normalize": false}), false).unwrap();
        assert_eq!((bare.pixels.mean, bare.pixels.std), ([0.0; 3], [1.0; 3]));
        assert!(bare.fit(&RgbImage::new(224, 224)).is_ok());
        assert!(bare.fit(&RgbImage::new(224, 225)).unwrap_err().to_string().contains("224x225"));
    }

    #[test]
    fn an_old_clip_file_means_what_a_new_one_does() {
        let old =
            json!({"feature_extractor_type": "CLIPFeatureExtractor", "size": 64, "crop_size": 56});
        let new = json!({"size": {"shortest_edge": 64}, "crop_size": {"height": 56, "width": 56}});
        let old = read(old, false).unwrap();
        assert_eq!(Ok(&old), read(new, true).as_ref());
        assert_eq!(old.fit(&RgbImage::new(1, 1 << 20)).unwrap().dimensions(), (56, 56));
    }

    #[test]
    fn what_would_give_other_pixels_is_refused_by_name() {
        for (config, cause) in [
            (json!({"image_processor_type": "BeitImageProcessor"}), "BeitImageProcessor"),
            (json!({"size": {"shortest_edge": 224, "longest_edge": 300}}), "a size is"),
            (json!({"do_center_crop": false}), "not always square"),
            (json!({"size": 100}), "`crop_size`"),
            (json!({"crop_size": 0}), "not 0"),
            (json!({"resample": 1}), "`resample` 1"),
            (json!({"image_std": [1, 0, 1]}), "can be 0"),
        ] {
            let error = read(config, true).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
