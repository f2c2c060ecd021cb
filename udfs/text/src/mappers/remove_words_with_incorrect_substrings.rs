use std::borrow::Cow;

use aho_corasick::AhoCorasick;
use dj_sql_assets::{Pieces, SPACE_MARK};
use dj_sql_core::{Asset, Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::remove_long_words::retain_words;
use crate::splitting::Splitting;
use crate::words;

const USUAL: [&str; 5] = ["http", "www", ".com", "href", "//"];

/// Removes the words that hold one of some substrings, not counting the special characters at
/// their ends. Blank lines and repeated spaces go too. With `tokenization`, a text that loses a
/// piece loses all its spaces.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveWordsWithIncorrectSubstrings {
    #[serde(flatten)]
    splitting: Splitting,
    /// The substrings. Left out, they are `http`, `www`, `.com`, `href` and `//`.
    substrings: Option<Vec<String>>,
    #[serde(skip)]
    finder: Option<AhoCorasick>,
}

impl Mapper for RemoveWordsWithIncorrectSubstrings {
    const NAME: &str = "remove_words_with_incorrect_substrings_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let finder =
            self.substrings.as_ref().map_or_else(|| AhoCorasick::new(USUAL), AhoCorasick::new);
        let in_argument = |error| OperatorError::new(format!("argument `substrings`: {error}"));
        self.finder = Some(finder.map_err(in_argument)?);
        self.splitting.prepare()
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.splitting.assets()
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        Ok(match self.splitting.pieces(document)? {
            Some(pieces) => self.without_pieces(&pieces).map_or(text.into(), Cow::Owned),
            None if self.finds(text) => retain_words(text, |word| !self.finds(words::strip(word))),
            None => retain_words(text, |_| true),
        })
    }
}

impl RemoveWordsWithIncorrectSubstrings {
    fn finds(&self, text: &str) -> bool {
        self.finder.as_ref().is_some_and(|finder| finder.is_match(text))
    }

    /// The other pieces without their space marks, if any piece goes.
    fn without_pieces(&self, pieces: &Pieces) -> Option<String> {
        let (mut kept, mut is_changed) = (String::with_capacity(pieces.text().len()), false);
        for piece in pieces.iter() {
            let start = kept.len();
            kept.extend(piece.chars().filter(|&character| !SPACE_MARK.starts_with(character)));
            if self.finds(words::strip(&kept[start..])) {
                kept.truncate(start);
                is_changed = true;
            }
        }
        is_changed.then_some(kept)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{map, pieces_language};

    fn remove(arguments: Value, text: &str) -> String {
        map::<RemoveWordsWithIncorrectSubstrings>(arguments, text)
    }

    #[test]
    fn looks_inside_a_word_but_not_at_its_ends() {
        assert_eq!(remove(json!({}), "see  a.com, .com\n\nwww\t//a"), "see .com\n//a");
        assert_eq!(remove(json!({"substrings": []}), " www "), "www");
        assert_eq!(remove(json!({"substrings": [""]}), "a ."), "");
    }

    #[test]
    fn pieces_are_joined_only_if_one_goes() {
        let lang = pieces_language("unigram");
        let arguments = json!({"tokenization": true, "lang": lang, "substrings": ["id"]});
        assert_eq!(remove(arguments.clone(), "The tide at sea"), "Theatsea");
        assert_eq!(remove(arguments, "The  sea"), "The  sea");
    }
}
