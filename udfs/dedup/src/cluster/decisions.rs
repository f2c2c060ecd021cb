//! Which row of each cluster stays.

use std::io;
use std::ops::Range;

use super::Rank;
use super::forest::{self, Blocks, Links};
use crate::misuse;
use crate::spill::{Buckets, Table};

/// What a [`Clusterer`](crate::Clusterer) found. Several threads may read it at once.
pub struct Decisions {
    blocks: Blocks,
    /// A bit for each row.
    kept: Table,
    /// For each row, the first row of its cluster.
    roots: Table,
    /// For each row, the size of its cluster.
    sizes: Option<Table>,
    /// For a first row that does not stay, the row that does. Any other has 0.
    winners: Table,
}

impl Decisions {
    pub(crate) fn new(
        links: Links,
        ranks: Option<Table>,
        old: u64,
        describe: bool,
    ) -> io::Result<Self> {
        let (blocks, roots) = (links.blocks.clone(), links.roots()?);
        let sizes =
            (describe || ranks.is_some()).then(|| forest::sizes(&blocks, &roots)).transpose()?;
        let this = Self { kept: blocks.table(), winners: blocks.table(), blocks, roots, sizes };
        let flips = this.blocks.mail();
        if let (Some(ranks), Some(sizes)) = (ranks, &this.sizes) {
            this.depose_roots(sizes, &ranks, old, &flips)?;
        }
        for (index, rows) in this.blocks.iter() {
            let start = rows.start;
            let mut bits = root_bits(start, &this.roots.read_numbers(rows)?);
            flips.for_each(&flips.take(index), |[row, winner]| {
                bits[(row - start) as usize / 8] ^= 1 << (row % 8);
                if row == winner { Ok(()) } else { this.winners.write_numbers(row, &[winner]) }
            })?;
            this.kept.write(start / 8, &bits)?;
        }
        Ok(this)
    }

    /// Whether each of the rows stays.
    pub fn kept(&self, rows: Range<u64>) -> io::Result<Vec<bool>> {
        self.check(&rows)?;
        let first = rows.start / 8;
        let mut bits = vec![0; (rows.end.div_ceil(8) - first) as usize];
        self.kept.read(first, &mut bits)?;
        Ok(rows.map(|row| bits[(row / 8 - first) as usize] >> (row % 8) & 1 == 1).collect())
    }

    /// Each row's cluster, as its first row and its size. It needs `describe`.
    pub fn clusters(&self, rows: Range<u64>) -> io::Result<Vec<(u64, u64)>> {
        self.check(&rows)?;
        let sizes =
            self.sizes.as_ref().ok_or_else(|| misuse("The clusters were not described."))?;
        let roots = self.roots.read_numbers(rows.clone())?;
        Ok(roots.into_iter().zip(sizes.read_numbers(rows)?).collect())
    }

    /// For each of the rows, the row of its cluster that stays.
    pub fn stayers(&self, rows: Range<u64>) -> io::Result<Vec<u64>> {
        let (kept, roots) = (self.kept(rows.clone())?, self.roots.read_numbers(rows.clone())?);
        let stayer = |((row, is_kept), root)| match is_kept {
            true => Ok(row),
            // A winner comes after its cluster's first row.
            false => Ok(self.winners.read_numbers(root..root + 1)?[0].max(root)),
        };
        rows.zip(kept).zip(roots).map(stayer).collect()
    }

    /// All the bytes that were written to temporary files. Not all of them were there at once.
    pub fn spilled_bytes(&self) -> u64 {
        self.blocks.scratch.spilled_bytes()
    }

    /// Where the best row of a new cluster is not its first, sends both to `flips`, with the best.
    fn depose_roots(
        &self,
        sizes: &Table,
        ranks: &Table,
        old: u64,
        flips: &Buckets<2>,
    ) -> io::Result<()> {
        let Blocks { scratch, rows, .. } = &self.blocks;
        let contest = Buckets::up_to(scratch, scratch.memory() / 4, *rows);
        let step = (scratch.memory() / 1024).clamp(1, 1 << 14);
        contest.feed(|out| {
            for start in (old..*rows).step_by(step) {
                scratch.proceed()?;
                let rows = start..(start + step as u64).min(*rows);
                let roots = self.roots.read_numbers(rows.clone())?;
                let sizes = sizes.read_numbers(rows.clone())?;
                let words = ranks.read_numbers(rows.start * RANK_WORDS..rows.end * RANK_WORDS)?;
                for (place, rank) in words.as_chunks().0.iter().enumerate() {
                    if sizes[place] > 1 && roots[place] >= old {
                        let [a, b, c, d] = rank.map(u64::from_be);
                        out.push([roots[place], a, b, c, d, start + place as u64])?;
                    }
                }
            }
            Ok(())
        })?;
        let threads = scratch.threads();
        scratch.run(threads, contest.count(), |bucket| {
            let mut decided = None;
            flips.feed(|out| {
                contest.drain_sorted(bucket, scratch.memory() / 4 / threads, |[root, .., row]| {
                    if decided.replace(root) != Some(root) && row != root {
                        out.push([root, row])?;
                        out.push([row, row])?;
                    }
                    Ok(())
                })
            })
        })
    }

    fn check(&self, rows: &Range<u64>) -> io::Result<()> {
        let decided = rows.start <= rows.end && rows.end <= self.blocks.rows;
        decided.then_some(()).ok_or_else(|| misuse("Those rows were not decided on."))
    }
}

/// A bit for each row from `start` on, which is set if it is its own parent.
fn root_bits(start: u64, parents: &[u64]) -> Vec<u8> {
    let mut bits = vec![0; parents.len().div_ceil(8)];
    for (place, &parent) in parents.iter().enumerate() {
        bits[place / 8] |= u8::from(parent == start + place as u64) << (place % 8);
    }
    bits
}

const RANK_WORDS: u64 = size_of::<Rank>() as u64 / 8;
