//! Splits text into pieces with a SentencePiece model.
//!
//! The pieces are those of `encode_as_pieces` in SentencePiece 0.2.3 (Apache-2.0), whose file format
//! and rules of rounding and precedence this follows. The `sentencepiece` crate needs C++ and
//! CMake, and `tokenizers` rounds differently.

mod bpe;
mod cache;
mod charsmap;
mod file;
mod model;
mod normalizer;
mod pieces;
#[cfg(test)]
mod tests;
mod trie;
mod unigram;

pub use model::Model;
pub use pieces::Pieces;

/// What stands for a space in a piece.
pub const SPACE_MARK: &str = "▁";

/// Why a model cannot be read, or a text cannot be split.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is something else, or is damaged.
    #[error("it is not a whole SentencePiece model: {0}")]
    Damaged(&'static str),
    /// Offsets have 32 bits.
    #[error("the text is too long to split into pieces: they would take over 2 GiB")]
    TooLong,
}

const MAX_BYTES: usize = i32::MAX as usize;
