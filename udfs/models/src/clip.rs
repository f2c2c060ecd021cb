//! The two halves of CLIP, and the similarity of a pair.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, Float64Array};
use dj_sql_assets::{Repository, Tokenizer, Vocabulary};
use dj_sql_core::{OperatorError, Setup};
use dj_sql_wire::{Length, Pooling, Task};

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::images::Images;
use crate::network::{Network, dot};
use crate::pipeline::lists;

pub(crate) const DEFAULT_CLIP: &str = "openai/clip-vit-base-patch32";

/// A model that gives vectors, before its weights are fetched.
pub(crate) struct Towers<'a> {
    repository: Repository<'a>,
    config: Config,
    setup: &'a Setup<'a>,
}

impl<'a> Towers<'a> {
    pub fn open(name: &str, types: &[&str], setup: &'a Setup<'a>) -> Result<Self, OperatorError> {
        let repository = Repository::open(name, Some(setup.progress))?;
        Ok(Self { config: Config::read(&repository, types)?, repository, setup })
    }

    pub fn texts(&self, length: Length) -> Result<(Tokenizer, Network), OperatorError> {
        let tokenizer = Vocabulary::load(&self.repository)?.truncating(self.config.context())?;
        let (task, tower) =
            (Task::EmbedText { pooling: vec![Pooling::Last], length }, self.config.text_tower());
        let features = Some(self.config.features(tower));
        Ok((tokenizer, Network::new(self.checkpoint()?, task, tower, features)))
    }

    pub fn images(&self, length: Length) -> Result<(Images, Network), OperatorError> {
        let images = Images::read(&self.repository, &self.config)?;
        let task = Task::EmbedImage { pixels: images.preprocessor.pixels, length };
        let tower = self.config.vision_tower();
        let features = Some(self.config.features(tower));
        Ok((images, Network::new(self.checkpoint()?, task, tower, features)))
    }

    fn checkpoint(&self) -> Result<Checkpoint, OperatorError> {
        Checkpoint::fetch(&self.repository, self.setup.dtype.unwrap_or_default())
    }
}

/// For rows of two vectors or none: a list of their cosine, or an empty one.
pub(crate) fn cosines(vectors: ArrayRef, counts: &[usize]) -> ArrayRef {
    let vectors = vectors.as_fixed_size_list();
    let width = vectors.value_length() as usize;
    let pairs = vectors.values().as_primitive::<Float32Type>().values().chunks_exact(2 * width);
    let cosines = pairs.map(|pair| {
        let (first, second) = pair.split_at(width);
        cosine(dot(first, second) / (dot(first, first) * dot(second, second)).sqrt().max(1e-16))
    });
    let counts = Vec::from_iter(counts.iter().map(|count| count / 2));
    lists(Arc::new(Float64Array::from_iter_values(cosines)), &counts)
}

/// Rounding must not take a text's likeness to itself past a `max_score` of 1.
pub(crate) fn cosine(computed: f64) -> f64 {
    computed.clamp(-1.0, 1.0)
}
