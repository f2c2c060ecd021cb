//! Decides from what all the matchers have found.

use std::io::{self, Read};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use dj_sql_core::Method;

use super::{Scheme, closed, other_method, records};
use crate::cluster::{Decisions, Links, Rank};
use crate::lines::Removals;
use crate::spill::{Buckets, Scratch, Table, Workspace};

/// Phase 3, once. It sees no key, only what the matchers have found.
pub struct Decider {
    scratch: Scratch,
    rows: u64,
    /// None if there is no [`Scheme`].
    found: Option<Found>,
    ranks: Table,
    ranked: AtomicBool,
}

enum Found {
    Links(Links),
    Places(Buckets<2>),
}

impl Decider {
    /// `rows` are those of all parts together.
    pub fn new(method: Method, rows: u64, workspace: Workspace) -> Self {
        let scratch = Scratch::new(workspace);
        let memory = scratch.memory();
        let found = Scheme::of(method, rows).map(|scheme| match scheme {
            Scheme::Lines { .. } => Found::Places(Buckets::up_to(&scratch, memory / 2, rows)),
            _ => Found::Links(Links::new(&scratch, rows)),
        });
        let ranks = Table::new(&scratch, memory / 16);
        Self { scratch, rows, found, ranks, ranked: false.into() }
    }

    /// Reads one matcher's output to its end. Several threads may do so, in any order. After an
    /// error, some of it has been added.
    pub fn add(&self, found: &mut dyn Read) -> io::Result<()> {
        let all = self.found.as_ref().ok_or_else(closed)?;
        let row = |row| records::row(0, row, self.rows);
        records::read(&self.scratch, found, 16, |chunk| {
            let mut chunk = chunk.map(records::numbers::<2>);
            match all {
                Found::Links(links) => {
                    links.pairs.feed(|out| chunk.try_for_each(|[a, b]| out.link(row(a)?, row(b)?)))
                }
                Found::Places(places) => places.feed(|out| {
                    chunk.try_for_each(|[at, index]| {
                        out.push([row(at)?, records::line_index(index)?])
                    })
                }),
            }
        })
    }

    /// Takes the ranks of the rows from `first_row` on. Without any, a cluster keeps its first row.
    pub fn rank(&self, first_row: u64, ranks: &[Rank]) -> io::Result<()> {
        let Found::Links(_) = self.found.as_ref().ok_or_else(closed)? else {
            return Err(other_method());
        };
        // The end of the ranks may be the end of the rows.
        records::row(first_row, ranks.len() as u64, self.rows + 1)?;
        self.ranked.store(true, Relaxed);
        self.ranks.write(first_row * size_of::<Rank>() as u64, ranks.as_flattened())
    }

    /// As [`Clusterer::finish`](crate::Clusterer::finish).
    pub fn clusters(self, old: u64, describe: bool) -> io::Result<Decisions> {
        let Found::Links(links) = self.found.ok_or_else(closed)? else {
            return Err(other_method());
        };
        self.scratch.proceed()?;
        Decisions::new(links, self.ranked.into_inner().then_some(self.ranks), old, describe)
    }

    /// As [`LineCounter::finish`](crate::LineCounter::finish).
    pub fn removals(self) -> io::Result<Removals> {
        let Found::Places(places) = self.found.ok_or_else(closed)? else {
            return Err(other_method());
        };
        self.scratch.proceed()?;
        Removals::new(&self.scratch, places)
    }
}
