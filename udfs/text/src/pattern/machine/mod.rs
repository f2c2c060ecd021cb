//! Matches by backtracking, in Python's order, within a budget for the whole text.
//!
//! `fancy-regex` cannot stand in: it limits one search and not a text's searches together, counts
//! nothing that it delegates, and has other rules for `\b` and for empty turns of a loop.

mod memo;
mod stack;
mod text;

use std::ops::Range;

use dj_sql_core::OperatorError;

use super::program::{Op, Program};
use memo::Memo;
use stack::Frame;

/// The steps that any text may take, a fraction of a second's worth.
const BASE_STEPS: usize = if cfg!(test) { 1 << 20 } else { 1 << 24 };
/// The most further steps, a few seconds' worth, for patterns that are quadratic by nature, such as
/// one for repeated lines. They finish on texts of ordinary length.
const QUADRATIC_STEPS: usize = if cfg!(test) { 1 << 10 } else { 1 << 29 };
/// The frames that any text may take. It gets two more for each byte.
const BASE_FRAMES: usize = 1 << 22;
/// How often the limits are checked.
const CHECK_EVERY: usize = 1 << 12;
/// A slot that holds no position.
const UNSET: u32 = u32::MAX;

/// The state of all the searches in one text.
pub struct Machine<'a> {
    program: &'a Program,
    text: &'a str,
    /// The program's slots, and then the index of the current call's record.
    slots: Vec<u32>,
    /// The slots of groups that nobody reads.
    unused_slots: Range<usize>,
    stack: Vec<Frame>,
    /// For each call, the slots before it and the instruction after it.
    records: Vec<u32>,
    /// Started once plain backtracking proves slow. It makes the time linear in the text, but
    /// for look-around and atomic groups that succeed far from where they start.
    memo: Option<Memo>,
    steps: usize,
    next_check: usize,
}

/// Where a search starts.
#[derive(Clone, Copy, Default)]
pub struct Search {
    /// The end of the last match.
    pub from: usize,
    /// Whether that match was empty. If so, the next one cannot be empty at the same place.
    pub is_after_empty: bool,
}

impl<'a> Machine<'a> {
    /// A machine that captures the groups up to `last_group`.
    pub fn new(program: &'a Program, text: &'a str, last_group: usize) -> Self {
        let first_unused = if program.has_state { usize::MAX } else { 2 * (last_group + 1) };
        let unused_slots = first_unused..program.group_slots;
        let (slots, stack, records) = Default::default();
        Self {
            program,
            text,
            slots,
            unused_slots,
            stack,
            records,
            memo: None,
            steps: 0,
            next_check: 0,
        }
    }

    /// Where a group lies in the last match.
    pub fn span(&self, group: usize) -> Option<Range<usize>> {
        let (start, end) = (self.slots[2 * group], self.slots[2 * group + 1]);
        (start <= end && end != UNSET).then_some(start as usize..end as usize)
    }

    /// The first match that starts in `starts`.
    pub fn find(
        &mut self,
        starts: Range<usize>,
        search: Search,
    ) -> Result<Option<Range<usize>>, OperatorError> {
        if self.text.len() >= UNSET as usize {
            return Err(OperatorError::new("the text is over 4 GiB, too long for this pattern"));
        }
        self.slots.clear();
        self.slots.resize(self.program.slots + 1, UNSET);
        self.stack.clear();
        self.records.clear();
        for start in starts.filter(|&start| self.text.is_char_boundary(start)) {
            self.slots[0] = start as u32;
            if let Some(end) = self.run(start, search)? {
                // In look-around, `\K` can point outside the match.
                return Ok(Some((self.slots[0] as usize).clamp(search.from, end)..end));
            }
        }
        Ok(None)
    }

