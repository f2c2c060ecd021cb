//! Readers of KenLM's and fastText's model files, which give those libraries' scores bit for bit.
//!
//! They are our own because KenLM is under the LGPL, and because both libraries copy, hash and wait
//! for memory word by word. They share the file formats with them, and no code.

mod bytes;
pub mod fasttext;
pub mod kenlm;

/// Why a model cannot be read or used. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be opened.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file ends before its contents do.
    #[error("the file is cut short")]
    Truncated,
    /// This part of the file is impossible.
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    /// The file is of another kind or version.
    #[error("{0}")]
    Unsupported(String),
    /// A line of an ARPA file is wrong.
    #[error("line {line}: {problem}")]
    Arpa {
        /// Its number, from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn require(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Damaged(otherwise)) }
}
