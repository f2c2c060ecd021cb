use super::*;

/// Each case is a pattern, a template, a text, and what Python gives.
fn check(cases: &[[&str; 4]]) {
    for [pattern, repl, text, expected] in cases {
        let substitution = Substitution::new(pattern, repl).unwrap();
        assert_eq!(substitution.apply(text).unwrap(), *expected, "{pattern}");
    }
}

#[test]
fn reads_pythons_syntax() {
    check(&[
        ["r'a.b'", "-", "a\nb", "-"],
        ["(?-s:a.b)", "-", "a\nb", "a\nb"],
        ["[[a&&~~]+", "-", "x[a&~]", "x-]"],
        [r"[]\w-]+", "-", "é]-!", "-!"],
        [r"[[:upper:]\d]", "-", "aÉ٣", "a--"],
        ["a{,2}b{x}", "-", "aaab{x}", "a-"],
        [r"\<\101\x42\u00e9\>", "-", "<ABé>", "-"],
        ["(?x) a \\  [ ] # note\n b", "-", "a  b", "-"],
        ["a(?i)b|c", "-", "Ab aB C", "Ab - -"],
        ["(?i)[a-z]", "-", "İKı", "--ı"],
        [r"(?a)\b\w+", "-", "aéb", "-é-"],
        [r"[\ud800-\udfff]|\p{Han}", "-", "a中", "a-"],
    ]);
}

#[test]
fn a_dollar_also_matches_before_the_last_line_feed() {
    check(&[
        ["$", "|", "a\nb\n", "a\nb|\n|"],
        ["$", "|", "a\nb", "a\nb|"],
        ["(?m)$", "|", "a\nb", "a|\nb|"],
        [r"\Z", "|", "a\n", "a\n|"],
    ]);
}

#[test]
fn an_empty_match_can_touch_another_match() {
    check(&[
        ["a*", "-", "baé", "-b--é-"],
        ["|a", "-", "ab", "---b-"],
        ["a*?", "-", "aa", "-----"],
        [r"\b|$", "-", "a b", "-a- -b-"],
    ]);
}

#[test]
fn looks_around_and_refers_back() {
    check(&[
        [r"\b(\w+) \1\b", r"\1", "is is it", "is it"],
        [r"(?P<q>['*]).*?(?P=q)", "-", "'a*' *", "- *"],
        ["(?<=^.{2}).+", "", "abcd", "ab"],
        [r"(<)?a(?(1)>|!)", "-", "<a> a> a!", "- a> -"],
        [r"(?:\A|c){2}", "-", "cca", "--ca"],
        [r"(a|)*b", r"[\1]", "aab", "[]"],
        [r"(?|(a)|(b))\Kc", r"\1", "ac bc", "aa bb"],
        ["a++a|b(?!c)", "-", "aa bc bd", "aa bc -d"],
        [r"\((?:[^()]|(?R))*\)", "-", "a(b(c))d)", "a-d)"],
    ]);
}

#[test]
fn the_dialects_have_their_own_classes_and_syntax() {
    let sub = |pattern, dialect, text| {
        let substitution = Pattern::new("p", pattern, dialect)?.replacing("r", "-")?;
        substitution.apply(text).map(Cow::into_owned)
    };
    for [pattern, text, re, regex] in [
        [r"\w+", "e\u{301}²", "-\u{301}-", "-²"],
        [r"\b", "a²", "-a²-", "-a-²"],
        [r"\s|\d", "\x1c\u{11de0}", "-\u{11de0}", "\x1c-"],
        ["[[:alpha:]]", "b:]", "b-", "-:]"],
        ["(?:a+){2}+", "aa", "aa", "-"],
        ["(?i)i", "İı", "--", "-ı"],
        ["a.|b{e", "a\nb{e", "a\n-", "a\n-"],
    ] {
        assert_eq!(sub(pattern, Dialect::Re, text).unwrap(), re, "{pattern}");
        assert_eq!(sub(pattern, Dialect::Regex, text).unwrap(), regex, "{pattern}");
    }
    for pattern in [r"\p{L}", "a(?i)b", "(?<n>a)", r"[\w-a]", "(a)(?1)"] {
        assert!(sub(pattern, Dialect::Re, "").is_err(), "{pattern}");
        assert!(sub(pattern, Dialect::Regex, "").is_ok(), "{pattern}");
    }
}

#[test]
fn splits_and_finds_as_python_does() {
    let pattern = Pattern::new("p", r"(,)|(;)|\b", Dialect::Re).unwrap();
    let pieces = pattern.split("é,").unwrap();
    let pieces: Vec<_> = pieces.iter().map(|piece| piece.unwrap_or("?")).collect();
    assert_eq!(pieces, ["", "?", "?", "é", ",", "?", ""]);
    assert!(pattern.find_iter("é,").eq([Ok(0..0), Ok(2..3)]));
}

#[test]
fn reads_pythons_templates() {
    check(&[
        ["(x)?(?P<n>a)", r"[\1|\g<n>|\g<2>0|\g<0>]", "a", "[|a|a0|a]"],
        ["a", r"$1\n\\\.\101\x42", "a", "$1\n\\\\.AB"],
    ]);
}

#[test]
fn errors_name_the_argument() {
    let message = |pattern, repl| Substitution::new(pattern, repl).err().unwrap().to_string();
    for pattern in ["(a", "a)", "[a", "*a", "a**", r"\q", "[b-a]", r"\2", r"\p{Nope}", "(?V1)a"] {
        assert!(message(pattern, "").starts_with("argument `pattern`: "), "{pattern}");
    }
    for repl in [r"\2", r"\g<nope>", r"\q", "\\", r"\g1"] {
        assert!(message("(a)", repl).starts_with("argument `repl`: "), "{repl}");
    }
}
