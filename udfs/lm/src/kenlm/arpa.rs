//! Reads the ARPA text format into the probing layout.

use std::str::FromStr;

use foldhash::HashMap;

use super::probing::{Probing, key};
use super::vocabulary::Vocabulary;
use super::{MAX_ORDER, Model, Ngrams, Weights, Word};
use crate::{Error, Result};

/// What KenLM gives the unknown word in a model that lacks it.
const UNLISTED_UNKNOWN: Weights = Weights { probability: -100.0, backoff: 0.0 };

/// What is wrong with a line.
type Problem = String;

pub fn read(text: &[u8]) -> Result<Model> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let mut lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
    // Anything may come before this line.
    if !lines.any(|(_, line)| line == b"\\data\\") {
        let problem = "it is neither a KenLM binary file nor uncompressed ARPA text in UTF-8";
        return Err(Error::Unsupported(problem.to_owned()));
    }
    let mut reader = Reader { unigrams: vec![Weights::default()], ..Reader::default() };
    for (number, line) in lines {
        let located = |problem| Error::Arpa { line: number, problem };
        if line == b"\\end\\" {
            reader.check_complete().map_err(located)?;
            return reader.finish();
        }
        reader.read_line(line).map_err(located)?;
    }
    Err(Error::Truncated)
}

#[derive(Default)]
struct Reader {
    counts: Vec<usize>,
    /// The length of the n-grams that are being read, and how many of them have been.
    length: usize,
    seen: usize,
    vocabulary: Vocabulary,
    lists_unknown: bool,
    unigrams: Vec<Weights>,
    /// From the bigrams up, by key.
    longer: Vec<HashMap<u64, Weights>>,
}

impl Reader {
    fn read_line(&mut self, line: &[u8]) -> Result<(), Problem> {
        if line.starts_with(b"\\") {
            self.begin_section(line)
        } else if self.length == 0 {
            self.read_count(line)
        } else {
            self.seen += 1;
            self.read_ngram(line)
        }
    }

    fn read_count(&mut self, line: &[u8]) -> Result<(), Problem> {
        let length = self.counts.len() + 1;
        if length > MAX_ORDER {
            return Err(format!("n-grams of more than {MAX_ORDER} words are not supported"));
        }
        let squeezed = fields(line).collect::<Vec<_>>().concat();
        let count = squeezed.strip_prefix(format!("ngram{length}=").as_bytes()).and_then(parse);
        self.counts.push(count.ok_or_else(|| format!("expected `ngram {length}=` and a count"))?);
        Ok(())
    }

    fn begin_section(&mut self, line: &[u8]) -> Result<(), Problem> {
        self.check_count()?;
        (self.length, self.seen) = (self.length + 1, 0);
        if self.length > self.counts.len() {
            return Err("expected `\\end\\`, as the header counts no more n-grams".to_owned());
        }
        let title = format!("\\{}-grams:", self.length);
        if line != title.as_bytes() {
            return Err(format!("expected `{title}`"));
        }
        self.longer.resize_with(self.length - 1, HashMap::default);
        Ok(())
    }

    fn check_count(&self) -> Result<(), Problem> {
        match self.counts[..self.length].last() {
            Some(count) if *count != self.seen => Err(format!(
                "the header counts {count} {}-grams, but there are {}",
                self.length, self.seen
            )),
            _ => Ok(()),
        }
    }

    fn check_complete(&self) -> Result<(), Problem> {
        self.check_count()?;
        if self.length < self.counts.len().max(2) {
            return Err(format!("expected `\\{}-grams:`", self.length + 1));
        }
        match ["<s>", "</s>"].iter().find(|mark| self.vocabulary.find(mark.as_bytes()).is_none()) {
            Some(mark) => Err(format!("the unigrams lack `{mark}`")),
            None => Ok(()),
        }
    }

