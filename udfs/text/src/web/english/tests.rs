use serde_json::json;

use super::*;
use crate::python;
use crate::testing::{AWKWARD, for_texts};

/// Texts, and spaCy's words with a space between them.
const WORDS: &[(&str, &str)] = &[
    (
        "\"Don't,\" she said (quietly); I’d've gone, but cannot.",
        "\" Do n't , \" she said ( quietly ) ; I’d've gone , but can not .",
    ),
    (
        "well-known 3-4 a--b x/y and/or 1,000 a,b end.Start wait...what…",
        "well - known 3 - 4 a -- b x / y and/or 1,000 a , b end . Start wait ... what …",
    ),
    (
        "US$5 +1 +a 10km 5% 20°C. 7pm 3+ John's U.S. NASA. A. e.g., (Dr.)",
        "US$ 5 +1 + a 10 km 5 % 20 ° C . 7 pm 3 + John 's U.S. NASA . A. e.g. , ( Dr. )",
    ),
    (
        "See https://a.example/x-y?q=z, ann-lee@a.example or a-b.Example.",
        "See https://a.example/x-y?q=z , ann-lee@a.example or a - b. Example .",
    ),
    (
        "8.8.8.8/a-b 10.0.0.1/a-b a.example:80/b-c a.example:8/b-c",
        "8.8.8.8/a-b 10.0.0.1 / a - b a.example:80/b-c a.example:8 / b - c",
    ),
    (
        "great:) (o: yes/Mr. x ) :)a a/b. 😀ok😀 中文，好。",
        "great :) (o: yes / Mr. x ) : ) a a / b. 😀 ok 😀 中文，好 。",
    ),
];

#[test]
fn finds_the_words_that_spacy_does() {
    for (text, expected) in WORDS {
        let found: Vec<&str> = words(text).unwrap().iter().map(|it| &text[it.range()]).collect();
        assert_eq!(found.join(" "), *expected);
    }
}

#[test]
fn finds_the_sentences_that_spacy_does() {
    for expected in [
        &[""][..],
        &["Dr. Lee left at 5 p.m. today.", " Did he?!\"", " Yes... he did. "],
        &["One. (", "Two.)", "\n(Three)。", "  "],
    ] {
        assert_eq!(sentences(&expected.concat()).unwrap(), expected);
    }
}

#[test]
fn the_fast_path_finds_what_the_rules_do() {
    const PLAIN: &[&str] =
        &["cannot", "dont", "a", "Word", " ", " ", "\u{3000}", "\u{a0}", ",", "é"];
    for pieces in [AWKWARD, PLAIN] {
        for_texts(pieces, 90, |text| {
            let splitter = || chunks::Splitter::new(text, &RULES.0);
            let (mut fast, mut plain) = (splitter(), splitter());
            fast.split_all();
            for chunk in text.split(python::is_space) {
                let start = chunk.as_ptr().addr() - text.as_ptr().addr();
                plain.split(start..start + chunk.len());
            }
            assert_eq!(fast.words, plain.words);
        });
    }
}

#[test]
fn every_character_but_whitespace_is_in_one_word() {
    const MARKS: &[&str] = &[":", ")", "(", "-", ".", "'", "s", "°", "C", "1", "m", "@", "/", " "];
    for pieces in [AWKWARD, MARKS] {
        for_texts(pieces, 60, |text| {
            let found: Vec<&str> =
                words(text).unwrap().iter().map(|it| &text[it.range()]).collect();
            assert!(!found.contains(&""));
            assert_eq!(found.concat(), text.replace(python::is_space, ""));
        });
    }
}

#[test]
fn refuses_other_languages() {
    let check =
        |name| serde_json::from_value::<Language>(json!({"language": name})).unwrap().check();
    assert_eq!(check("en"), Ok(()));
    assert!(check("cmn").unwrap_err().to_string().starts_with("argument `language`: only English"));
}
