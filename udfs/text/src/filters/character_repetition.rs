use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use dj_sql_core::{Document, Filter, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ratio;
use crate::ngrams::Repeats;
use crate::scan;

/// Keeps texts in which the most repeated character n-grams have a share in range.
///
/// Of `d` different n-grams, those are the `sqrt(d)` most frequent that occur more than once.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct CharacterRepetition {
    /// The number of characters in an n-gram.
    rep_len: NonZeroUsize,
    /// The smallest share that is kept.
    min_ratio: f64,
    /// The largest share that is kept.
    max_ratio: f64,
}

impl Default for CharacterRepetition {
    fn default() -> Self {
        Self { rep_len: const { NonZeroUsize::new(10).unwrap() }, min_ratio: 0.0, max_ratio: 0.5 }
    }
}

impl Filter for CharacterRepetition {
    const NAME: &str = "character_repetition_filter";
    const STAT: &str = "char_rep_ratio";
    const BOUNDS: &[&str] = &["min_ratio", "max_ratio"];
    type Stat = f64;

    fn measure(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        let text = document.text();
        let repeats = if text.is_ascii() {
            repeats(text.as_bytes(), self.rep_len)?
        } else {
            repeats(&code_points(text), self.rep_len)?
        };
        Ok(ratio(repeats.repeated(repeats.distinct().isqrt()), repeats.total))
    }

    fn range(&self) -> RangeInclusive<f64> {
        self.min_ratio..=self.max_ratio
    }
}

fn repeats<T: Copy + Eq + Into<u32>>(
    characters: &[T],
    n: NonZeroUsize,
) -> Result<Repeats, OperatorError> {
    let ngram = |at: usize| &characters[at..at + n.get()];
    if (8..=16).contains(&n.get()) {
        // Two overlapping halves of fixed size cover the usual lengths, with no call to `memcmp`.
        let tails = characters.get(n.get() - 8..).unwrap_or_default();
        let heads = &characters[..tails.len()];
        let equal = |of: &[T], a: usize, b: usize| {
            of[a..a + 8].first_chunk::<8>() == of[b..b + 8].first_chunk()
        };
        return Repeats::count(
            characters,
            n,
            #[inline(always)]
            move |a, b| equal(heads, a, b) & equal(tails, a, b),
        );
    }
    Repeats::count(characters, n, |a, b| ngram(a) == ngram(b))
}

/// Decodes `text`, widening its stretches of ASCII in bulk.
fn code_points(text: &str) -> Vec<u32> {
    scan::widely!(|| {
        let mut codes = Vec::with_capacity(text.chars().count());
        let mut done = 0;
        for (at, character) in scan::chars(text, scan::LEADS) {
            if done < at {
                codes.extend(text.as_bytes()[done..at].iter().map(|&byte| u32::from(byte)));
            }
            codes.push(character.into());
            done = at + character.len_utf8();
        }
        codes.extend(text.as_bytes()[done..].iter().map(|&byte| u32::from(byte)));
        codes
    })
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::ngrams::plain_counts;
    use crate::testing::{for_texts, measure, refusal};

    #[test]
    fn sums_the_most_frequent() {
        assert_eq!(measure::<CharacterRepetition>(json!({"rep_len": 1}), "aaabbcde"), 5.0 / 8.0);
        assert_eq!(measure::<CharacterRepetition>(json!({}), "too short"), 0.0);
    }

    #[test]
    fn agrees_with_a_plain_count() {
        const ASCII: &[&str] = &["a", "b", " ", "abcdefgh", "aaaaaaaaaaaa"];
        for pieces in [ASCII, &["a", "é", "中文", "😀", "abcdefgh", "中文中文中文"]] {
            for_texts(pieces, 30, |text| {
                for n in [2, 10, 17] {
                    let counts = plain_counts(&text.chars().collect::<Vec<_>>(), n);
                    let top = counts.iter().take(counts.len().isqrt()).filter(|&&count| count > 1);
                    let plain =
                        ratio(top.sum::<u32>() as usize, counts.iter().sum::<u32>() as usize);
                    let filter = CharacterRepetition {
                        rep_len: n.try_into().unwrap(),
                        ..Default::default()
                    };
                    assert_eq!(filter.measure(&Document::new(text)), Ok(plain));
                }
            });
        }
    }

    #[test]
    fn refuses_empty_ngrams() {
        let message = refusal(Definition::filter::<CharacterRepetition>(), json!({"rep_len": 0}));
        assert!(
            message.starts_with("argument `rep_len`: expected a positive integer"),
            "{message}"
        );
    }
}
