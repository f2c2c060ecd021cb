//! Search and replace with the patterns and templates of Python's `regex` module.

mod engine;
mod reader;
mod syntax;
mod template;

use std::borrow::Cow;
use std::ops::Range;

use dj_sql_core::OperatorError;

use crate::splice::Splice;
use engine::Engine;
use syntax::Groups;
use template::Template;

/// Reports the matches in a text, in order.
type FindAll = fn(&str, &mut dyn FnMut(Range<usize>));

/// An operator's own pattern, with faster code that finds the same matches.
pub struct BuiltIn {
    /// The pattern. It is compiled only for a template that needs an inner group.
    pub pattern: &'static str,
    /// How many of its first groups span the whole match.
    pub whole_groups: usize,
    /// The faster code.
    pub find_all: FindAll,
}

/// `regex.sub` with the `DOTALL` flag. The default one changes nothing.
#[derive(Default)]
pub struct Substitution {
    finder: Finder,
    template: Template,
}

enum Finder {
    BuiltIn(FindAll),
    Compiled(Box<Engine>),
}

impl Default for Finder {
    fn default() -> Self {
        Self::BuiltIn(|_, _| {})
    }
}

impl Substitution {
    /// Compiles the arguments `pattern`, which may be written `r'...'`, and `repl`.
    pub fn new(pattern: &str, repl: &str) -> Result<Self, OperatorError> {
        let engine = Engine::new(unwrap_raw(pattern)).map_err(in_argument("pattern"))?;
        let template = Template::parse(repl, engine.groups()).map_err(in_argument("repl"))?;
        Ok(Self { finder: Finder::Compiled(Box::new(engine)), template })
    }

    /// Removes the matches of the argument `name`, which is compiled as it is, without `DOTALL`.
    pub fn removal(name: &str, pattern: &str) -> Result<Self, OperatorError> {
        let engine = Engine::new(&format!("(?-s){pattern}")).map_err(in_argument(name))?;
        Ok(Self { finder: Finder::Compiled(Box::new(engine)), template: Template::default() })
    }

    /// As [`new`](Self::new), with `default` in place of a pattern that was left out.
    pub fn with_default(
        pattern: Option<&str>,
        default: &BuiltIn,
        repl: &str,
    ) -> Result<Self, OperatorError> {
        match (pattern, Template::parse(repl, &Groups::unnamed(default.whole_groups))) {
            (None, Ok(template)) => {
                Ok(Self { finder: Finder::BuiltIn(default.find_all), template })
            }
            _ => Self::new(pattern.unwrap_or(default.pattern), repl),
        }
    }

    /// Replaces every match. Fails if the pattern backtracks too much on this text.
    pub fn apply<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, OperatorError> {
        let mut splice = Splice::new(text);
        match &self.finder {
            Finder::BuiltIn(find_all) => find_all(text, &mut |found| {
                self.template.expand(splice.cut(found.clone()), |_| &text[found.clone()]);
            }),
            Finder::Compiled(engine) => {
                engine.find_all(text, self.template.last_group(), |found, groups| {
                    self.template.expand(splice.cut(found), |group| groups[group]);
                })?;
            }
        }
        Ok(splice.finish())
    }
}

/// Recipes often copy a raw string literal from Python, quotes and all.
fn unwrap_raw(pattern: &str) -> &str {
    let inside = |quote| match pattern.strip_prefix('r')?.strip_prefix(quote)? {
        "" => None,
        rest => rest.strip_suffix(quote),
    };
    inside('\'').or_else(|| inside('"')).unwrap_or(pattern)
}

fn in_argument(name: &str) -> impl Fn(String) -> OperatorError {
    move |problem| OperatorError::new(format!("argument `{name}`: {problem}"))
}

#[cfg(test)]
mod tests {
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
            ["a++a|b(?!c)", "-", "aa bc bd", "aa bc -d"],
            [r"\((?:[^()]|(?R))*\)", "-", "a(b(c))d)", "a-d)"],
        ]);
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
        for pattern in ["(a", "a)", "[a", "*a", "a**", r"\q", "[b-a]", r"\2", r"\p{Nope}", "(?V1)a"]
        {
            assert!(message(pattern, "").starts_with("argument `pattern`: "), "{pattern}");
        }
        for repl in [r"\2", r"\g<nope>", r"\q", "\\", r"\g1"] {
            assert!(message("(a)", repl).starts_with("argument `repl`: "), "{repl}");
        }
    }
}
