//! Data-Juicer's interleaved format as items: a stretch of text, and the images that it mentions.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array, new_empty_array};
use arrow_schema::DataType;
use dj_sql_assets::Tokenizer;
use dj_sql_core::{Footprint, OperatorError, Partition, Rows, Setup};
use dj_sql_media::{Marks, files};
use dj_sql_wire::{Length, RunError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clip::{DEFAULT_CLIP, Towers};
use crate::images::{Flips, Image, Images};
use crate::network::{Network, dot};
use crate::pipeline::{Compute, Feed, Item, lists, struct_of};
use crate::reduce::Reduce;
use crate::texts::{Tokens, second_text, strip};

/// The arguments of a filter that matches a text with its pictures.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Matching {
    /// A CLIP model: its name on the Hugging Face Hub, or a folder.
    pub hf_clip: String,
    /// Has no effect: a model's own code is never run.
    #[serde(rename = "trust_remote_code")]
    _trust_remote_code: bool,
    /// The lowest score that is in range.
    pub min_score: f64,
    /// The highest score that is in range.
    pub max_score: f64,
    #[serde(flatten)]
    flips: Flips,
    #[serde(flatten)]
    pub marks: Marks,
}

impl Default for Matching {
    fn default() -> Self {
        let (_trust_remote_code, flips, marks) = Default::default();
        Self {
            hf_clip: DEFAULT_CLIP.to_owned(),
            _trust_remote_code,
            min_score: 0.1,
            max_score: 1.0,
            flips,
            marks,
        }
    }
}

impl Matching {
    pub fn load(&self, setup: &Setup<'_>) -> Result<(Images, Interleaved, Matcher), OperatorError> {
        let towers = Towers::open(&self.hf_clip, &["clip"], setup)?;
        let (images, vision) = towers.images(Length::Unit)?;
        let (tokenizer, text) = towers.texts(Length::Logit)?;
        Ok((
            images,
            Interleaved { tokenizer, marks: self.marks.clone(), flips: self.flips },
            Matcher { text, vision },
        ))
    }
}

pub(crate) struct Interleaved {
    tokenizer: Tokenizer,
    pub marks: Marks,
    pub flips: Flips,
}

impl Interleaved {
    /// Each chunk of `text` that has a `mark`, with those of the row's `total` files that it means.
    pub fn chunks(
        &self,
        text: &str,
        mark: &str,
        total: usize,
    ) -> Result<Vec<(Tokens, Range<usize>)>, OperatorError> {
        let (mut used, chunks) = (0, text.split(&self.marks.eoc_special_token));
        let chunks = chunks.filter(|it| total > 0 && it.contains(mark)).map(|chunk| {
            let mentioned = used..total.min(used + chunk.matches(mark).count());
            if mentioned.is_empty() {
                return Err(OperatorError::new(format!(
                    "the text has more {mark} marks than the row has files, which is {total}"
                )));
            }
            used = mentioned.end;
            let remove = |text: String, mark| strip(&text.replace(mark, "")).to_owned();
            let text = self.marks.all().into_iter().fold(chunk.to_owned(), remove);
            Ok((Tokens::of(&text, &self.tokenizer)?, mentioned))
        });
        chunks.collect()
    }
}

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
    pub texts: Interleaved,
    pub images: Images,
}

impl Feed for Chunks {
    type Item = Chunk;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Chunk>, OperatorError> {
        let images = self.images.load(&files(&rows.media(row))?, self.texts.flips)?;
        let mark = &self.texts.marks.image_special_token;
        let chunks = self.texts.chunks(second_text(rows, row), mark, images.len())?.into_iter();
        Ok(chunks
            .map(|(text, mentioned)| Chunk { text, images: images[mentioned].to_vec() })
            .collect())
    }

    fn specimen(&self) -> Chunk {
        Chunk { text: Tokens::specimen(), images: vec![self.images.specimen()] }
    }
}

/// Both halves of CLIP.
pub(crate) struct Matcher {
    text: Network,
    vision: Network,
}

impl Matcher {
    pub fn footprint(&self) -> Footprint {
        let per_token = self.text.footprint.per_token.max(self.vision.footprint.per_token);
        Footprint { per_token, ..self.vision.footprint.clone() }
    }

    /// For each text, how well each of the next so many images fits it.
    pub fn scores(
        &self,
        texts: &ArrayRef,
        counts: impl Iterator<Item = usize>,
        images: &ArrayRef,
        partition: &dyn Partition,
    ) -> Result<Vec<Vec<f64>>, RunError> {
        let (texts, images) =
            (self.text.infer(texts, partition)?, self.vision.infer(images, partition)?);
        let mut images = images.rows();
        // Data-Juicer divides by 100 whatever the model's own scale is.
        let scores =
            |(text, count)| images.by_ref().take(count).map(|it| dot(text, it) / 100.0).collect();
        Ok(texts.rows().zip(counts).map(scores).collect())
    }
}

/// Gives each [`Chunk`] one score.
pub(crate) struct EachChunk(pub Matcher, pub Reduce);

impl Compute for EachChunk {
    fn footprint(&self) -> Footprint {
        self.0.footprint()
    }

    fn run(&self, chunks: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let (texts, lists) =
            (chunks.as_struct().column(0), chunks.as_struct().column(1).as_list::<i32>());
        let (first, last) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
        let images = lists.values().slice(first, last - first);
        let scores = self.0.scores(texts, lists.offsets().lengths(), &images, partition)?;
        Ok(Arc::new(Float64Array::from_iter_values(scores.iter().map(|it| self.1.of(it)))))
    }

    fn no_outputs(&self) -> ArrayRef {
        new_empty_array(&DataType::Float64)
    }
}
