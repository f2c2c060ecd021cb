use dj_sql_report::{Change, changes};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::steps::chance;

fn marked(before: &str, after: &str) -> String {
    let mark = |change| match change {
        Change::Same(text) => text,
        Change::Removed(text) => format!("[-{text}]"),
        Change::Added(text) => format!("[+{text}]"),
        Change::Skipped(count) => format!("({count})"),
    };
    changes(before, after).into_iter().map(mark).collect()
}

fn prose(words: usize, salt: usize) -> String {
    (0..words).map(|word| format!("w{} ", (5000.0 * chance(word, salt)) as u32)).collect()
}

#[test]
fn words_change_whole_and_chinese_by_the_character() {
    assert_eq!(marked("the colour red", "the color red"), "the [-colour][+color] red");
    assert_eq!(marked("see http://a.b/c now", "see  now"), "see [-http://a.b/c] now");
    assert_eq!(
        marked("這是一個測試句子", "这是一个测试句子"),
        "[-這][+这]是一[-個測試][+个测试]句子"
    );
    assert_eq!(
        marked("a one two three z", "a four five six z"),
        "a [-one two three][+four five six] z"
    );
    assert_eq!(marked("a\tb\u{a0}c", "a b c"), "a[-\t][+ ]b[-\u{a0}][+ ]c");
    assert_eq!(marked("", "new"), "[+new]");
    assert_eq!(changes("same", "same"), []);
}

#[test]
fn context_is_short() {
    let side = "字".repeat(100);
    let near = "字".repeat(40);
    assert_eq!(
        marked(&format!("{side}a{side}"), &format!("{side}b{side}")),
        format!("(60){near}[-a][+b]{near}(60)")
    );
}

#[test]
fn long_removals_and_additions_far_apart_are_each_found() {
    let [a, b, c, gone, new] = [1, 2, 3, 4, 5].map(|salt| prose(3000, salt));
    let found = changes(&format!("{a}{gone}{b}{c}end"), &format!("{a}{b}{new}{c}END"));
    let kinds: String = found
        .iter()
        .map(|change| match change {
            Change::Same(_) => '=',
            Change::Removed(_) => '-',
            Change::Added(_) => '+',
            Change::Skipped(_) => '.',
        })
        .collect();
    assert_eq!(kinds, ".=-.-=.=+.+=.=-+");
}

#[test]
fn huge_texts_give_little() {
    let text = prose(500_000, 1);
    for after in [prose(500_000, 2), text.replace(' ', "\n"), text.to_uppercase(), String::new()] {
        let shown = marked(&text, &after);
        assert!(shown.contains("[-") && shown.len() < 4000, "{}", shown.len());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn short_texts_can_be_put_together_again(before in "[ab éè中丮\n]{0,30}", after in "[ab éè中丮\n]{0,30}") {
        prop_assume!(before != after);
        let (mut old, mut new) = (String::new(), String::new());
        for change in changes(&before, &after) {
            match change {
                Change::Same(text) => (old, new) = (old + &text, new + &text),
                Change::Removed(text) => old += &text,
                Change::Added(text) => new += &text,
                Change::Skipped(_) => prop_assert!(false, "nothing is long enough to skip"),
            }
        }
        prop_assert_eq!((old, new), (before, after));
    }
}
