//! A model, and the way of a text through it.

use std::fs;
use std::path::Path;

use crate::bpe::{Bpe, Scratch};
use crate::cache::{Cache, Split, first_16};
use crate::file::{Algorithm, File, Kind};
use crate::normalizer::Normalizer;
use crate::pieces::Cuts;
use crate::trie::Trie;
use crate::unigram::Unigram;
use crate::{Error, Pieces, SPACE_MARK};

/// Real ones take a few megabytes.
const MAX_FILE: u64 = 256 << 20;

/// A SentencePiece model. Threads can share it.
pub struct Model {
    normalizer: Normalizer,
    splitter: Splitter,
    /// Whether no piece runs on into the next word, so that words can be split one by one.
    respects_words: bool,
    has_byte_fallback: bool,
    fingerprint: u128,
}

enum Splitter {
    Unigram(Unigram),
    Bpe(Bpe),
    Word(Trie),
    Char(Trie),
}

impl Model {
    /// Reads a `.model` file.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if fs::metadata(path)?.len() > MAX_FILE {
            return Err(Error::Damaged("it is far too large"));
        }
        Self::from_bytes(&fs::read(path)?)
    }

    /// From the content of a `.model` file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let file = File::parse(bytes)?;
        let used = file.entries.iter().filter(|entry| entry.kind != Kind::Unused);
        let known = || Trie::new(used.map(|entry| (entry.text, 0)));
        let is_one_word = |piece: &str| word_length(piece.as_bytes()) == piece.len();
        Ok(Self {
            normalizer: Normalizer::new(&file)?,
            splitter: match file.algorithm {
                Algorithm::Unigram => Splitter::Unigram(Unigram::new(&file.entries)),
                Algorithm::Bpe => Splitter::Bpe(Bpe::new(&file.entries)),
                Algorithm::Word => Splitter::Word(known()),
                Algorithm::Char => Splitter::Char(known()),
            },
            respects_words: file.entries.iter().all(|entry| is_one_word(entry.text)),
            has_byte_fallback: file.has_byte_fallback,
            fingerprint: xxhash_rust::xxh3::xxh3_128(bytes),
        })
    }

    /// The same, but it takes a text as a whole and remembers no word.
    #[cfg(test)]
    pub(crate) fn plain(self) -> Self {
        Self { normalizer: self.normalizer.plain(), respects_words: false, ..self }
    }

    /// The XXH3 hash of its file.
    pub fn fingerprint(&self) -> u128 {
        self.fingerprint
    }

    /// The pieces of `text`.
    pub fn encode(&self, text: &str) -> Result<Pieces, Error> {
        let text = self.normalizer.normalize(text)?;
        let (mut cuts, symbols) = (Cuts::for_text(&text), &self.normalizer.symbols);
        match &self.splitter {
            Splitter::Unigram(unigram) => {
                let mut steps = Vec::new();
                self.by_words(
                    &text,
                    &mut cuts,
                    |word| unigram.split(word),
                    |word, offset, sum, cuts| unigram.cut(word, offset, sum, &mut steps, cuts),
                );
            }
            Splitter::Bpe(bpe) => {
                let (mut short, mut long) = <(Scratch, Scratch)>::default();
                let split = |word: &str| {
                    let (mut split, mut knows_all) = (Split::up_to(f32::INFINITY), true);
                    bpe.cut(word, symbols, &mut short, |end, is_known| {
                        split.ends |= 1 << end;
                        knows_all &= is_known;
                    });
                    knows_all.then_some(split)
                };
                self.by_words(&text, &mut cuts, split, |word, offset, _, cuts| {
                    bpe.cut(word, symbols, &mut long, |end, known| cuts.push(offset + end, known));
                    0.0
                });
            }
            Splitter::Word(known) => look_up(&text, known, &mut cuts, |rest| {
                let first = rest.ceil_char_boundary(1);
                rest[first..].find(SPACE_MARK).map_or(rest.len(), |at| first + at)
            }),
            Splitter::Char(known) => look_up(&text, known, &mut cuts, |rest| {
                symbols.longest(rest.as_bytes()).map_or(rest.ceil_char_boundary(1), |it| it.0)
            }),
        }
        cuts.finish(text, self.has_byte_fallback)
    }

    /// `split` is asked about a short word once. `cut` takes the words for which that is not enough,
    /// with their offset and the running sum of scores, and returns the new sum.
    #[inline(always)]
    fn by_words(
        &self,
        text: &str,
        cuts: &mut Cuts,
        mut split: impl FnMut(&str) -> Option<Split>,
        mut cut: impl FnMut(&str, usize, f32, &mut Cuts) -> f32,
    ) {
        if !self.respects_words {
            cut(text, 0, 0.0, cuts);
            return;
        }
        Cache::with(self.fingerprint, |cache| {
            let (mut start, mut sum) = (0, 0.0_f32);
            while start < text.len() {
                let rest = &text.as_bytes()[start..];
                let length = word_length(rest);
                let word = || &text[start..start + length];
                let known = cache.split(rest, length, || split(word()));
                if sum.abs() < known.limit {
                    let mut ends = known.ends;
                    for score in known.scores.iter().cycle() {
                        cuts.push(start + ends.trailing_zeros() as usize, true);
                        (sum, ends) = (sum + score, ends & (ends - 1));
                        if ends == 0 {
                            break;
                        }
                    }
                } else {
                    sum = cut(word(), start, sum, cuts);
                }
                start += length;
            }
        });
    }
}

/// A word is any number of space marks, and all that follows up to the next.
#[inline(always)]
fn word_length(text: &[u8]) -> usize {
    const ONES: u128 = u128::MAX / 0xff;
    let (mut rest, mark) = (text, SPACE_MARK.as_bytes());
    while let Some(after) = rest.strip_prefix(mark) {
        rest = after;
    }
    // The lowest flag marks the first byte that could start a mark.
    let differences = first_16(rest) ^ (ONES * u128::from(mark[0]));
    let flags = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
    let near = flags.trailing_zeros() as usize / 8;
    let is_mark = |at: &usize| rest.get(*at..).is_some_and(|it| it.starts_with(mark));
    let end =
        Some(near).filter(is_mark).or_else(|| memchr::memchr_iter(mark[0], rest).find(is_mark));
    text.len() - rest.len() + end.unwrap_or(rest.len())
}

/// Cuts `text` into pieces whose `length` does not depend on the vocabulary.
fn look_up(text: &str, known: &Trie, cuts: &mut Cuts, length: impl Fn(&str) -> usize) {
    let mut start = 0;
    while start < text.len() {
        let end = start + length(&text[start..]);
        cuts.push(end, known.get(&text.as_bytes()[start..end]).is_some());
        start = end;
    }
}
