//! Splits a text into sentences, as spaCy's sentencizer does.

use dj_sql_core::OperatorError;

use crate::tables::spacy::{PUNCTUATION, SENTENCE_END};

/// The sentences of `text`, each with the whitespace before it. There is at least one.
///
/// After a full stop or the like, the next starts at the first word that is not punctuation. Any
/// whitespace but a single space counts as such a word.
pub fn sentences(text: &str) -> Result<Vec<&str>, OperatorError> {
    let (mut sentences, mut start, mut end, mut has_ended) = (Vec::new(), 0, 0, false);
    let words = super::words(text)?.into_iter().map(|word| word.range());
    for word in words.chain(std::iter::once(text.len()..text.len())) {
        let (gap, spelling) = (&text[end..word.start], &text[word.clone()]);
        let is_end = spelling.parse().is_ok_and(|only| SENTENCE_END.contains(only));
        let is_punctuation = || is_end || spelling.chars().all(|it| PUNCTUATION.contains(it));
        if has_ended && !(matches!(gap, "" | " ") && is_punctuation()) {
            sentences.push(&text[start..end]);
            (start, has_ended) = (end, false);
        }
        has_ended |= is_end;
        end = word.end;
    }
    sentences.push(&text[start..]);
    Ok(sentences)
}
