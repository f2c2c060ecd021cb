//! Operators that drop rows by a statistic of their text.

pub mod alphanumeric;
pub mod average_line_length;
pub mod character_repetition;
pub mod flagged_words;
pub mod language_id_score;
pub mod maximum_line_length;
pub mod perplexity;
pub mod special_characters;
pub mod stopwords;
pub mod text_length;
pub mod token_num;
pub mod word_repetition;
pub mod words_num;

/// `part / whole`, or zero when there is no whole.
fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}
