//! Finds the pieces with the highest sum of scores.
//!
//! SentencePiece keeps one running sum in `f32` through the whole text, so how a word is split can
//! depend on the rounding of all that came before it.

use crate::cache::{MAX_WORD, Split};
use crate::file::{Entry, Kind};
use crate::pieces::Cuts;
use crate::trie::Trie;

/// An unknown character scores this much less than the rarest piece.
const UNKNOWN_PENALTY: f32 = 10.0;
/// Beyond this, the running sum starts again from zero.
const MAX_SUM: f32 = 100_000.0;

pub struct Unigram {
    /// The bits of each piece's score.
    scores: Trie,
    unknown: f32,
    /// No score is further from zero.
    largest: f32,
}

/// The last piece of the best path to an offset.
#[derive(Clone, Copy, Default)]
pub struct Step {
    sum: f32,
    /// Zero until a path reaches the offset.
    length: u16,
    is_known: bool,
}

impl Unigram {
    pub fn new(entries: &[Entry<'_>]) -> Self {
        let normal = entries.iter().filter(|entry| entry.kind == Kind::Normal);
        let unknown = normal.map(|entry| entry.score).fold(f32::MAX, f32::min) - UNKNOWN_PENALTY;
        let scores = entries.iter().filter_map(|entry| match entry.kind {
            Kind::Normal => Some((entry.text, entry.score)),
            Kind::UserDefined => Some((entry.text, (0.1 * (entry.text.len() - 1) as f64) as f32)),
            Kind::Unused | Kind::Reserved => None,
        });
        let largest = scores.clone().map(|(_, score)| score.abs()).fold(unknown.abs(), f32::max);
        let scores = Trie::new(scores.map(|(text, score)| (text, score.to_bits())));
        Self { scores, unknown, largest }
    }

    /// Calls `visit` with the length and score of each piece that can start `rest`, and with
    /// whether the model knows it.
    #[inline(always)]
    fn for_choices(&self, rest: &[u8], width: usize, mut visit: impl FnMut(usize, f32, bool)) {
        let mut knows_character = false;
        self.scores.for_prefixes(rest, |length, bits| {
            knows_character |= length == width;
            visit(length, f32::from_bits(bits), true);
        });
        if !knows_character {
            visit(width, self.unknown, false);
        }
    }

    /// Cuts the `word` at `offset`, given the running sum before it. Returns the sum after it.
    pub fn cut(
        &self,
        word: &str,
        offset: usize,
        sum: f32,
        steps: &mut Vec<Step>,
        cuts: &mut Cuts,
    ) -> f32 {
        steps.clear();
        steps.resize(word.len() + 1, Step::default());
        steps[0].sum = sum;
        let mut frontier = 0;
        for (start, character) in word.char_indices() {
            let sum = steps[start].sum;
            if sum.abs() > MAX_SUM {
                steps[start..=frontier].iter_mut().for_each(|step| step.sum -= sum);
            }
            let (rest, sum) = (&word.as_bytes()[start..], steps[start].sum);
            self.for_choices(rest, character.len_utf8(), |length, score, is_known| {
                let (step, sum) = (&mut steps[start + length], sum + score);
                if step.length == 0 || sum > step.sum {
                    *step = Step { sum, length: length as u16, is_known };
                }
                frontier = frontier.max(start + length);
            });
        }
        // Moves each step of the best path from its end to its start, to read them in order.
        let (mut at, mut step) = (word.len(), steps[word.len()]);
        let sum = step.sum;
        while at > 0 {
            at -= usize::from(step.length);
            step = std::mem::replace(&mut steps[at], step);
        }
        while at < word.len() {
            let Step { length, is_known, .. } = steps[at];
            at += usize::from(length);
            cuts.push(offset + at, is_known);
        }
        sum
    }

    /// The best split of a short word, with the running sums for which [`cut`](Self::cut) is sure
    /// to give it.
    ///
    /// Rounding keeps order, so `cut` finds a path whose rounded sum is highest. With `n`
    /// characters, and no sum beyond `m`, rounding moves a path's sum by at most `n * m / 2^24`.
    /// So the truly best path wins wherever it leads the second by more than twice that.
    pub fn split(&self, word: &str) -> Option<Split> {
        let mut sums = [[f64::NEG_INFINITY; 2]; MAX_WORD + 1];
        let mut lasts = [(0, 0.0, true); MAX_WORD + 1];
        let mut characters = 0.0;
        sums[0][0] = 0.0;
        for (start, character) in word.char_indices() {
            let (rest, before) = (&word.as_bytes()[start..], sums[start]);
            self.for_choices(rest, character.len_utf8(), |length, score, is_known| {
                let [best, second] = before.map(|sum| sum + f64::from(score));
                let known = &mut sums[start + length];
                if best > known[0] {
                    lasts[start + length] = (start, score, is_known);
                    *known = [best, second.max(known[0])];
                } else {
                    known[1] = known[1].max(best);
                }
            });
            characters += 1.0;
        }
        let [best, second] = sums[word.len()];
        // Half of what the proof allows, to cover the rounding here.
        let bound = (best - second) / (2.0 * characters * f64::from(f32::EPSILON));
        let reach = characters * f64::from(self.largest) + 1.0;
        let mut split = Split::up_to((bound.min(MAX_SUM.into()) - reach) as f32);
        let (mut end, mut count) = (word.len(), 0);
        while end > 0 {
            let (start, score, true) = lasts[end] else { return None };
            *split.scores.get_mut(count)? = score;
            split.ends |= 1 << end;
            (end, count) = (start, count + 1);
        }
        split.scores[..count].reverse();
        Some(split)
    }
}
