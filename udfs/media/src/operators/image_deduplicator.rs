use std::sync::Arc;

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Deduplicator, Document, Effect, Operand, OperatorError, Signer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::MediaFile;
use crate::arguments::expect;
use crate::hashes::Hashes;
use crate::image::Perceptual;
use crate::results::files_of;

/// Keeps the first of the rows whose images have the same perceptual hashes, in the same order. A
/// row with no images is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageDeduplicator {
    /// `phash`, `dhash`, `whash` or `ahash`.
    method: Perceptual,
    /// Whether the texts must be the same too.
    consider_text: bool,
    /// In how many of their 64 bits the hashes may differ. Data-Juicer has only 0.
    hamming_distance: u32,
}

impl Deduplicator for ImageDeduplicator {
    const NAME: &str = "image_deduplicator";
    const HASH: Option<&str> = Some("__dj__imagehash");
    const MEDIA: Option<(Operand, &str)> = Some((Operand::IMAGES, ImageHash::NAME));

    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
        let (considers_text, distance) = (self.consider_text, self.hamming_distance);
        expect(distance < 64, "hamming_distance", "a number under 64")?;
        Ok(Arc::new(Hashes { algorithm: json!(self.method), considers_text, distance }))
    }
}

/// The perceptual hash of an image, as 16 hexadecimal digits. Those of several are joined.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageHash {
    /// `phash`, `dhash`, `whash` or `ahash`.
    method: Perceptual,
}

impl Analyzer for ImageHash {
    const NAME: &str = "image_hash";
    const EFFECT: Effect = Effect::Function;
    const INPUT: Operand = Operand::IMAGES;
    const DECODES: bool = true;

    fn output_type(&self) -> DataType {
        DataType::Utf8View
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let mut files = files_of(document)?;
        MediaFile::each_path_once(&mut files);
        let hash =
            |file: &MediaFile<'_>| file.pixels(0, |it| Ok(format!("{:016x}", self.method.of(it))));
        files.iter().map(hash).collect::<Result<String, _>>().map(Value::from)
    }
}
