//! Finds the skills that a message names, by the path of a `SKILL.md` or by a heading.

use std::sync::LazyLock;

use regex::Regex;

/// Data-Juicer's patterns. Python's `\s` has four more characters than Rust's, and where it ignores
/// case, `i` is also the dotted and the dotless letter.
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let (space, name, file) = (r"[\s\x1c-\x1f]", "([a-zİı][a-zİı0-9_]*)", r"SK[iİı]LL\.md");
    [
        format!(r"(?i)[/\\]{name}[/\\]{file}"),
        format!(r"##{space}+([a-zA-Z][a-zA-Z0-9_]*(?:\.[a-zA-Z0-9_]+)?){space}*(?:\n|$)"),
        format!(r#"(?i)Check{space}+["'].*?{name}/{file}"#),
    ]
    .map(|pattern| Regex::new(&pattern).expect("the pattern is valid"))
});

/// The names, with repeats.
pub fn named_in(text: &str) -> impl Iterator<Item = &str> {
    let found = PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(text));
    found.filter_map(|groups| Some(groups.get(1)?.as_str()))
}
