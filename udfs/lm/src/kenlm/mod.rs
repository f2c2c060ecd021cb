//! Back-off n-gram models, from ARPA text or from KenLM's binary files.
//!
//! Both binary layouts find an n-gram from its last word, adding one earlier word at a time. So
//! every suffix of an n-gram is in the file too, filled in if pruning took it.

mod arpa;
mod header;
mod packed;
mod probing;
mod scorer;
mod trie;
mod vocabulary;

use std::path::Path;

use memmap2::Mmap;

use self::header::{Header, Layout};
use self::probing::Probing;
pub use self::scorer::Scorer;
use self::trie::Trie;
use self::vocabulary::Vocabulary;
pub use self::vocabulary::Word;
use crate::bytes::{self, Cursor};
use crate::{Error, Result};

/// The longest n-grams that a model can have. KenLM's usual builds stop at 6.
const MAX_ORDER: usize = 16;

/// The sign bit of an `f32`. No logarithm of a probability is positive, so the files drop the bit
/// or use it as a flag.
const SIGN: u32 = 1 << 31;

/// The base-10 logarithms that a model holds for an n-gram.
#[derive(Debug, Clone, Copy, Default)]
struct Weights {
    probability: f32,
    /// Negative zero says that the n-gram is of no use as a context.
    backoff: f32,
}

/// An n-gram that a model has.
struct Entry<Node> {
    weights: Weights,
    /// The way to the longer n-grams that end with this one, if there are any.
    longer: Option<Node>,
}

/// A layout of n-grams. A look-up has two halves, so that many can wait for memory at once.
trait Tables {
    type Node: Copy;
    type Search: Copy;

    fn unigram(&self, bytes: &[u8], word: Word) -> Entry<Self::Node>;

    /// Starts to look for the n-gram of this `length` that is `word` and then `node`'s words.
    fn start(&self, bytes: &[u8], length: usize, node: Self::Node, word: Word) -> Self::Search;

    fn finish(
        &self,
        bytes: &[u8],
        length: usize,
        search: Self::Search,
    ) -> Result<Option<Entry<Self::Node>>>;
}

enum Ngrams {
    Probing(Probing),
    Trie(Trie),
}

/// A language model, which threads can share.
pub struct Model {
    bytes: Mmap,
    order: usize,
    vocabulary: Vocabulary,
    ngrams: Ngrams,
}

impl Model {
    /// Opens an ARPA file or a binary one, whatever its name. A binary one is mapped, not copied.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = bytes::map(path)?;
        if !bytes.starts_with(header::MAGIC) {
            return arpa::read(&bytes);
        }
        let mut cursor = Cursor::new(&bytes);
        let header = Header::read(&mut cursor)?;
        let (vocabulary, ngrams) = match header.layout {
            Layout::Probing { has_rest_costs } => (
                Vocabulary::read_hashed(&mut cursor, &header)?,
                Ngrams::Probing(Probing::read(&mut cursor, &header, has_rest_costs)?),
            ),
            Layout::Trie { is_quantised, has_short_pointers } => (
                Vocabulary::read_sorted(&mut cursor, &header)?,
                Ngrams::Trie(Trie::read(&mut cursor, &header, is_quantised, has_short_pointers)?),
            ),
        };
        if header.has_spellings {
            check_spellings(cursor.rest(), vocabulary.len())?;
        }
        Ok(Self { order: header.counts.len(), vocabulary, ngrams, bytes })
    }

    /// The word with this spelling, or else the unknown word.
    pub fn word(&self, spelling: &str) -> Word {
        self.vocabulary.find(spelling.as_bytes()).unwrap_or(Word::UNKNOWN)
    }

    /// A scorer of sentences that are given word by word.
    pub fn scorer(&self) -> Scorer<'_> {
        Scorer::new(self)
    }

    /// The base-10 logarithm of a sentence's probability: `kenlm.Model.score`.
    pub fn score(&self, sentence: &str) -> Result<f64> {
        let mut scorer = self.scorer();
        scorer.push_sentence(sentence)?;
        scorer.finish()
    }
}

/// Scoring needs no spellings, but they come last, so they show that all else is in its place.
fn check_spellings(spellings: &[u8], words: usize) -> Result<()> {
    if memchr::memchr_iter(0, spellings).count() <= words {
        return Err(Error::Truncated);
    }
    crate::require(spellings.starts_with(b"<unk>\0"), "its words are not where its header says")
}
