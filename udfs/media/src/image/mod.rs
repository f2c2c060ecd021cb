//! Still images.

mod blur;
mod decode;
mod hash;
mod header;
mod jpeg;
mod orientation;
mod resize;

use std::io::Cursor;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use dj_sql_core::OperatorError;
use image::{ImageFormat, RgbImage};

pub(crate) use blur::Blur;
pub(crate) use hash::Perceptual;
pub(crate) use header::{Header, check_size};
pub use resize::{Resample, resize, resize_and_crop};

use crate::content::{Content, GLANCE, GULP};
use crate::{Failure, MediaFile, Source};

/// libjpeg's errors unwind, and a bug in any decoder should cost one row too.
fn guarded<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| {
        Err(cause.downcast_ref::<String>().map_or("it is damaged", String::as_str).into())
    })
}

pub(crate) fn borrowed(image: &RgbImage) -> dj_sql_signal::Rgb<'_> {
    dj_sql_signal::Rgb {
        width: image.width() as usize,
        height: image.height() as usize,
        samples: image,
    }
}

/// The bytes of a file, with the settings of Pillow where that matters.
pub(crate) fn encode(image: &RgbImage, format: ImageFormat) -> Result<Vec<u8>, Failure> {
    guarded(|| {
        if format == ImageFormat::Jpeg {
            return Ok(jpeg::encode(image)?);
        }
        let mut file = Cursor::new(Vec::new());
        image.write_to(&mut file, format)?;
        Ok(file.into_inner())
    })
}

impl MediaFile<'_> {
    fn read_header(&self, content: &Content<'_>) -> Result<Header, Failure> {
        let upright = !matches!(self.source, Source::Bytes(_));
        Header::read(&mut content.reader(GLANCE), upright, self.access.max_pixels)
    }

    /// The header. The rest is decoded only if the file does not end as a whole one does.
    pub(crate) fn header(&self) -> Result<Header, OperatorError> {
        self.reading("image", || {
            self.remembered("header", || match self.read_header(&self.open()?)? {
                header if header.is_whole => Ok(header),
                header => Ok(self.pixels(0, |_| Ok(header))?),
            })
        })
    }

    /// What `work` makes of the first frame, upright. It may take `spare` bytes for each pixel.
    pub fn pixels<T>(
        &self,
        spare: u64,
        work: impl FnOnce(&RgbImage) -> Result<T, OperatorError>,
    ) -> Result<T, OperatorError> {
        let key = self.access.shares_pixels.then(|| self.key("pixels"));
        self.reading("image", || {
            if let Some(image) = key.and_then(|key| self.access.decoded.get::<RgbImage>(key)) {
                let _share = self.reserve(image.len() as u64 / 3 * (3 + spare))?;
                return Ok(work(&image)?);
            }
            let content = self.open()?;
            let header = self.read_header(&content)?;
            let _share = self.reserve(header.pixels() * header.peak_bytes.max(3 + spare))?;
            let image = Arc::new(decode::decode(content.reader(GULP), &header)?);
            key.inspect(|key| self.access.decoded.put(*key, image.clone(), image.len() as u64));
            Ok(work(&image)?)
        })
    }
}
