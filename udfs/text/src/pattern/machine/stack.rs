//! What the machine notes in order to go back, and how it goes back.

use super::Machine;
use crate::pattern::program::{Op, Step};
use crate::pattern::tree::Counts;

/// A way that is yet to be tried, or a change to undo. `pc` is an instruction, `at` a position.
#[derive(Clone, Copy)]
pub enum Frame {
    /// The second way of a split.
    Split {
        pc: u32,
        at: u32,
    },
    /// Both ways of a split, for the memo.
    Tried {
        pc: u32,
        at: u32,
    },
    /// The start of a part that is tried in one way only, and where to go on if it fails.
    Barrier {
        pc: u32,
        at: u32,
    },
    /// A run that ends at `at`. Its shortest form ends at `least`.
    Run {
        pc: u32,
        least: u32,
        at: u32,
    },
    /// A lazy run that ends at `at`, and may take so many more characters.
    Bounded {
        pc: u32,
        left: u32,
        at: u32,
    },
    Slot {
        slot: u32,
        old: u32,
    },
    /// The length of the records before a call.
    Call {
        records: u32,
    },
}

impl Machine<'_> {
    #[inline]
    pub(super) fn save(&mut self, slot: usize, value: u32) {
        let old = std::mem::replace(&mut self.slots[slot], value);
        self.stack.push(Frame::Slot { slot: slot as u32, old });
    }

    /// Undoes everything up to the latest way that is left, and gives its instruction and position.
    #[inline]
    pub(super) fn backtrack(&mut self) -> Option<(usize, usize)> {
        loop {
            match self.stack.pop()? {
                Frame::Split { pc, at } => {
                    if self.memo.is_some() {
                        self.stack.push(Frame::Tried { pc, at });
                    }
                    if let Op::Split(_, second) = self.program.ops[pc as usize] {
                        return Some((second, at as usize));
                    }
                }
                Frame::Tried { pc, at } => self.note_failure(pc as usize, at as usize),
                Frame::Barrier { pc, at } => return Some((pc as usize, at as usize)),
                Frame::Run { pc, least, at } => {
                    if let Some(at) = self.resize_run(pc as usize, least as usize, at as usize) {
                        self.stack.push(Frame::Run { pc, least, at: at as u32 });
                        return Some((pc as usize + 1, at));
                    }
                }
                Frame::Bounded { pc, left, at } => {
                    if let (Op::Run(step, _), 1..) = (self.program.ops[pc as usize], left)
                        && let Some(at) = self.step(step, at as usize)
                    {
                        self.stack.push(Frame::Bounded { pc, left: left - 1, at: at as u32 });
                        return Some((pc as usize + 1, at));
                    }
                }
                Frame::Slot { slot, old } => self.slots[slot as usize] = old,
                Frame::Call { records } => self.records.truncate(records as usize),
            }
        }
    }

    /// The end of the first form of a run to try. For the memo, a run without an upper count fails
    /// at a position if it can neither end there nor anywhere further on.
    #[inline]
    pub(super) fn start_run(
        &mut self,
        pc: usize,
        step: Step,
        counts: Counts,
        mut at: usize,
    ) -> Option<usize> {
        for _ in 0..counts.min {
            self.steps += 1;
            at = self.step(step, at)?;
        }
        if self.has_failed(pc, at) {
            return None;
        }
        let (least, left) = (at, counts.max.map(|max| max - counts.min));
        if counts.is_greedy {
            for _ in 0..left.unwrap_or(u32::MAX) {
                match self.step(step, at) {
                    Some(next) if left.is_some() || !self.has_failed(pc, next) => at = next,
                    _ => break,
                }
            }
            self.steps += at.abs_diff(least);
        }
        // A bounded run has no longer forms to answer for, so it goes to the memo as a split does.
        if left.is_some() && self.memo.is_some() {
            self.stack.push(Frame::Tried { pc: pc as u32, at: least as u32 });
        }
        self.stack.push(match left {
            Some(left) if !counts.is_greedy => {
                Frame::Bounded { pc: pc as u32, left, at: at as u32 }
            }
            _ => Frame::Run { pc: pc as u32, least: least as u32, at: at as u32 },
        });
        Some(at)
    }

    /// The end of the next form of a run that failed when it ended at `at`.
    #[inline]
    fn resize_run(&mut self, pc: usize, least: usize, at: usize) -> Option<usize> {
        let Op::Run(step, counts) = self.program.ops[pc] else { return None };
        if counts.is_greedy {
            if counts.max.is_none() {
                self.note_failure(pc, at);
            }
            return self.neighbour(at, !step.is_backward).filter(|_| at != least).map(|it| it.1);
        }
        let next = self.step(step, at).filter(|&next| !self.has_failed(pc, next));
        if next.is_none() && self.memo.is_some() {
            (least.min(at)..=least.max(at)).for_each(|at| self.note_failure(pc, at));
        }
        next
    }

    /// Drops the ways that are left since the latest barrier, and gives that barrier's position.
    pub(super) fn commit(&mut self) -> usize {
        let barrier = self.stack.iter().enumerate().rev().find_map(|(index, frame)| match frame {
            Frame::Barrier { at, .. } => Some((index, *at as usize)),
            _ => None,
        });
        let (start, entered) = barrier.expect("each commit follows its barrier");
        self.steps += self.stack.len() - start;
        let mut kept = start;
        for index in start..self.stack.len() {
            if matches!(self.stack[index], Frame::Slot { .. } | Frame::Call { .. }) {
                self.stack[kept] = self.stack[index];
                kept += 1;
            }
        }
        self.stack.truncate(kept);
        entered
    }

    pub(super) fn call(&mut self, return_to: usize) {
        let record = self.records.len() as u32;
        self.steps += self.slots.len();
        self.stack.push(Frame::Call { records: record });
        self.records.extend(&self.slots);
        self.records.push(return_to as u32);
        self.save(self.program.slots, record);
    }

    /// Gives the caller its own groups back, and says where it goes on.
    pub(super) fn return_from_call(&mut self) -> usize {
        let record = self.slots[self.program.slots] as usize;
        self.steps += self.slots.len();
        for slot in 1..self.slots.len() {
            if self.slots[slot] != self.records[record + slot] {
                self.save(slot, self.records[record + slot]);
            }
        }
        self.records[record + self.slots.len()] as usize
    }
}
