//! Finds the matches that Python finds: in linear time if the pattern allows, else by backtracking.

use std::ops::Range;
use std::sync::OnceLock;

use dj_sql_core::OperatorError;
use fancy_regex::{CompileError, RegexBuilder, RegexInput};
use regex_automata::util::pool::Pool;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};

use super::syntax::{self, Groups, Translation};

/// The steps back that one search may take in a text of up to so many bytes. Merely passing over a
/// text takes a few steps a byte, so one limit cannot serve all lengths.
const BACKTRACK_LIMITS: [(usize, usize); 3] =
    [(1 << 16, 1 << 24), (1 << 22, 1 << 27), (usize::MAX, 1 << 31)];

/// The memory that a compiled pattern may take. Unicode classes under counted repeats need a lot.
const SIZE_LIMIT: usize = 100 << 20;

type NewCache = Box<dyn Fn() -> meta::Cache + Send + Sync>;

/// A compiled pattern.
pub struct Engine {
    translation: Translation,
    /// Runs the simplified pattern. Threads take a cache once a text, not once a match.
    linear: Option<(meta::Regex, Pool<meta::Cache, NewCache>)>,
    /// One for each limit, compiled when a text needs it.
    backtracking: [OnceLock<Result<Backtracking, String>>; BACKTRACK_LIMITS.len()],
}

struct Backtracking {
    any: fancy_regex::Regex,
    /// Passes over empty matches. `None` if that can never reveal another match.
    not_empty: Option<fancy_regex::Regex>,
}

impl Engine {
    /// Compiles a pattern in Python's syntax.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let translation = syntax::translate(pattern)?;
        let mut engine = Self { translation, linear: None, backtracking: Default::default() };
        if !engine.translation.backtracks {
            let regex = meta::Regex::builder()
                .configure(meta::Config::new().nfa_size_limit(Some(SIZE_LIMIT)))
                .build(&engine.translation.simplified)
                .map_err(|error| describe(&error))?;
            let for_caches = regex.clone();
            engine.linear = Some((regex, Pool::new(Box::new(move || for_caches.create_cache()))));
        }
        // If any text could need the other engine, it must accept the pattern now, not at that row.
        let Translation { exact, simplified, backtracks, may_prefer_empty, .. } =
            &engine.translation;
        if *backtracks || *may_prefer_empty || exact != simplified {
            engine.backtracking(0)?;
        }
        Ok(engine)
    }

    /// The pattern's groups.
    pub fn groups(&self) -> &Groups {
        &self.translation.groups
    }

    /// Calls `found` with each match and the texts of its groups up to `last_group`.
    pub fn find_all<'a>(
        &self,
        text: &'a str,
        last_group: usize,
        mut found: impl FnMut(Range<usize>, &[&'a str]),
    ) -> Result<(), OperatorError> {
        let is_simple =
            !text.ends_with('\n') || self.translation.exact == self.translation.simplified;
        let linear = self.linear.as_ref().filter(|_| is_simple);
        let mut linear = linear.map(|(regex, caches)| (regex, caches.get()));
        let backtracking = || self.backtracking(text.len()).map_err(OperatorError::new);
        let mut slots = vec![None; 2 * (last_group + 1)];
        let mut groups = Vec::new();
        let (mut at, mut after_empty) = (0, false);
        loop {
            let input = RegexInput::new(text).from_pos(at);
            // After an empty match, Python wants a longer one at the same place before it moves on.
            let matched = if after_empty {
                self.translation.may_prefer_empty
                    && match &backtracking()?.not_empty {
                        Some(regex) => search(regex, input.anchored(true), &mut slots)?,
                        None => false,
                    }
            } else if let Some((regex, cache)) = &mut linear {
                regex.search_slots_with(cache, &Input::new(text).range(at..), &mut slots).is_some()
            } else {
                search(&backtracking()?.any, input, &mut slots)?
            };
            let span = |group: usize| Some(slots[2 * group]?.get()..slots[2 * group + 1]?.get());
            if matched && let Some(whole) = span(0) {
                groups.clear();
                groups.extend(
                    (0..=last_group).map(|group| {
                        span(group).and_then(|span| text.get(span)).unwrap_or_default()
                    }),
                );
                (at, after_empty) = (whole.end, whole.is_empty());
                found(whole, &groups);
            } else if after_empty && let Some(next) = text[at..].chars().next() {
                (at, after_empty) = (at + next.len_utf8(), false);
            } else {
                return Ok(());
            }
        }
    }

    fn backtracking(&self, text_len: usize) -> Result<&Backtracking, String> {
        let tier = BACKTRACK_LIMITS.partition_point(|&(longest, _)| longest < text_len);
        let compile = || {
            let mut builder = RegexBuilder::new(&self.translation.exact);
            builder.backtrack_limit(BACKTRACK_LIMITS[tier].1).delegate_size_limit(SIZE_LIMIT);
            let any = builder.build().map_err(describe_fancy)?;
            let not_empty = match self
                .translation
                .may_prefer_empty
                .then(|| builder.find_not_empty(true).build())
            {
                Some(Err(fancy_regex::Error::CompileError(error)))
                    if matches!(*error, CompileError::PatternCanNeverMatch) =>
                {
                    None
                }
                built => built.transpose().map_err(describe_fancy)?,
            };
            Ok(Backtracking { any, not_empty })
        };
        self.backtracking[tier].get_or_init(compile).as_ref().map_err(String::clone)
    }
}

/// Fills `slots` with the start and the end of each group, if there is a match.
fn search(
    regex: &fancy_regex::Regex,
    input: RegexInput<'_, str>,
    slots: &mut [Option<NonMaxUsize>],
) -> Result<bool, OperatorError> {
    let captures = regex.captures_input(input).map_err(|_| {
        OperatorError::new(
            "the pattern backtracks too much on this text. \
             Simplify it, or write it without look-around and back-references.",
        )
    })?;
    let Some(captures) = captures else { return Ok(false) };
    for (group, slots) in slots.chunks_exact_mut(2).enumerate() {
        slots[0] = captures.get(group).and_then(|found| NonMaxUsize::new(found.start()));
        slots[1] = captures.get(group).and_then(|found| NonMaxUsize::new(found.end()));
    }
    Ok(true)
}

/// The cause alone: the crates' own messages quote the translation, which the user never wrote.
fn describe(error: &meta::BuildError) -> String {
    match error.syntax_error() {
        Some(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
        Some(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
        _ if error.size_limit().is_some() => "it is too large to compile".to_owned(),
        _ => error.to_string(),
    }
}

fn describe_fancy(error: fancy_regex::Error) -> String {
    match error {
        fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
        fancy_regex::Error::CompileError(cause) => match *cause {
            CompileError::InnerError(inner) => describe(&inner),
            cause => cause.to_string(),
        },
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_patterns_that_need_it_backtrack() {
        let is_linear = |pattern| Engine::new(pattern).unwrap().linear.is_some();
        assert!(is_linear(r"(?i)^\b(a+)+?\s*$"));
        assert!(!is_linear(r"(a)\1"));
    }

    #[test]
    fn runaway_backtracking_fails_the_text() {
        let regex = RegexBuilder::new(r"(a|aa)+\1b").backtrack_limit(1000).build().unwrap();
        let error = search(&regex, RegexInput::new(&*"a".repeat(50)), &mut []).unwrap_err();
        assert!(error.to_string().contains("backtracks too much"));
    }
}
