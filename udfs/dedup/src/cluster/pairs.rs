//! Where a search puts the links that it finds.

use std::io;

use crate::spill::{Buckets, Feed};

/// Pairs of rows that are in the same cluster, the later row first.
pub struct Pairs(pub Buckets<2>);

impl Pairs {
    /// Adds the links that `fill` makes. Several threads may do so at once.
    pub fn feed(&self, fill: impl FnOnce(&mut Linker) -> io::Result<()>) -> io::Result<()> {
        self.0.feed(|feed| fill(&mut Linker(feed)))
    }
}

pub struct Linker<'a, 'b>(&'a mut Feed<'b, 2>);

impl Linker<'_, '_> {
    pub fn link(&mut self, a: u64, b: u64) -> io::Result<()> {
        if a == b { Ok(()) } else { self.0.push([a.max(b), a.min(b)]) }
    }
}
