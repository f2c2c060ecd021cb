use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Document, Effect, Operand, OperatorError};
use image::ImageFormat;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::MediaFile;
use crate::arguments::expect;
use crate::image::{Blur, encode};
use crate::produce::Product;
use crate::results::{each_file, list_of};

/// Blurs a share of the images, and gives the paths of the new files. Which are blurred depends on
/// their content, so it is the same in every run.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageBlur {
    /// The chance that an image is blurred.
    p: f64,
    /// `gaussian`, `box` or `mean`.
    blur_type: Blur,
    /// The blur's radius in pixels. `mean` has its own.
    radius: f64,
    /// The folder for the new files.
    save_dir: Option<String>,
}

impl Default for ImageBlur {
    fn default() -> Self {
        Self { p: 0.2, blur_type: Blur::Gaussian, radius: 2.0, save_dir: None }
    }
}

impl Analyzer for ImageBlur {
    const NAME: &str = "image_blur_mapper";
    const EFFECT: Effect = Effect::Files;
    const INPUT: Operand = Operand::IMAGES;
    const DECODES: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        expect(
            (0.0..=Blur::MAX_RADIUS).contains(&self.radius),
            "radius",
            "a number from 0 to 100000",
        )
    }

    fn output_type(&self) -> DataType {
        list_of(DataType::Utf8View)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        each_file(document, |file| self.blur(file))
    }
}

impl ImageBlur {
    fn blur(&self, file: &MediaFile<'_>) -> Result<Value, OperatorError> {
        let header = file.header()?;
        let arguments = (self.blur_type, self.radius, header.orientation.to_exif());
        let product = Product::new(file, Self::NAME, arguments, &self.save_dir)?;
        if product.draw(0) >= self.p {
            return product.unchanged(|| Ok(header.format.extensions_str()[0]));
        }
        // A blur has more colours than a palette holds.
        let format =
            if header.format == ImageFormat::Gif { ImageFormat::Png } else { header.format };
        file.pixels(6, |image| {
            let encoded = encode(&self.blur_type.apply(image, self.radius as f32), format);
            let bytes = encoded
                .map_err(|why| OperatorError::new(format!("cannot encode an image: {why}")))?;
            product.save(&format!(".{}", format.extensions_str()[0]), &bytes[..])
        })
    }
}
