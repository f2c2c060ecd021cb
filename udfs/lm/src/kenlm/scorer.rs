//! Scores sentences a block of words at a time.
//!
//! Nearly every look-up in a large model misses the cache. So all of a block's bigrams are looked up
//! together, then its trigrams, and so on, and only then are the weights added up in order.

use super::{Model, Ngrams, SIGN, Tables, Weights, Word};
use crate::{Result, require};

/// The words in a block. Their cache lines stay in the first-level cache until they are read.
const BLOCK: usize = 192;

#[derive(Clone, Copy)]
struct Token {
    word: Word,
    /// Whether it is the `<s>` before a sentence: a context, with no score and no context itself.
    is_start: bool,
    /// The length of the longest n-gram found that ends here.
    matched: u8,
}

/// Adds up the base-10 logarithms of sentences' probabilities.
pub struct Scorer<'a> {
    model: &'a Model,
    start: Word,
    end: Word,
    tokens: Vec<Token>,
    /// The leading tokens that the block before has scored, and that are here as a context.
    scored: usize,
    /// For each token, the weights of the n-grams that end there, shortest first.
    weights: Vec<Weights>,
    is_in_sentence: bool,
    /// How many words up to the last that was scored count as the next one's context.
    context: usize,
    /// KenLM sums a sentence in single precision.
    sentence: f32,
    total: f64,
}

impl<'a> Scorer<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        Self {
            model,
            start: model.word("<s>"),
            end: model.word("</s>"),
            tokens: Vec::with_capacity(BLOCK),
            scored: 0,
            weights: Vec::new(),
            is_in_sentence: false,
            context: 0,
            sentence: 0.0,
            total: 0.0,
        }
    }

    /// Adds a word to the sentence, or begins one with it.
    #[inline]
    pub fn push(&mut self, word: Word) -> Result<()> {
        if !self.is_in_sentence {
            self.is_in_sentence = true;
            self.push_token(self.start, true)?;
        }
        self.push_token(word, false)
    }

    /// Ends the sentence, which may have no words.
    pub fn end_sentence(&mut self) -> Result<()> {
        self.push(self.end)?;
        self.is_in_sentence = false;
        Ok(())
    }

    /// Adds a sentence as KenLM reads one: it stops at a NUL, and ASCII white space splits it.
    pub fn push_sentence(&mut self, sentence: &str) -> Result<()> {
        let sentence = sentence.split_once('\0').map_or(sentence, |(before, _)| before);
        for spelling in sentence.split(|c| matches!(c, ' ' | '\t'..='\r')) {
            if !spelling.is_empty() {
                self.push(self.model.word(spelling))?;
            }
        }
        self.end_sentence()
    }

    /// The sum over the sentences.
    pub fn finish(mut self) -> Result<f64> {
        self.score_block()?;
        let total = self.total + f64::from(self.sentence);
        require(!total.is_nan(), "a weight is not a number")?;
        Ok(total)
    }

    #[inline]
    fn push_token(&mut self, word: Word, is_start: bool) -> Result<()> {
        self.tokens.push(Token { word, is_start, matched: 1 });
        if self.tokens.len() >= BLOCK {
            self.score_block()?;
            self.scored = self.model.order - 1;
            self.tokens.drain(..self.tokens.len() - self.scored);
        }
        Ok(())
    }

    fn score_block(&mut self) -> Result<()> {
        self.weights.resize(self.tokens.len() * self.model.order, Weights::default());
        match &self.model.ngrams {
            Ngrams::Probing(tables) => self.look_up(tables)?,
            Ngrams::Trie(tables) => self.look_up(tables)?,
        }
        self.add_up();
        Ok(())
    }

    fn look_up<T: Tables>(&mut self, tables: &T) -> Result<()> {
        let (bytes, order) = (&self.model.bytes[..], self.model.order);
        let (tokens, weights) = (&mut self.tokens[..], &mut self.weights[..]);
        // The tokens whose match may grow, and the searches under way.
        let mut growing = Vec::with_capacity(tokens.len());
        let mut searches = Vec::with_capacity(tokens.len());
        for (at, token) in tokens.iter_mut().enumerate() {
            let entry = tables.unigram(bytes, token.word);
            (weights[at * order], token.matched) = (entry.weights, 1);
            if let Some(node) = entry.longer.filter(|_| at > 0 && !token.is_start) {
                growing.push((at, node));
            }
        }
        for length in 2..=order {
            for (at, node) in growing.drain(..) {
                // An n-gram is in the model only if its context is.
                if usize::from(tokens[at - 1].matched) == length - 1 {
                    let word = tokens[at + 1 - length].word;
                    searches.push((at, tables.start(bytes, length, node, word)));
                }
            }
            for (at, search) in searches.drain(..) {
                if let Some(entry) = tables.finish(bytes, length, search)? {
                    weights[at * order + length - 1] = entry.weights;
                    tokens[at].matched = length as u8;
                    growing.extend(entry.longer.map(|node| (at, node)));
                }
            }
        }
        Ok(())
    }

    /// A word's score is its longest n-gram's probability, and the back-offs of longer contexts.
    fn add_up(&mut self) {
        let order = self.model.order;
        for (at, token) in self.tokens.iter().enumerate().skip(self.scored) {
            if token.is_start {
                self.total += f64::from(self.sentence);
                (self.sentence, self.context) = (0.0, 1);
                continue;
            }
            let (before, own) = self.weights[(at - 1) * order..][..2 * order].split_at(order);
            let matched = usize::from(token.matched).min(self.context + 1);
            let mut score = own[matched - 1].probability;
            let mut context = 0;
            // No branches, which would be mispredicted: adding zero changes nothing.
            for length in 1..order {
                let backs_off = (matched <= length) & (length <= self.context);
                let mask = u32::from(backs_off).wrapping_neg();
                score += f32::from_bits(before[length - 1].backoff.to_bits() & mask);
                let is_context = (length <= matched) & (own[length - 1].backoff.to_bits() != SIGN);
                context = std::hint::select_unpredictable(is_context, length, context);
            }
            self.sentence += score;
            self.context = context;
        }
    }
}