    fn read_ngram(&mut self, line: &[u8]) -> Result<(), Problem> {
        let fields: Vec<&[u8]> = fields(line).take(self.length + 3).collect();
        let (probability, spellings, backoff) = match fields.split_at_checked(self.length + 1) {
            Some(([probability, spellings @ ..], [])) => (probability, spellings, Some(0.0)),
            Some(([probability, spellings @ ..], [last])) => (probability, spellings, parse(last)),
            _ => return Err(format!("expected a {}-gram and its weights", self.length)),
        };
        let probability = parse(probability).filter(|value: &f32| *value <= 0.0);
        let backoff = backoff.filter(|value: &f32| value.is_finite());
        let weights = Weights {
            probability: -probability.ok_or("the log probability is not a number up to 0")?.abs(),
            // Adding zero takes the sign off a zero, which would be a flag.
            backoff: backoff.ok_or("the back-off is not a finite number")? + 0.0,
        };
        match spellings {
            [b"<unk>" | b"<UNK>"] => (self.unigrams[0], self.lists_unknown) = (weights, true),
            [spelling] => {
                let number = u32::try_from(self.unigrams.len()).map_err(|_| "too many words")?;
                self.vocabulary.insert(spelling, Word(number));
                self.unigrams.push(weights);
            }
            _ => {
                let words = spellings.iter().map(|spelling| self.word(spelling));
                self.insert(&words.collect::<Result<Vec<_>, _>>()?, weights)?;
            }
        }
        Ok(())
    }

    fn word(&self, spelling: &[u8]) -> Result<Word, Problem> {
        let unknown = matches!(spelling, b"<unk>" | b"<UNK>").then_some(Word::UNKNOWN);
        unknown.or_else(|| self.vocabulary.find(spelling)).ok_or_else(|| {
            format!("`{:.40}` is not among the unigrams", String::from_utf8_lossy(spelling))
        })
    }

    fn insert(&mut self, words: &[Word], weights: Weights) -> Result<(), Problem> {
        let context = &words[..words.len() - 1];
        if self.get(context).is_none() {
            return Err("the n-gram without its last word is not in the model".to_owned());
        }
        self.longer[words.len() - 2].entry(key_of(words)).or_insert(weights);
        // Look-ups come by way of the suffixes. Those that were pruned get what backing off gives.
        let listed = (1..words.len()).find_map(|from| {
            let suffix = self.get(&words[from..])?;
            suffix.probability = suffix.probability.abs();
            Some((from, -suffix.probability))
        });
        let (listed, mut probability) = listed.unwrap_or_default();
        for from in (1..listed).rev() {
            probability += self.get(&context[from..]).map_or(0.0, |context| context.backoff);
            let filler = Weights { probability: probability.abs(), backoff: 0.0 };
            self.longer[words.len() - from - 2].insert(key_of(&words[from..]), filler);
        }
        Ok(())
    }

    fn get(&mut self, words: &[Word]) -> Option<&mut Weights> {
        match words {
            [word] => self.unigrams.get_mut(word.index()),
            _ => self.longer[words.len() - 2].get_mut(&key_of(words)),
        }
    }

    fn finish(mut self) -> Result<Model> {
        if !self.lists_unknown {
            self.unigrams[0] = UNLISTED_UNKNOWN;
        }
        let (bytes, tables) = Probing::build(&self.unigrams, self.longer)?;
        let ngrams = Ngrams::Probing(tables);
        Ok(Model { bytes, order: self.length, vocabulary: self.vocabulary, ngrams })
    }
}

fn key_of(words: &[Word]) -> u64 {
    let (last, earlier) = words.split_last().unwrap_or((&Word::UNKNOWN, &[]));
    earlier.iter().rfold(last.0.into(), |suffix, word| key(suffix, *word))
}

fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| matches!(byte, b' ' | b'\t')).filter(|field| !field.is_empty())
}

fn parse<T: FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.parse().ok()
}
