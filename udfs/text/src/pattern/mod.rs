//! Search, split and replace with Python's patterns and templates.

mod automaton;
mod classes;
mod compiler;
mod engine;
mod machine;
mod program;
mod reader;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;
use std::ops::Range;

use dj_sql_core::OperatorError;

use crate::splice::Splice;
use engine::{Engine, Matches};
use template::Template;
use tree::Groups;

/// The Python module whose syntax and classes a pattern has.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `re`, as in Python 3.11. Its `\w` takes `²` and no combining mark; its `\s` takes U+001C.
    Re,
    /// `regex`, which adds properties, recursion and more.
    Regex,
}

/// A compiled pattern. A search fails if the pattern backtracks too much on that text.
pub struct Pattern(Box<Engine>);

impl Pattern {
    /// Compiles the argument `name` as it is, with no flags. `(?s)` turns `DOTALL` on.
    pub fn new(name: &str, pattern: &str, dialect: Dialect) -> Result<Self, OperatorError> {
        Ok(Self(Box::new(Engine::new(pattern, dialect).map_err(in_argument(name))?)))
    }

    /// `finditer`: the bytes that each match takes.
    pub fn find_iter<'a>(&'a self, text: &'a str) -> Matches<'a> {
        self.0.matches(text, 0)
    }

    /// How many groups it has.
    pub fn groups(&self) -> usize {
        self.0.groups().count
    }

    /// `finditer`: the bytes of each match, and then those of each of its groups that took part.
    pub fn captures<'a>(
        &'a self,
        text: &'a str,
    ) -> impl Iterator<Item = Result<Vec<Option<Range<usize>>>, OperatorError>> {
        let mut matches = self.0.matches(text, self.groups());
        std::iter::from_fn(move || {
            let found = matches.next()?;
            let groups = (1..=self.groups()).map(|group| matches.group(group));
            Some(found.map(|whole| [Some(whole)].into_iter().chain(groups).collect()))
        })
    }

    /// `split`: the texts between the matches, and between those the groups of each match.
    pub fn split<'a>(&self, text: &'a str) -> Result<Vec<Option<&'a str>>, OperatorError> {
        let groups = self.0.groups().count;
        let mut matches = self.0.matches(text, groups);
        let (mut pieces, mut done) = (Vec::new(), 0);
        while let Some(found) = matches.next().transpose()? {
            pieces.push(Some(&text[done..found.start]));
            pieces.extend((1..=groups).map(|group| matches.group(group).map(|span| &text[span])));
            done = found.end;
        }
        pieces.push(Some(&text[done..]));
        Ok(pieces)
    }

    /// `sub`, with the argument `name` as the template.
    pub fn replacing(self, name: &str, repl: &str) -> Result<Substitution, OperatorError> {
        let template = Template::parse(repl, self.0.groups(), self.0.dialect());
        let template = template.map_err(in_argument(name))?;
        Ok(Substitution { finder: Finder::Compiled(self), template })
    }
}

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

/// A pattern and what its matches become. The default one changes nothing.
#[derive(Default)]
pub struct Substitution {
    finder: Finder,
    template: Template,
}

enum Finder {
    BuiltIn(FindAll),
    Compiled(Pattern),
}

impl Default for Finder {
    fn default() -> Self {
        Self::BuiltIn(|_, _| {})
    }
}

impl Substitution {
    /// `regex.sub` with `DOTALL`, for the arguments `pattern`, which may be written `r'...'`, and
    /// `repl`.
    pub fn new(pattern: &str, repl: &str) -> Result<Self, OperatorError> {
        let pattern = format!("(?s){}", unwrap_raw(pattern));
        Pattern::new("pattern", &pattern, Dialect::Regex)?.replacing("repl", repl)
    }

    /// Removes the matches of the argument `name`, which is compiled as it is, without `DOTALL`.
    pub fn removal(name: &str, pattern: &str) -> Result<Self, OperatorError> {
        Pattern::new(name, pattern, Dialect::Regex)?.replacing(name, "")
    }

    /// As [`new`](Self::new), with `default` in place of a pattern that was left out.
    pub fn with_default(
        pattern: Option<&str>,
        default: &BuiltIn,
        repl: &str,
    ) -> Result<Self, OperatorError> {
        let groups = Groups::unnamed(default.whole_groups);
        match (pattern, Template::parse(repl, &groups, Dialect::Regex)) {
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
            Finder::Compiled(pattern) => {
                let mut matches = pattern.0.matches(text, self.template.last_group());
                while let Some(found) = matches.next().transpose()? {
                    self.template.expand(splice.cut(found.clone()), |group| match group {
                        0 => &text[found.clone()],
                        _ => &text[matches.group(group).unwrap_or_default()],
                    });
                }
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
