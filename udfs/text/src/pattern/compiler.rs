//! Compiles a tree into the instructions of the backtracking machine.

use std::collections::HashMap;

use regex_syntax::hir::ClassUnicode;

use super::Dialect;
use super::program::{Op, Program, Set, Step};
use super::tree::{Anchor, Counts, Node, Test};

/// A counted repeat of a group is written out, so a short pattern can ask for a huge program.
const MAX_NODES: usize = 500_000;

struct Compiler<'a> {
    program: Program,
    nodes: usize,
    is_backward: bool,
    turn_slot: Option<usize>,
    /// The index of each set by its address, so that the copies of a repeat share it.
    sets: HashMap<*const ClassUnicode, usize>,
    /// The instructions that call a group, with its number and the direction.
    calls: Vec<(usize, (usize, bool))>,
    groups: HashMap<usize, &'a Node>,
}

impl Program {
    /// Compiles `tree`, which has so many groups.
    pub fn new(tree: &Node, groups: usize, dialect: Dialect) -> Result<Self, String> {
        let slots = 2 * (groups + 1);
        let (ops, turn_slots, sets) = Default::default();
        let program =
            Self { dialect, ops, turn_slots, sets, group_slots: slots, slots, has_state: false };
        let (sets, calls, groups) = (HashMap::new(), Vec::new(), HashMap::from([(0, tree)]));
        let mut compiler = Compiler {
            program,
            nodes: 0,
            is_backward: false,
            turn_slot: None,
            sets,
            calls,
            groups,
        };
        compiler.node(tree)?;
        compiler.push(Op::Match);
        compiler.subroutines()?;
        Ok(compiler.program)
    }
}

impl<'a> Compiler<'a> {
    fn push(&mut self, op: Op) -> usize {
        self.program.ops.push(op);
        self.program.turn_slots.push(self.turn_slot);
        self.program.ops.len() - 1
    }

    /// Room for an instruction whose target is not known yet.
    fn reserve(&mut self) -> usize {
        self.push(Op::Fail)
    }

    /// Fills that room, given the index of the next instruction.
    fn fill(&mut self, index: usize, op: impl FnOnce(usize) -> Op) {
        self.program.ops[index] = op(self.program.ops.len());
    }

    fn step(&mut self, class: &ClassUnicode) -> Step {
        let sets = &mut self.program.sets;
        let set = *self.sets.entry(class).or_insert_with(|| {
            sets.push(Set::new(class));
            sets.len() - 1
        });
        Step { set, is_backward: self.is_backward }
    }

    fn node(&mut self, node: &'a Node) -> Result<(), String> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err("it is too large to compile. Lower the counts of its repeats.".to_owned());
        }
        let is_backward = self.is_backward;
        self.program.has_state |= matches!(
            node,
            Node::Reference(..)
                | Node::Call(_)
                | Node::If(Test::HasMatched(_), _)
                | Node::Anchor(Anchor::SearchStart)
        );
        let op = match node {
            Node::Sequence(nodes) if is_backward => {
                return nodes.iter().rev().try_for_each(|node| self.node(node));
            }
            Node::Sequence(nodes) => return nodes.iter().try_for_each(|node| self.node(node)),
            Node::Choice(nodes) => return self.choice(nodes),
            Node::Repeat(node, counts) => return self.repeat(node, *counts),
            Node::If(test, branches) => return self.conditional(test, branches),
            Node::Set(class) => Op::Char(self.step(class)),
            Node::Anchor(anchor) => Op::Anchor(*anchor),
            Node::Restart => Op::Save(0),
            &Node::Reference(group, case) => Op::Reference { group, case, is_backward },
            Node::Group(group, inside) => {
                self.groups.entry(*group).or_insert(node);
                self.push(Op::Save(2 * group + usize::from(is_backward)));
                self.node(inside)?;
                Op::Save(2 * group + usize::from(!is_backward))
            }
            Node::Atomic(node) => {
                let enter = self.push(Op::Enter(self.program.ops.len() + 2));
                self.push(Op::Jump(enter + 3));
                self.push(Op::Fail);
                self.node(node)?;
                Op::Commit { rewinds: false }
            }
            Node::Call(group) => {
                self.calls.push((self.program.ops.len(), (*group, is_backward)));
                Op::Fail
            }
        };
        self.push(op);
        Ok(())
    }

    fn choice(&mut self, nodes: &'a [Node]) -> Result<(), String> {
        let Some((last, others)) = nodes.split_last() else {
            self.push(Op::Fail);
            return Ok(());
        };
        let mut jumps = Vec::new();
        for node in others {
            let split = self.reserve();
            self.node(node)?;
            jumps.push(self.reserve());
            self.fill(split, |next| Op::Split(split + 1, next));
        }
        self.node(last)?;
        jumps.into_iter().for_each(|jump| self.fill(jump, Op::Jump));
        Ok(())
    }

    fn conditional(&mut self, test: &'a Test, [yes, no]: &'a [Node; 2]) -> Result<(), String> {
        let start = self.reserve();
        if let Test::Ahead(node) | Test::Behind(node) = test {
            let outer = (self.is_backward, self.turn_slot.take());
            self.is_backward = matches!(test, Test::Behind(_));
            self.node(node)?;
            (self.is_backward, self.turn_slot) = outer;
            self.push(Op::Commit { rewinds: true });
        }
        self.node(yes)?;
        let jump = self.reserve();
        self.fill(start, |to| match *test {
            Test::HasMatched(group) => Op::UnlessMatched { group, to },
            _ => Op::Enter(to),
        });
        self.node(no)?;
        self.fill(jump, Op::Jump);
        Ok(())
    }

    /// As in Python, a turn that takes nothing counts, and is the last unless it is required.
    fn repeat(&mut self, node: &'a Node, counts: Counts) -> Result<(), String> {
        if let Node::Set(class) = node {
            let step = self.step(class);
            self.push(Op::Run(step, counts));
            return Ok(());
        }
        let slot = node.may_be_empty().then_some(self.program.slots);
        self.program.slots += slot.iter().count();
        let (mut splits, mut checks) = (Vec::new(), Vec::new());
        for turn in 0..counts.max.unwrap_or(counts.min.saturating_add(1)) {
            let is_optional = turn >= counts.min;
            if is_optional {
                splits.push(self.reserve());
            }
            match slot.filter(|_| is_optional) {
                Some(slot) => {
                    self.push(Op::Save(slot));
                    let outer = self.turn_slot.replace(slot);
                    self.node(node)?;
                    self.turn_slot = outer;
                    checks.push((self.reserve(), slot));
                }
                None => self.node(node)?,
            }
        }
        if let (None, Some(&split)) = (counts.max, splits.last()) {
            self.push(Op::Jump(split));
        }
        for split in splits {
            self.fill(split, |end| match counts.is_greedy {
                true => Op::Split(split + 1, end),
                false => Op::Split(end, split + 1),
            });
        }
        for (check, slot) in checks {
            self.fill(check, |to| Op::LeaveIfEmpty { slot, to });
        }
        Ok(())
    }

    /// Appends a copy of each group that is called.
    fn subroutines(&mut self) -> Result<(), String> {
        let mut starts = HashMap::new();
        while let Some((call, callee @ (group, is_backward))) = self.calls.pop() {
            let next = self.program.ops.len();
            let start = *starts.entry(callee).or_insert(next);
            self.program.ops[call] = Op::Call(start);
            if start == next {
                self.is_backward = is_backward;
                self.node(self.groups.get(&group).ok_or("it calls a group repeated 0 times")?)?;
                self.push(Op::Return);
            }
        }
        Ok(())
    }
}
