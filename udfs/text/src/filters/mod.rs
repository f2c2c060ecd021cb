//! Operators that drop rows by a statistic of their text.

dj_sql_core::operators! {
    pub mod alphanumeric => filter Alphanumeric;
    pub mod average_line_length => filter AverageLineLength;
    pub mod character_repetition => filter CharacterRepetition;
    pub mod flagged_words => filter FlaggedWords;
    pub mod language_id_score => analyzer LanguageIdScore;
    pub mod maximum_line_length => filter MaximumLineLength;
    pub mod perplexity => filter Perplexity;
    pub mod special_characters => filter SpecialCharacters;
    pub mod stopwords => filter Stopwords;
    pub mod text_length => filter TextLength;
    pub mod token_num => filter TokenNum;
    pub mod word_repetition => filter WordRepetition;
    pub mod words_num => filter WordsNum;
}

/// `part / whole`, or zero when there is no whole.
fn ratio(part: usize, whole: usize) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}
