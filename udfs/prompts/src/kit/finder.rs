//! Patterns that take a reply apart, as Python's `re` does.

use std::cmp::Reverse;
use std::ops::Range;

use dj_sql_text::pattern::{Dialect, Pattern};

use super::arguments::Override;
use super::{OperatorError, Result, Template, is_none, wrong};

/// No flags.
pub const PLAIN: &str = "";
/// `re.DOTALL`.
pub const DOTALL: &str = "(?s)";
/// `re.VERBOSE | re.DOTALL`.
pub const VERBOSE: &str = "(?sx)";

/// An argument that is a pattern, whose first `N` groups are used.
pub type Finder<const N: usize> = Override<Option<Compiled<N>>>;

pub struct Compiled<const N: usize> {
    name: &'static str,
    pattern: Pattern,
}

type Spans = Vec<Option<Range<usize>>>;

impl<const N: usize> Finder<N> {
    /// Compiles the argument `name`.
    pub fn prepare(&mut self, name: &'static str, default: &str, flags: &str) -> Result<()> {
        let pattern = Pattern::new(name, &format!("{flags}{}", self.or(default)), Dialect::Re)?;
        if pattern.groups().max(1) < N {
            return Err(wrong(name, format!("it needs {N} groups, and has {}", pattern.groups())));
        }
        self.built = Some(Compiled { name, pattern });
        Ok(())
    }

    /// The verbose pattern that `template` gives for these names. They are escaped, or one with a
    /// space in it could never match.
    pub fn from_template(name: &'static str, template: &Template, names: &[&str]) -> Result<Self> {
        let escape = |c: char| match c.is_ascii() && !c.is_ascii_alphanumeric() {
            true => format!("\\{c}"),
            false => c.to_string(),
        };
        let names: Vec<String> = names.iter().map(|it| it.chars().map(escape).collect()).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut finder = Self::default();
        finder.prepare(name, &template.fill(&names), VERBOSE)?;
        Ok(finder)
    }

    /// `findall`.
    pub fn all<'a>(&self, text: &'a str) -> Result<Vec<[&'a str; N]>> {
        self.compiled().pattern.captures(text).map(|spans| Ok(groups(text, &spans?))).collect()
    }

    /// `findall`, which must find something.
    pub fn some<'a>(&self, text: &'a str) -> Result<Vec<[&'a str; N]>> {
        Some(self.all(text)?).filter(|all| !all.is_empty()).ok_or_else(|| self.mismatch())
    }

    /// The same, unless the reply says that there is nothing.
    pub fn listed<'a>(&self, reply: &'a str) -> Result<Vec<[&'a str; N]>> {
        if is_none(reply) { self.all(reply) } else { self.some(reply) }
    }

    /// `search`, which must find something.
    pub fn first<'a>(&self, text: &'a str) -> Result<[&'a str; N]> {
        Ok(groups(text, &self.search(text)?))
    }

    /// `match`, which must succeed.
    pub fn at_start<'a>(&self, text: &'a str) -> Result<[&'a str; N]> {
        Ok(groups(text, &self.anchored(text)?))
    }

    /// The group of `match` that is the last to end, if it succeeds.
    pub fn last_group<'a>(&self, text: &'a str) -> Option<&'a str> {
        let spans = self.anchored(text).ok()?.into_iter().skip(1).flatten();
        Some(&text[spans.max_by_key(|span| (span.end, Reverse(span.start)))?])
    }

    /// Says that a reply does not have this form.
    pub fn mismatch(&self) -> OperatorError {
        OperatorError::new(format!("it does not match `{}`", self.compiled().name))
    }

    fn search(&self, text: &str) -> Result<Spans> {
        self.compiled().pattern.captures(text).next().unwrap_or_else(|| Err(self.mismatch()))
    }

    fn anchored(&self, text: &str) -> Result<Spans> {
        let is_at_start = |spans: &Spans| spans[0].as_ref().is_some_and(|whole| whole.start == 0);
        Some(self.search(text)?).filter(is_at_start).ok_or_else(|| self.mismatch())
    }

    fn compiled(&self) -> &Compiled<N> {
        self.built.as_ref().expect("an operator is prepared before it runs")
    }
}

/// A pattern without groups gives its whole match.
fn groups<'a, const N: usize>(text: &'a str, spans: &Spans) -> [&'a str; N] {
    let spans = &spans[usize::from(spans.len() > 1)..];
    std::array::from_fn(|group| &text[spans[group].clone().unwrap_or_default()])
}
