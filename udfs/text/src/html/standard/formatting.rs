//! The list of active formatting elements: those that open again after a block closes them.
//!
//! They hold no text of their own, but one that is open takes space out of a table, and its end tag
//! ends foreign content.

use super::builder::Builder;
use super::names::Name;
use super::stack::Stack;

/// How many are remembered after the last marker. Without a limit, reopening them is quadratic.
const MOST: usize = 12;

/// A member of the list.
pub struct Active<'a> {
    name: Name,
    attributes: &'a str,
    /// Where in the stack it is, or was.
    position: u32,
}

impl Active<'_> {
    fn is_open(&self, stack: &Stack) -> bool {
        self.position <= stack.depth() && stack.at(self.position).is_listed
    }
}

impl<'a> Builder<'a> {
    fn floor(&self) -> usize {
        self.markers.last().copied().unwrap_or(0)
    }

    /// Starts a part of the list for a cell, or the like.
    pub fn push_marker(&mut self) {
        self.markers.push(self.active.len());
    }

    /// Drops the last part of the list.
    pub fn pop_marker(&mut self) {
        while self.active.len() > self.floor() {
            self.unlist(self.active.len() - 1);
        }
        self.markers.pop();
    }

    fn unlist(&mut self, index: usize) {
        let active = self.active.remove(index);
        if active.is_open(&self.stack) {
            self.stack.set_listed(active.position, false);
        }
    }

    /// The index of the last with this name.
    pub fn find_active(&self, name: Name) -> Option<usize> {
        (self.floor()..self.active.len()).rfind(|index| self.active[*index].name == name)
    }

    /// Opens again those that something else has closed.
    #[inline]
    pub fn reopen(&mut self) {
        let is_closed = |index: &usize| !self.active[*index].is_open(&self.stack);
        let closed = (self.floor()..self.active.len()).rev().take_while(is_closed).count();
        for index in self.active.len() - closed..self.active.len() {
            self.active[index].position = self.open_listed(self.active[index].name);
        }
    }

    fn open_listed(&mut self, name: Name) -> u32 {
        self.open(name);
        self.stack.set_listed(self.stack.depth(), true);
        self.stack.depth()
    }

    /// Opens one, and lists it. The list has at most three that are the same.
    pub fn start_formatting(&mut self, name: Name, attributes: &'a str) {
        self.reopen();
        let listed = self.floor()..self.active.len();
        let oldest = (listed.len() == MOST).then_some(listed.start);
        let is_same = |index: &usize| {
            self.active[*index].name == name && self.active[*index].attributes == attributes
        };
        if let Some(index) = listed.rev().filter(is_same).nth(2).or(oldest) {
            self.unlist(index);
        }
        let position = self.open_listed(name);
        self.active.push(Active { name, attributes, position });
    }

    /// What the adoption agency algorithm leaves open. It moves nodes, but keeps the text's order.
    pub fn end_formatting(&mut self, name: Name) {
        let Some(index) = self.find_active(name) else { return self.end_other(name) };
        let (position, top) = (self.active[index].position, *self.stack.top());
        if !self.active[index].is_open(&self.stack) {
            self.unlist(index);
        } else if position > top.scope {
            self.unlist(index);
            self.stack.forget(position);
            self.stack.close(position.max(top.special + 1));
        }
    }
}
