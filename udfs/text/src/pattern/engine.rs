//! Finds the matches that Python finds, with a DFA as far as the pattern allows.

use std::ops::Range;
use std::sync::OnceLock;

use dj_sql_core::OperatorError;

use super::automaton::{Automaton, GaveUp, Scan};
use super::machine::{Machine, Search};
use super::program::Program;
use super::tree::{Groups, Node};
use super::{Dialect, syntax};

/// A compiled pattern.
pub struct Engine {
    tree: Node,
    groups: Groups,
    program: Program,
    /// Built for the first text, since planning a query compiles a pattern several times.
    automaton: OnceLock<Option<Automaton>>,
}

impl Engine {
    /// Compiles a pattern in Python's syntax.
    pub fn new(pattern: &str, dialect: Dialect) -> Result<Self, String> {
        let (tree, groups) = syntax::parse(pattern, dialect)?;
        let program = Program::new(&tree, groups.count, dialect)?;
        Ok(Self { tree, groups, program, automaton: OnceLock::new() })
    }

    /// The pattern's groups.
    pub fn groups(&self) -> &Groups {
        &self.groups
    }

    /// The pattern's dialect.
    pub fn dialect(&self) -> Dialect {
        self.program.dialect
    }

    /// The matches in `text`, with their groups up to `last_group`.
    pub fn matches<'a>(&'a self, text: &'a str, last_group: usize) -> Matches<'a> {
        let automaton = self.automaton.get_or_init(|| Automaton::new(&self.tree)).as_ref();
        Matches {
            text,
            scan: automaton.map(|automaton| automaton.scan(text)),
            needs_machine: last_group > 0 || automaton.is_none_or(|it| !it.is_exact),
            machine: Machine::new(&self.program, text, last_group),
            search: Search::default(),
            starts: 0..0,
        }
    }
}

/// The matches in a text. One is an error if the pattern backtracks too much, and that is the last.
pub struct Matches<'a> {
    text: &'a str,
    scan: Option<Scan<'a>>,
    needs_machine: bool,
    machine: Machine<'a>,
    search: Search,
    /// The starts that the machine is yet to try. Those after it are yet to be scanned.
    starts: Range<usize>,
}

impl Matches<'_> {
    /// Where an inner group lies in the latest match.
    pub fn group(&self, group: usize) -> Option<Range<usize>> {
        self.machine.span(group)
    }

    fn find(&mut self) -> Result<Option<Range<usize>>, OperatorError> {
        loop {
            if !self.starts.is_empty()
                && let Some(found) = self.machine.find(self.starts.clone(), self.search)?
            {
                return Ok(Some(found));
            }
            let from = self.starts.start.max(self.starts.end);
            if from > self.text.len() {
                return Ok(None);
            }
            self.starts = match self.scan.as_mut().map(|scan| scan.find(from)) {
                Some(Ok(Some(found))) if self.needs_machine => {
                    found.start..found.end.max(found.start + 1)
                }
                Some(Ok(found)) => return Ok(found),
                Some(Err(GaveUp)) | None => {
                    self.scan = None;
                    from..self.text.len() + 1
                }
            };
        }
    }
}

impl Iterator for Matches<'_> {
    type Item = Result<Range<usize>, OperatorError>;

    fn next(&mut self) -> Option<Self::Item> {
        let found = self.find().transpose();
        self.starts.start = match &found {
            Some(Ok(found)) => {
                self.search = Search { from: found.end, is_after_empty: found.is_empty() };
                found.end
            }
            _ => usize::MAX,
        };
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_texts;

    fn engine(pattern: &str) -> Engine {
        Engine::new(pattern, Dialect::Regex).unwrap()
    }

    fn count(pattern: &str, text: &str) -> Result<usize, OperatorError> {
        engine(pattern).matches(text, 0).try_fold(0, |count, found| found.map(|_| count + 1))
    }

    #[test]
    fn a_regular_pattern_needs_no_backtracking() {
        assert!(!engine(r"(?im)^(a+)+?\s*$").matches("", 0).needs_machine);
        assert!(engine(r"(a)\1").matches("", 0).needs_machine);
    }

    #[test]
    fn neither_the_automaton_nor_the_memo_changes_a_match() {
        const PIECES: &[&str] = &[
            "a", "a", "b", "é", ".", "[ab]", "|", "|", "*", "+", "?", "*?", "{1,2}", "(a|ab)",
            "(?:a*|b)", "^", "$", "(?m:^)", r"\b", "(?=a)", "(?=.*b$)", "(?<!b)", r"\1", r"\s",
        ];
        for_texts(PIECES, 7, |pattern| {
            let Ok(engine) = Engine::new(pattern, Dialect::Regex) else { return };
            for text in ["", "aab abé\nba a\n", "ébbaaab\n\nab"] {
                let plain = || Matches { scan: None, ..engine.matches(text, 0) };
                assert!(engine.matches(text, 0).eq(plain()), "{pattern}");
                let mut remembering = plain();
                remembering.machine.start_memo();
                assert!(remembering.eq(plain()), "{pattern}");
            }
        });
    }

    #[test]
    fn nested_repeats_and_look_around_stay_within_the_budget() {
        let text = "a".repeat(20_000) + "!b";
        for pattern in
            [r"(a+)+(?=b)", r"(a*)*(?<!a)b\B", r"(a|aa)+?(?=b)", r"\w+(?=\d)", "a(?=.*c)"]
        {
            assert_eq!(count(pattern, &text), Ok(0), "{pattern}");
        }
        assert_eq!(count("a.*c|a", &text), Ok(20_000));
        assert_eq!(count("(?:(?!b).)+", &text), Ok(1));
    }

    #[test]
    fn runaway_backtracking_fails_the_text() {
        let text = "a".repeat(50) + "!b";
        for pattern in [r"(a|aa)+\1b", "(?R)"] {
            assert!(count(pattern, &text).unwrap_err().to_string().contains("backtracks too much"));
        }
        // Each search is cheap here, but not all of them together.
        assert!(count("a(?=.*b)", &("a".repeat(20_000) + "b")).is_err());
    }
}
