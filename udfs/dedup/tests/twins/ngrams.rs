use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::LazyLock;

use dj_sql_dedup::NgramIndex;
use proptest::prelude::*;
use regex::Regex;

use crate::seeded;

fn ngrams(text: &str, ngram: usize) -> Vec<(Vec<String>, Range<usize>)> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let (word, alone) = (r"[\pL\pN\pM]", r"[\p{Han}\p{Katakana}\p{Thai}ー]");
        Regex::new(&format!("[{word}&&{alone}]|[{word}--{alone}]+")).unwrap()
    });
    let words: Vec<_> = WORD.find_iter(text).collect();
    let lower = |word: &regex::Match| word.as_str().to_lowercase().replace('ς', "σ");
    let runs = words.windows(ngram);
    runs.map(|run| (run.iter().map(lower).collect(), run[0].start()..run[ngram - 1].end()))
        .collect()
}

fn text() -> impl Strategy<Value = String> {
    let pieces = "a |A |b |B,|a|B| |\n|. |7|z|Z|@|[|`|{|/|:|\0|é|É|e\u{301}|—|Σ|ς|İ|\u{212a}|k|中|文|カー|กี|๏|😀|\
                  abcdefg|ABCDEFGH|internationalisation|INTERNATIONALISATION";
    let pieces: Vec<&str> = pieces.split('|').collect();
    let piece =
        prop_oneof![prop::sample::select(pieces[..4].to_vec()), prop::sample::select(pieces)];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(1024))]

    #[test]
    fn the_first_shared_ngram_is_found(
        items in prop::collection::vec(text(), 0..5),
        text in text(),
        ngram in 1..5usize,
    ) {
        let mut index = NgramIndex::new(NonZeroUsize::new(ngram).unwrap());
        let known: Vec<_> = items.iter().map(|item| ngrams(item, ngram)).collect();
        for (item, text) in items.iter().enumerate().rev() {
            prop_assert_eq!(index.add(item as u32, text), !known[item].is_empty());
        }
        let expected = ngrams(&text, ngram).into_iter().find_map(|(words, bytes)| {
            let item = known.iter().position(|known| known.iter().any(|(other, _)| *other == words))?;
            Some((item as u32, bytes))
        });
        prop_assert_eq!(index.find(&text), expected);
    }

    #[test]
    fn a_word_has_one_hash_wherever_it_stands(text in text()) {
        for (words, bytes) in ngrams(&text, 1) {
            let mut index = NgramIndex::new(NonZeroUsize::MIN);
            index.add(0, &words[0]);
            let (_, found) = index.find(&text).unwrap();
            prop_assert!(found.start <= bytes.start && ngrams(&text[found], 1)[0].0 == words);
        }
    }
}

#[test]
fn case_punctuation_and_spacing_do_not_matter() {
    let mut index = NgramIndex::new(NonZeroUsize::new(3).unwrap());
    assert!(index.add(4, "What is the capital of Perú?") && index.add(5, "秘鲁的首都"));
    assert!(!index.add(6, "Lima, Perú") && index.bytes() > 0);
    assert_eq!(index.find("Q: CAPITAL -- of\nPERÚ"), Some((4, 3..22)));
    assert_eq!(index.find("法国的首都是"), Some((5, 6..15)));
    assert_eq!(index.find("the capitals of Perú"), None);
    for at in (0..600).step_by(2) {
        assert_eq!(index.find(&("a ".repeat(at / 2) + "what is the")), Some((4, at..at + 11)));
    }
    assert!(!NgramIndex::new(NonZeroUsize::MAX).add(0, "a b c"));
}
