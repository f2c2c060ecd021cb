use dj_sql_core::{Definition, Kernel};
use serde_json::json;

use super::integrated_lists::stand_in;
use super::*;
use crate::testing::kernel;
use crate::web::reason::failed;

const CASES: &[(&str, Option<&str>)] = &[
    ("https://www.spam.co.uk/a", Some("domain")),
    ("https://ads.example.com/a", Some("subdomain")),
    ("https://a.ads.example.com/a", None),
    ("https://example.com/page", Some("url")),
    ("https://example.com/page/", None),
    ("https://example.com/my-casino", Some("hard_blacklisted")),
    ("https://example.com/casinos", None),
    ("https://example.com/free_prize", Some("soft_blacklisted")),
    ("https://example.com/free/free", None),
    ("https://example.com/Jack-Pots", Some("blacklisted_subword")),
];
const FILES: &[(&str, &str)] = &[
    ("domains", "spam.co.uk\nads.example.com\n"),
    ("urls", "https://example.com/page\n"),
    ("banned_words.txt", "# games\nCa-sino\n"),
    ("soft_banned_words.txt", "free\nprize\n"),
    ("banned_subwords.txt", "jack pot\n"),
];

fn check_cases(arguments: Value) {
    for (url, reason) in CASES {
        assert_eq!(failed::<UrlFilter>(arguments.clone(), url).as_deref(), *reason, "{url}");
    }
}

/// The names of its assets, and the error for `url`.
fn failure(arguments: Value, url: &str) -> (Vec<String>, String) {
    let Ok(Kernel::Analyze(filter)) = kernel(Definition::analyzer::<UrlFilter>(), arguments) else {
        unreachable!()
    };
    let names = filter.assets().iter().map(|asset| asset.name()).collect();
    (names, filter.run(&Document::new(url)).unwrap_err().to_string())
}

#[test]
fn takes_lists_as_arguments() {
    check_cases(json!({
        "use_integrated_lists": false,
        "extra_domains": ["spam.co.uk", " ads.example.com", ""],
        "extra_urls": ["https://example.com/page"],
        "banned_words": ["Ca-sino", "#example", "--"],
        "soft_banned_words": ["free", "Free", "prize"],
        "banned_subwords": ["jack pot", "--"],
    }));
}

#[test]
fn takes_lists_as_files() {
    let folder = stand_in(&[], FILES);
    let file = |index: usize| [folder.path().join(FILES[index].0)];
    check_cases(json!({
        "use_integrated_lists": false,
        "domain_files": file(0),
        "url_files": file(1),
        "banned_word_files": file(2),
        "soft_banned_word_files": file(3),
        "banned_subword_files": file(4),
    }));
}

#[test]
fn takes_the_lists_of_datatrove() {
    let folder = stand_in(&FILES[..2], &FILES[2..]);
    check_cases(json!({"integrated_lists_dir": folder.path()}));
    let off = json!({"integrated_lists_dir": folder.path(), "use_integrated_lists": false});
    assert!(CASES.iter().all(|(url, _)| failed::<UrlFilter>(off.clone(), url).is_none()));
}

#[test]
fn a_list_that_is_missing_is_an_error() {
    let (assets, error) = failure(json!({}), "example.com");
    assert!(assets.len() == 1 && error.contains("`integrated_lists_dir`"), "{error}");
    let own = json!({"use_integrated_lists": false, "domain_files": ["/no/such/list"]});
    let (assets, error) = failure(own, "example.com");
    assert!(assets == ["/no/such/list"] && error.contains("/no/such/list"), "{error}");
}

#[test]
fn an_empty_url_is_an_error() {
    assert_eq!(failure(json!({"use_integrated_lists": false}), "").1, "the URL is empty");
}
