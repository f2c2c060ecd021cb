//! The thumbnails on a page. Each is there once, however many steps show it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashMap;
use serde_json::Value;

use super::ENTRY_BYTES;

/// The most of the page that they take.
const PICTURE_BYTES: usize = 4_000_000;

#[derive(Default)]
pub(super) struct Gallery<'a> {
    places: HashMap<&'a [u8], usize>,
    /// Each JPEG file in Base64.
    pub(super) files: Vec<String>,
    pub(super) bytes: usize,
}

impl<'a> Gallery<'a> {
    /// The places of those of `pictures` that there is room for.
    pub(super) fn add(&mut self, pictures: &'a [Vec<u8>]) -> Value {
        pictures.iter().filter_map(|picture| self.place(picture)).collect()
    }

    fn place(&mut self, picture: &'a [u8]) -> Option<usize> {
        if let Some(place) = self.places.get(picture) {
            return Some(*place);
        }
        let bytes = self.bytes + picture.len().div_ceil(3) * 4 + ENTRY_BYTES;
        if bytes > PICTURE_BYTES {
            return None;
        }
        self.bytes = bytes;
        self.places.insert(picture, self.files.len());
        self.files.push(STANDARD.encode(picture));
        Some(self.files.len() - 1)
    }
}
