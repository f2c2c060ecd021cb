//! Images as items.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, LargeBinaryArray};
use dj_sql_assets::Repository;
use dj_sql_core::{OperatorError, Rows};
use dj_sql_media::{ImageSource, RgbImage, images_in_row};

use crate::config::Config;
use crate::pipeline::{Feed, Item};
use crate::preprocessor::Preprocessor;

/// An image in the size that the network takes.
#[derive(Clone)]
pub(crate) struct Image {
    pixels: RgbImage,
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
pub(crate) type Choose = fn(&mut Vec<ImageSource<'_>>) -> Result<(), OperatorError>;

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
            let mut paths = HashSet::new();
            images.retain(|it| !matches!(it, ImageSource::Path(path) if !paths.insert(*path)));
            Ok(())
        })
    }

    /// The row's images, each with `change` made to it before it is resized.
    pub fn load(
        &self,
        rows: &Rows<'_>,
        row: usize,
        change: impl Fn(&mut RgbImage),
    ) -> Result<Vec<Image>, OperatorError> {
        let folder: Option<&Path> = rows.folders.get(row).and_then(Option::as_deref);
        let mut sources = images_in_row(rows.input, row)?;
        (self.choose)(&mut sources)?;
        let load = |source: ImageSource<'_>| {
            let mut image = source.load(folder, rows.fetch)?;
            change(&mut image);
            Ok(self.item(self.preprocessor.fit(image)?))
        };
        sources.into_iter().map(load).collect()
    }

    fn item(&self, pixels: RgbImage) -> Image {
        let patches = (pixels.width() / self.patch_side) as usize;
        Image { pixels, tokens: patches * patches + 1 }
    }
}

impl Feed for Images {
    type Item = Image;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Image>, OperatorError> {
        self.load(rows, row, |_| {})
    }

    fn specimen(&self) -> Image {
        let side = self.preprocessor.pixels.side;
        self.item(RgbImage::new(side, side))
    }
}
