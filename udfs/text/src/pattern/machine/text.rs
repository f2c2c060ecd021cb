//! What the machine asks of the text.

use super::{Machine, Search};
use crate::pattern::Dialect;
use crate::pattern::classes::{self, Word};
use crate::pattern::program::Step;
use crate::pattern::tree::{Anchor, Case};

impl Machine<'_> {
    /// The character after or before `at`, and the position on its other side.
    #[inline(always)]
    pub(super) fn neighbour(&self, at: usize, is_backward: bool) -> Option<(char, usize)> {
        if is_backward {
            let character = self.text[..at].chars().next_back()?;
            return Some((character, at - character.len_utf8()));
        }
        match *self.text.as_bytes().get(at)? {
            byte @ ..0x80 => Some((byte.into(), at + 1)),
            _ => self.text[at..].chars().next().map(|next| (next, at + next.len_utf8())),
        }
    }

    #[inline(always)]
    pub(super) fn step(&self, step: Step, at: usize) -> Option<usize> {
        let (character, next) = self.neighbour(at, step.is_backward)?;
        self.program.sets[step.set].contains(character).then_some(next)
    }

    #[inline]
    pub(super) fn holds(&self, anchor: Anchor, at: usize, search: Search) -> bool {
        let (before, after) = self.text.as_bytes().split_at(at);
        let sides = |word: Word| {
            [true, false].map(|side| self.neighbour(at, side).is_some_and(|it| word.contains(it.0)))
        };
        match anchor {
            Anchor::TextStart => before.is_empty(),
            Anchor::TextEnd => after.is_empty(),
            Anchor::LineStart => matches!(before, [] | [.., b'\n']),
            Anchor::LineEnd => matches!(after, [] | [b'\n', ..]),
            Anchor::LastLineEnd => matches!(after, [] | [b'\n']),
            Anchor::SearchStart => at == search.from,
            Anchor::Boundary(word) => matches!(sides(word), [true, false] | [false, true]),
            Anchor::NoBoundary(_) if self.text.is_empty() => self.program.dialect != Dialect::Re,
            Anchor::NoBoundary(word) => matches!(sides(word), [true, true] | [false, false]),
            Anchor::WordStart(word) => sides(word) == [false, true],
            Anchor::WordEnd(word) => sides(word) == [true, false],
        }
    }

    /// The other end of a copy of the group's text.
    pub(super) fn reference(
        &mut self,
        group: usize,
        case: Case,
        is_backward: bool,
        mut at: usize,
    ) -> Option<usize> {
        let mut wanted = self.text[self.span(group)?].chars();
        while let Some(first) = if is_backward { wanted.next_back() } else { wanted.next() } {
            self.steps += 1;
            let (second, next) = self.neighbour(at, is_backward)?;
            at = classes::is_same(first, second, case, self.program.dialect).then_some(next)?;
        }
        Some(at)
    }
}
