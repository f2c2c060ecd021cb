//! Images as items.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{ArrayRef, LargeBinaryArray};
use dj_sql_assets::Repository;
use dj_sql_core::{OperatorError, Rows};
use dj_sql_media::{MediaFile, RgbImage, files, flip_horizontal, flip_vertical};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Config;
use crate::pipeline::{Feed, Item};
use crate::preprocessor::Preprocessor;

/// An image in the size that the network takes.
#[derive(Clone)]
pub(crate) struct Image {
    pub pixels: RgbImage,
    tokens: usize,
}

impl Image {
    pub fn array<'a>(images: impl IntoIterator<Item = &'a Self>) -> ArrayRef {
        let samples = Vec::from_iter(images.into_iter().map(|image| &image.pixels.as_raw()[..]));
        Arc::new(LargeBinaryArray::from_vec(samples))
    }
}

impl Item for Image {
    /// Larger batches are no faster, and share the last rows out less evenly.
    const CPU_BATCH: usize = 2;

    fn tokens(&self) -> usize {
        self.tokens
    }

    fn to_array(items: &[Self]) -> ArrayRef {
        Self::array(items)
    }
}

/// Which of a row's images become items.
pub(crate) type Choose = fn(&mut Vec<MediaFile<'_>>) -> Result<(), OperatorError>;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Flips {
    /// Whether each picture is mirrored from left to right.
    horizontal_flip: bool,
    /// Whether each picture is turned from top to bottom.
    vertical_flip: bool,
}

/// Makes one item of each image in a row.
pub(crate) struct Images {
    pub preprocessor: Preprocessor,
    patch_side: u32,
    choose: Choose,
}

impl Images {
    pub fn new(preprocessor: Preprocessor, patch_side: u32) -> Self {
        Self { preprocessor, patch_side, choose: |_| Ok(()) }
    }

    /// As the model in `repository` takes them.
    pub fn read(repository: &Repository<'_>, config: &Config) -> Result<Self, OperatorError> {
        let preprocessor = Preprocessor::read(repository, config.is_clip())?;
        let (given, taken) = (preprocessor.pixels.side, config.image_side());
        if given != taken {
            return Err(repository.error(format!(
                "its preprocessor gives {given}x{given}, but its network takes {taken}x{taken}"
            )));
        }
        Ok(Self::new(preprocessor, config.patch_side()))
    }

    pub fn choosing(self, choose: Choose) -> Self {
        Self { choose, ..self }
    }

    /// As in Data-Juicer's scores, a path that a row repeats counts once.
    pub fn each_path_once(self) -> Self {
        self.choosing(|images| {
            MediaFile::each_path_once(images);
            Ok(())
        })
    }

    pub fn load(&self, files: &[MediaFile<'_>], flips: Flips) -> Result<Vec<Image>, OperatorError> {
        let spare = if flips == Flips::default() { 0 } else { 6 };
        files.iter().map(|file| file.pixels(spare, |image| self.fit(image, flips))).collect()
    }

    pub fn fit(&self, image: &RgbImage, flips: Flips) -> Result<Image, OperatorError> {
        let mut image = Cow::Borrowed(image);
        if flips.horizontal_flip {
            image = Cow::Owned(flip_horizontal(&*image));
        }
        if flips.vertical_flip {
            image = Cow::Owned(flip_vertical(&*image));
        }
        Ok(self.item(self.preprocessor.fit(&image)?))
    }

    fn item(&self, pixels: RgbImage) -> Image {
        let patches = (pixels.width() / self.patch_side) as usize;
        Image { pixels, tokens: patches * patches + 1 }
    }
}

impl Feed for Images {
    type Item = Image;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Image>, OperatorError> {
        let mut files = files(&rows.media(row))?;
        (self.choose)(&mut files)?;
        self.load(&files, Flips::default())
    }

    fn specimen(&self) -> Image {
        let side = self.preprocessor.pixels.side;
        self.item(RgbImage::new(side, side))
    }
}
