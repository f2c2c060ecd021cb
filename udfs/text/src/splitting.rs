//! Splits a text into words, or into the pieces of a SentencePiece model, which then count as words.

use std::rc::Rc;

use dj_sql_assets::{Pieces, SentencePiece};
use dj_sql_core::{Asset, Document, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::words::{self, LowerWords};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Splitting {
    /// The language of the tokenizer. Only `tokenization` reads it.
    lang: String,
    /// Take the pieces of the SentencePiece model `<lang>.sp.model` for words.
    tokenization: bool,
    #[serde(skip)]
    model: Option<SentencePiece>,
}

impl Default for Splitting {
    fn default() -> Self {
        Self { lang: "en".to_owned(), tokenization: false, model: None }
    }
}

impl Splitting {
    /// One that needs no [`prepare`](Self::prepare).
    pub fn new(lang: &str, tokenization: bool) -> Self {
        let model = tokenization.then(|| SentencePiece::for_language(lang));
        Self { lang: lang.to_owned(), tokenization, model }
    }

    pub fn prepare(&mut self) -> Result<(), OperatorError> {
        *self = Self::new(&self.lang, self.tokenization);
        Ok(())
    }

    pub fn assets(&self) -> Vec<&dyn Asset> {
        self.model.iter().map(|model| model as _).collect()
    }

    /// `None` without a model.
    pub fn pieces(&self, document: &Document<'_>) -> Result<Option<Rc<Pieces>>, OperatorError> {
        self.model.as_ref().map(|model| model.pieces(document)).transpose()
    }

    /// The number of words that have more than special characters.
    pub fn count(&self, document: &Document<'_>) -> Result<usize, OperatorError> {
        Ok(match self.pieces(document)? {
            Some(pieces) => pieces.iter().filter(|piece| words::is_solid(piece)).count(),
            None => words::count(document.text()),
        })
    }

    /// The words in lower case, found once for all operators that split in this way.
    pub fn lower_words(&self, document: &Document<'_>) -> Result<Rc<LowerWords>, OperatorError> {
        let Some(model) = &self.model else { return LowerWords::of(document) };
        model.derived(document, || Ok(LowerWords::of_pieces(&*model.pieces(document)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{for_texts, pieces_language};

    #[test]
    fn each_piece_is_lowered_and_stripped_on_its_own() {
        const PIECES: &[&str] = &[
            "The", " tide", " ", "1", ".", "É", "Σ", "eΣ", "İ", "\u{212a}", "Г", "😀", "海", "\n",
        ];
        let splitting = Splitting::new(&pieces_language("unigram-raw"), true);
        for_texts(PIECES, 12, |text| {
            let document = Document::new(text);
            let pieces = splitting.pieces(&document).unwrap().unwrap();
            let refined = |case: fn(&str) -> String| {
                let stripped = pieces.iter().map(|piece| words::strip(&case(piece)).to_owned());
                Vec::from_iter(stripped.filter(|word| !word.is_empty()))
            };
            assert_eq!(splitting.count(&document), Ok(refined(str::to_owned).len()));
            let words = splitting.lower_words(&document).unwrap();
            let found = Vec::from_iter(words.spans().map(|span| &words.text[span]));
            assert_eq!(found, refined(str::to_lowercase));
        });
    }
}
