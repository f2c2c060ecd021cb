//! The instructions of the backtracking machine.

use regex_syntax::hir::ClassUnicode;

use super::Dialect;
use super::classes;
use super::tree::{Anchor, Case, Counts};

/// One step of the machine. Its numbers are indices of instructions, sets, groups or slots.
#[derive(Clone, Copy)]
pub enum Op {
    Char(Step),
    /// A repeat of one character, which needs one frame however long it gets.
    Run(Step, Counts),
    Anchor(Anchor),
    /// Tries the first, and then the second.
    Split(usize, usize),
    Jump(usize),
    /// Writes the position to a slot.
    Save(usize),
    /// Leaves a loop whose turn has taken nothing since it saved this slot.
    LeaveIfEmpty {
        slot: usize,
        to: usize,
    },
    /// Jumps unless the group has matched.
    UnlessMatched {
        group: usize,
        to: usize,
    },
    /// Starts a part that is never tried a second way. If that part fails, goes on at the index.
    Enter(usize),
    /// Ends that part. Look-around goes back to where it started.
    Commit {
        rewinds: bool,
    },
    Reference {
        group: usize,
        case: Case,
        is_backward: bool,
    },
    Call(usize),
    Return,
    Fail,
    Match,
}

/// Takes one character of a set. Look-behind reads backward.
#[derive(Clone, Copy)]
pub struct Step {
    pub set: usize,
    pub is_backward: bool,
}

/// A set of characters, with a table for ASCII.
pub struct Set {
    ascii: [bool; 128],
    class: ClassUnicode,
}

impl Set {
    /// The set of the characters in `class`.
    pub fn new(class: &ClassUnicode) -> Self {
        let ascii = std::array::from_fn(|code| classes::contains(class, (code as u8).into()));
        Self { ascii, class: class.clone() }
    }

    /// Whether `character` is in the set.
    #[inline(always)]
    pub fn contains(&self, character: char) -> bool {
        let in_table = self.ascii.get(character as usize).copied();
        in_table.unwrap_or_else(|| classes::contains(&self.class, character))
    }
}

/// A compiled pattern. Slots `2 * n` and `2 * n + 1` hold the ends of group `n`.
pub struct Program {
    pub dialect: Dialect,
    pub ops: Vec<Op>,
    /// For each instruction, the slot in which the nearest loop around it notes where its turn
    /// began. Only loops whose turns can be empty do that.
    pub turn_slots: Vec<Option<usize>>,
    pub sets: Vec<Set>,
    /// The number of slots that groups take. Those of loops follow.
    pub group_slots: usize,
    pub slots: usize,
    /// Whether success from an instruction depends on more than the position.
    pub has_state: bool,
}
