//! Data-Juicer's interleaved format as items: a stretch of text, and the images that it mentions.

use arrow_array::ArrayRef;
use dj_sql_assets::Tokenizer;
use dj_sql_core::{OperatorError, Rows};
use dj_sql_media::{flip_horizontal_in_place, flip_vertical_in_place};

use crate::images::{Image, Images};
use crate::pipeline::{Feed, Item, lists, struct_of};
use crate::texts::{Tokens, second_text, strip};

const IMAGE: &str = "<__dj__image>";
const END_OF_CHUNK: &str = "<|__dj__eoc|>";

/// In the order that Data-Juicer removes them.
const MARKERS: [&str; 4] = [IMAGE, "<__dj__audio>", "<__dj__video>", END_OF_CHUNK];

pub(crate) struct Chunk {
    text: Tokens,
    /// At least one.
    images: Vec<Image>,
}

impl Item for Chunk {
    const CPU_BATCH: usize = 4;

    fn tokens(&self) -> usize {
        self.text.tokens() + self.images.iter().map(Image::tokens).sum::<usize>()
    }

    /// A struct of the text, and a list of the images.
    fn to_array(chunks: &[Self]) -> ArrayRef {
        let texts = Tokens::array(chunks.iter().map(|chunk| &chunk.text));
        let images = Image::array(chunks.iter().flat_map(|chunk| &chunk.images));
        let counts = Vec::from_iter(chunks.iter().map(|chunk| chunk.images.len()));
        struct_of([("text", texts), ("images", lists(images, &counts))])
    }
}

/// Makes one item of each chunk of the second input that mentions an image of the first.
pub(crate) struct Chunks {
    pub tokenizer: Tokenizer,
    pub images: Images,
    /// Whether left and right change places.
    pub mirrors: bool,
    /// Whether top and bottom do.
    pub inverts: bool,
}

impl Feed for Chunks {
    type Item = Chunk;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Chunk>, OperatorError> {
        let images = self.images.load(rows, row, |image| {
            if self.mirrors {
                flip_horizontal_in_place(image);
            }
            if self.inverts {
                flip_vertical_in_place(image);
            }
        })?;
        if images.is_empty() {
            return Ok(Vec::new());
        }
        let (total, mut unused) = (images.len(), images.into_iter());
        let mentions = |text| (text, str::matches(text, IMAGE).count());
        let texts = second_text(rows, row).split(END_OF_CHUNK).map(mentions);
        let chunks = texts.filter(|(_, count)| *count > 0).map(|(text, count)| {
            let images = Vec::from_iter(unused.by_ref().take(count));
            if images.is_empty() {
                return Err(OperatorError::new(format!(
                    "the text has more {IMAGE} marks than the row has images, which is {total}"
                )));
            }
            let remove = |text: String, marker| strip(&text.replace(marker, "")).to_owned();
            let text = MARKERS.into_iter().fold(text.to_owned(), remove);
            Ok(Chunk { text: Tokens::of(&text, &self.tokenizer)?, images })
        });
        chunks.collect()
    }

    fn specimen(&self) -> Chunk {
        Chunk { text: Tokens::specimen(), images: vec![self.images.specimen()] }
    }
}
