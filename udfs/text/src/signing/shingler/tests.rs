use std::num::NonZeroUsize;

use serde_json::{Value, json};

use super::*;
use crate::testing::{AWKWARD, for_texts, pieces_language};

fn shingler(arguments: Value) -> Result<Shingler, OperatorError> {
    let window = NonZeroUsize::new(arguments["window_size"].as_u64().unwrap_or(5) as usize);
    let model = arguments["tokenizer_model"].as_str().map(str::to_owned);
    serde_json::from_value::<Shingling>(arguments).unwrap().shingler(
        "test",
        window.unwrap(),
        model.as_deref(),
    )
}

fn shingles(shingler: &Shingler, text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let rejected = shingler.pieces(&vec![text].into(), |_, bytes, spans| {
        let piece = str::from_utf8(bytes).unwrap();
        found.extend(spans.iter().map(|&[start, end]| piece[start as usize..end as usize].into()));
    });
    assert_eq!(rejected, []);
    found
}

fn plain(text: &str, tokenization: &str, window: usize, short_texts: &str) -> Vec<String> {
    let (tokens, gap): (Vec<&str>, _) = match tokenization {
        "space" => (text.split(' ').filter(|word| !word.is_empty()).collect(), " "),
        "punctuation" => (text.split(|c| PUNCTUATION.contains(c)).collect(), " "),
        _ => (text.split_inclusive(|_| true).collect(), ""),
    };
    if tokens.len() < window && short_texts == "distinct" {
        return vec![tokens.join(gap)];
    }
    tokens.windows(window).map(|tokens| tokens.join(gap)).collect()
}

#[test]
fn cuts_as_a_plain_split_does() {
    for tokenization in ["space", "punctuation", "character"] {
        for (window, short_texts, pattern) in [
            (1, "merge", ""),
            (5, "distinct", ""),
            (3, "merge", r"\p{P}"),
            (2, "distinct", r"\p{P}+"),
        ] {
            let shingler = shingler(json!({
                "tokenization": tokenization, "window_size": window,
                "short_texts": short_texts, "ignore_pattern": pattern,
            }));
            let check = |text: &str| {
                let mut kept = text.to_lowercase();
                kept.retain(|c| pattern.is_empty() || !PUNCTUATION.contains(c));
                let found = shingles(shingler.as_ref().unwrap(), text);
                assert_eq!(found, plain(&kept, tokenization, window, short_texts));
            };
            for_texts(AWKWARD, 40, check);
            check(&(0..5000).map(|number| format!("É{number}。 ")).collect::<String>());
        }
    }
}

#[test]
fn the_pattern_is_taken_as_it_is_written_and_its_dot_spares_line_feeds() {
    let cut =
        |pattern, text| shingles(&shingler(json!({"ignore_pattern": pattern})).unwrap(), text);
    assert_eq!(cut("#.*", "a#b\nc"), ["a\nc"]);
    assert_eq!(cut("r'a'", "a r'a' b"), ["a b"]);
}

#[test]
fn pieces_are_joined_as_they_are_and_their_model_is_known_by_its_content() {
    let with = |model: &str| {
        shingler(
            json!({"tokenization": "sentencepiece", "tokenizer_model": model, "window_size": 2}),
        )
        .unwrap()
    };
    let [word, other] = ["word", "char"].map(|kind| pieces_language(kind) + ".sp.model");
    assert_eq!(shingles(&with(&word), "THE tide turns"), ["▁the▁tide", "▁tide▁turns"]);
    assert_eq!(shingles(&with(&word), "tide"), ["▁tide"]);
    assert_eq!(shingles(&with(&word), " "), [""]);

    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy(&word, &copy).unwrap();
    assert_eq!(with(copy.path().to_str().unwrap()).parameters(), with(&word).parameters());
    assert_ne!(with(&other).parameters(), with(&word).parameters());
}

#[test]
fn refusals_name_the_argument() {
    for (name, value) in [
        ("tokenization", json!("sentencepiece")),
        ("window_size", json!(usize::MAX)),
        ("ignore_pattern", json!("*a")),
    ] {
        let message = shingler(json!({name: value})).err().unwrap().to_string();
        assert!(message.starts_with(&format!("argument `{name}`: ")), "{message}");
    }
}

#[test]
fn null_and_rejected_texts_have_null_signatures() {
    let rejected = vec![(1, OperatorError::new("the pattern failed"))];
    let nulls = nulls(&vec![Some("a"), Some("b"), None].into(), &rejected).unwrap();
    assert_eq!(nulls.iter().collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn suggests_characters_once_for_much_unspaced_text() {
    let notice = |arguments, short: usize| {
        let shingler = shingler(arguments).unwrap();
        shingles(&shingler, &"今天的天气很好。".repeat(5));
        (0..short).for_each(|_| drop(shingles(&shingler, "too short")));
        let notice = shingler.take_notice();
        assert_eq!(shingler.take_notice(), None);
        notice
    };
    assert!(notice(json!({}), 3).unwrap().starts_with("1 of 4 texts"));
    assert!(
        notice(json!({"short_texts": "merge"}), 0).unwrap().contains("tokenization: character")
    );
    assert_eq!(notice(json!({}), 30), None);
    assert_eq!(notice(json!({"tokenization": "character"}), 0), None);
}