    /// The end of the match that starts at `at`. A failure leaves the slots as they were.
    #[inline]
    fn run(&mut self, mut at: usize, search: Search) -> Result<Option<usize>, OperatorError> {
        let mut pc = 0;
        loop {
            self.steps += 1;
            if self.steps > self.next_check {
                self.check_limits()?;
            }
            let next = pc + 1;
            let outcome = match self.program.ops[pc] {
                Op::Char(step) => self.step(step, at).map(|at| (next, at)),
                Op::Run(step, counts) => self.start_run(pc, step, counts, at).map(|at| (next, at)),
                Op::Anchor(anchor) => self.holds(anchor, at, search).then_some((next, at)),
                Op::Split(..) if self.has_failed(pc, at) => None,
                Op::Split(first, _) => {
                    self.stack.push(Frame::Split { pc: pc as u32, at: at as u32 });
                    Some((first, at))
                }
                Op::Jump(to) => Some((to, at)),
                Op::Save(slot) => {
                    if !self.unused_slots.contains(&slot) {
                        self.save(slot, at as u32);
                    }
                    Some((next, at))
                }
                Op::LeaveIfEmpty { slot, to } => {
                    Some((if self.slots[slot] == at as u32 { to } else { next }, at))
                }
                Op::UnlessMatched { group, to } => {
                    Some((if self.slots[2 * group + 1] == UNSET { to } else { next }, at))
                }
                Op::Enter(otherwise) => {
                    self.stack.push(Frame::Barrier { pc: otherwise as u32, at: at as u32 });
                    Some((next, at))
                }
                Op::Commit { rewinds } => {
                    let entered = self.commit();
                    Some((next, if rewinds { entered } else { at }))
                }
                Op::Reference { group, case, is_backward } => {
                    self.reference(group, case, is_backward, at).map(|at| (next, at))
                }
                Op::Call(to) => {
                    self.call(next);
                    Some((to, at))
                }
                Op::Return => Some((self.return_from_call(), at)),
                Op::Match if !search.is_after_empty || at > search.from => return Ok(Some(at)),
                Op::Match | Op::Fail => None,
            };
            let Some(state) = outcome.or_else(|| self.backtrack()) else { return Ok(None) };
            (pc, at) = state;
        }
    }

    #[cold]
    fn check_limits(&mut self) -> Result<(), OperatorError> {
        let (ops, len) = (self.program.ops.len(), self.text.len());
        // A long list of words takes many steps at every place, and is harmless.
        let steps_a_byte = 64 + 2 * ops.min(1000);
        if self.steps > BASE_STEPS + QUADRATIC_STEPS.min(4096 * len) + steps_a_byte * len
            || self.stack.len() + self.records.len() / 4 > BASE_FRAMES + 2 * len
        {
            return Err(OperatorError::new(
                "the pattern backtracks too much on this text. \
                 Simplify it, or write it without look-around and back-references.",
            ));
        }
        if self.steps > CHECK_EVERY + 16 * len {
            self.start_memo();
        }
        self.next_check = self.steps + CHECK_EVERY;
        Ok(())
    }

    /// Remembers failures from now on, if the pattern allows.
    pub fn start_memo(&mut self) {
        if self.memo.is_none() && !self.program.has_state {
            self.memo = Some(Memo::new(self.program.ops.len(), self.text.len()));
        }
    }

    /// In a turn of a loop that has taken nothing yet, an instruction has fewer ways to go on than
    /// it has otherwise, so the memo does not apply.
    #[inline]
    fn is_in_empty_turn(&self, pc: usize, at: usize) -> bool {
        self.program.turn_slots[pc].is_some_and(|slot| self.slots[slot] == at as u32)
    }

    #[inline]
    fn has_failed(&self, pc: usize, at: usize) -> bool {
        self.memo
            .as_ref()
            .is_some_and(|memo| memo.contains(pc, at) && !self.is_in_empty_turn(pc, at))
    }

    #[inline]
    fn note_failure(&mut self, pc: usize, at: usize) {
        if self.memo.is_some()
            && !self.is_in_empty_turn(pc, at)
            && let Some(memo) = &mut self.memo
        {
            memo.insert(pc, at);
        }
    }
}
