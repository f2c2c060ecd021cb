//! The start of a file: a magic number, a version, and the arguments of training.

use std::ops::RangeInclusive;

use crate::bytes::Cursor;
use crate::{Error, Result, require};

const MAGIC: i32 = 793_712_314;
const SUPERVISED: i32 = 3;

/// Far longer than any n-gram that is worth training. The time per word grows with it.
const MAX_NGRAM: usize = 255;

/// How the labels were trained, and so how they are scored.
#[derive(Clone, Copy)]
pub enum Loss {
    Hierarchical,
    Softmax,
    /// One-versus-all or negative sampling: each label on its own.
    Logistic,
}

pub struct Header {
    pub dimension: usize,
    pub loss: Loss,
    /// The number of rows that n-grams are hashed to.
    pub buckets: u32,
    /// The most words in a word n-gram.
    pub word_ngram: usize,
    /// The lengths of character n-grams.
    pub char_ngrams: RangeInclusive<usize>,
}

impl Header {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let unsupported = |problem: &str| Err(Error::Unsupported(problem.to_owned()));
        if cursor.i32().ok() != Some(MAGIC) {
            return unsupported("it is not a fastText model (.bin or .ftz)");
        }
        let version = cursor.i32()?;
        if !(11..=12).contains(&version) {
            return unsupported("it is not in version 11 or 12 of fastText's format");
        }
        let mut arguments = [0; 14];
        for argument in &mut arguments {
            *argument = cursor.i32()?;
        }
        let [dimension, _, _, _, _, word_ngram, loss, kind, buckets, shortest, longest, ..] =
            arguments;
        if kind != SUPERVISED {
            return unsupported("it holds word vectors, and is not a supervised classifier");
        }
        let loss = match loss {
            1 => Loss::Hierarchical,
            2 | 4 => Loss::Logistic,
            3 => Loss::Softmax,
            _ => return Err(Error::Damaged("its loss is unknown")),
        };
        // The classifiers of version 11 state lengths that they never used.
        let longest = if version == 11 { 0 } else { longest };
        let [dimension, word_ngram, buckets, shortest, longest] =
            [dimension, word_ngram, buckets, shortest, longest].map(|it| it.max(0) as usize);
        require(dimension > 0, "its vectors are empty")?;
        require(word_ngram.max(longest) <= MAX_NGRAM, "its n-grams are impossibly long")?;
        let (buckets, char_ngrams) = (buckets as u32, shortest.max(1)..=longest);
        Ok(Self { dimension, loss, buckets, word_ngram, char_ngrams })
    }
}
