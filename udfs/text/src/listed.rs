//! The share of a text's words that are in a list, such as that of stop words.

use std::num::NonZeroUsize;
use std::ops::Range;

use dj_sql_assets::WordList;
use dj_sql_core::{Asset, Document, OperatorError};
use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::splitting::Splitting;
use crate::words::{self, LowerWords};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Listed {
    /// The language of the list, and of the tokenizer. `all` joins the lists of all languages.
    lang: String,
    /// Take the pieces of the SentencePiece model `<lang>.sp.model` for words.
    tokenization: bool,
    /// Also count groups of neighbouring words as words, as Chinese and Vietnamese need.
    use_words_aug: bool,
    /// The numbers of words in those groups.
    words_aug_group_sizes: Vec<NonZeroUsize>,
    /// What goes between the words of a group.
    words_aug_join_char: String,
    #[serde(skip)]
    splitting: Splitting,
    #[serde(skip)]
    list: Option<WordList<WordSet>>,
}

impl Default for Listed {
    fn default() -> Self {
        Self {
            lang: "en".to_owned(),
            tokenization: false,
            use_words_aug: false,
            words_aug_group_sizes: vec![const { NonZeroUsize::new(2).unwrap() }],
            words_aug_join_char: String::new(),
            splitting: Splitting::default(),
            list: None,
        }
    }
}

impl Listed {
    /// `kind` and `folder` are those of [`WordList::new`].
    pub fn prepare(&mut self, kind: &'static str, folder: Option<&str>) {
        self.splitting = Splitting::new(&self.lang, self.tokenization);
        self.list = Some(WordList::new(kind, folder, &self.lang));
    }

    pub fn assets(&self) -> Vec<&dyn Asset> {
        self.list.iter().map(|list| list as _).chain(self.splitting.assets()).collect()
    }

    /// Zero for a text without words.
    pub fn share(&self, document: &Document<'_>) -> Result<f64, OperatorError> {
        let Some(list) = &self.list else { return Ok(0.0) };
        let (list, words) = (list.get()?, self.splitting.lower_words(document)?);
        let mut total = words.spans().len();
        let mut listed = words.spans().filter(|it| list.has(words.text.as_bytes(), it)).count();
        for size in self.words_aug_group_sizes.iter().filter(|_| self.use_words_aug) {
            total += words.spans().len().saturating_sub(size.get() - 1);
            listed += self.listed_groups(list, &words, size.get());
        }
        Ok(if total == 0 { 0.0 } else { listed as f64 / total as f64 })
    }

    fn listed_groups(&self, list: &WordSet, words: &LowerWords, size: usize) -> usize {
        // With all words joined, each group is a stretch of one text.
        let (mut joined, gap) = (String::new(), self.words_aug_join_char.len());
        if size > 1 && gap > list.longest {
            return 0;
        }
        let mut starts = Vec::from_iter(words.spans().map(|span| {
            let start = joined.len();
            joined.extend([&words.text[span], &self.words_aug_join_char]);
            start
        }));
        starts.push(joined.len());
        let groups = starts.iter().zip(starts.iter().skip(size));
        groups.filter(|&(&start, next)| list.has(joined.as_bytes(), &(start..next - gap))).count()
    }
}

struct WordSet {
    /// Words of under 16 bytes, as integers, which are hashed and compared without a branch.
    short: HashSet<u128>,
    long: HashSet<Vec<u8>>,
    longest: usize,
}

/// For a word of under 16 bytes, they and its length.
#[inline(always)]
fn short_key(text: &[u8], span: &Range<usize>) -> Option<u128> {
    words::packed(text, span).filter(|_| span.len() < 16).map(|it| it | (span.len() as u128) << 120)
}

impl From<Vec<String>> for WordSet {
    fn from(words: Vec<String>) -> Self {
        let longest = words.iter().map(String::len).max().unwrap_or(0);
        let mut set = Self { short: HashSet::default(), long: HashSet::default(), longest };
        for word in words {
            match short_key(word.as_bytes(), &(0..word.len())) {
                Some(key) => set.short.insert(key),
                None => set.long.insert(word.into()),
            };
        }
        set
    }
}

impl WordSet {
    #[inline(always)]
    fn has(&self, text: &[u8], span: &Range<usize>) -> bool {
        match short_key(text, span) {
            Some(key) => self.short.contains(&key),
            None => span.len() <= self.longest && self.long.contains(&text[span.clone()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{for_texts, word_lists};

    #[test]
    fn agrees_with_a_plain_count() {
        const PIECES: &[&str] = &["a", "A ", "b ", "é\n", "\0", "fifteen_letters", "s", " ", "1 "];
        let list = ["a", "b\0", "é", "ab", "a-b-a", "B", "fifteen_letters", "fifteen_letterss", ""];
        let folder = word_lists("stopwords", json!({"en": list}));
        for join in ["", "-"] {
            let sizes = [1, 2, 3];
            let arguments = json!({
                "use_words_aug": true, "words_aug_group_sizes": sizes, "words_aug_join_char": join
            });
            let mut listed: Listed = serde_json::from_value(arguments).unwrap();
            listed.prepare("stopwords", folder.path().to_str());
            for_texts(PIECES, 20, |text| {
                let lower = text.to_lowercase();
                let words = words::plain_words(&lower);
                let groups = [1].iter().chain(&sizes).flat_map(|size| words.windows(*size));
                let found = groups.clone().filter(|it| list.contains(&&*it.join(join))).count();
                let plain = found as f64 / groups.count().max(1) as f64;
                assert_eq!(listed.share(&Document::new(text)), Ok(plain));
            });
        }
    }
}
