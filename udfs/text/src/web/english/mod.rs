//! Splits English into the words and sentences that spaCy 3.8 (MIT) finds without a model.
//!
//! Whitespace cuts a text into chunks. Each chunk sheds prefixes and suffixes until it is an
//! exception or has none, and what is left is cut at its infixes unless it is a URL. Last, words
//! that together spell an exception are cut again as that says.

mod affixes;
mod chunks;
mod exceptions;
mod phrases;
mod sentences;
#[cfg(test)]
mod tests;
mod url;

use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use dj_sql_core::{Derived, Document, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use exceptions::Exceptions;
use phrases::Phrases;
pub use sentences::sentences;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Language {
    /// Whose rules split words and sentences. Only English is supported, and others are refused.
    /// Rows in other languages are split as English, so a run of Chinese or Thai is one word.
    language: String,
}

impl Default for Language {
    fn default() -> Self {
        Self { language: "eng".to_owned() }
    }
}

impl Language {
    /// Refuses any language but English.
    pub fn check(&self) -> Result<(), OperatorError> {
        match self.language.as_str() {
            "eng" | "en" | "eng_Latn" | "en_Latn" => Ok(()),
            other => Err(OperatorError::new(format!(
                "argument `language`: only English (`eng`) is supported, not `{other}`. Leave it \
                 out to split words by the English rules, which need spaces between words"
            ))),
        }
    }
}

/// Where a word is in its text. Every character that is not whitespace is in one word.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline(always)]
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Its bytes.
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The words of a document, punctuation included.
pub struct Words(pub Vec<Span>);

impl Words {
    /// The words, which the filters of a chain share.
    pub fn of(document: &Document<'_>) -> Result<Rc<Self>, OperatorError> {
        check_length(document.text()).map(|()| document.derived())
    }
}

impl Derived for Words {
    fn derive(document: &Document<'_>) -> Self {
        Self(words(document.text()).unwrap_or_default())
    }
}

fn check_length(text: &str) -> Result<(), OperatorError> {
    match u32::try_from(text.len()) {
        Ok(_) => Ok(()),
        Err(_) => Err(OperatorError::new("a text of 4 GiB or more cannot be split into words")),
    }
}

static RULES: LazyLock<(Exceptions, Phrases)> = LazyLock::new(|| {
    let exceptions = Exceptions::english();
    let phrases = Phrases::of(&exceptions);
    (exceptions, phrases)
});

/// The words of `text`, punctuation included.
pub fn words(text: &str) -> Result<Vec<Span>, OperatorError> {
    check_length(text)?;
    let (exceptions, phrases) = &*RULES;
    let mut splitter = chunks::Splitter::new(text, exceptions);
    splitter.split_all();
    Ok(phrases.apply(text, splitter.words, exceptions))
}
