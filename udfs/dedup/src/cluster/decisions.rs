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
    clusters: Option<Clusters>,
}

/// For each row, the first row and the size of its cluster.
struct Clusters {
    roots: Table,
    sizes: Table,
}

impl Decisions {
    pub(super) fn new(
        links: Links,
        ranks: Option<Table>,
        old: u64,
        describe: bool,
    ) -> io::Result<Self> {
        let blocks = links.blocks.clone();
        let kept = blocks.table();
        if ranks.is_none() && !describe {
            links.parents(|start, parents| kept.write(start / 8, &root_bits(start, parents)))?;
            return Ok(Self { blocks, kept, clusters: None });
        }
        let roots = links.roots()?;
        let clusters = Clusters { sizes: forest::sizes(&blocks, &roots)?, roots };
        let flips = blocks.mail();
        if let Some(ranks) = ranks {
            depose_roots(&blocks, &clusters, &ranks, old, &flips)?;
        }
        for (index, rows) in blocks.iter() {
            let start = rows.start;
            let mut bits = root_bits(start, &clusters.roots.read_numbers(rows)?);
            flips.for_each(&flips.take(index), |[row]| {
                bits[(row - start) as usize / 8] ^= 1 << (row % 8);
                Ok(())
            })?;
            kept.write(start / 8, &bits)?;
        }
        Ok(Self { blocks, kept, clusters: describe.then_some(clusters) })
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
        let Some(Clusters { roots, sizes }) = &self.clusters else {
            return Err(misuse("The clusters were not described."));
        };
        Ok(roots.read_numbers(rows.clone())?.into_iter().zip(sizes.read_numbers(rows)?).collect())
    }

    /// All the bytes that were written to temporary files. Not all of them were there at once.
    pub fn spilled_bytes(&self) -> u64 {
        self.blocks.scratch.spilled_bytes()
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

/// Where the best row of a new cluster is not its first, sends both to `flips`.
fn depose_roots(
    blocks: &Blocks,
    clusters: &Clusters,
    ranks: &Table,
    old: u64,
    flips: &Buckets<1>,
) -> io::Result<()> {
    let Blocks { scratch, rows, .. } = blocks;
    let contest = Buckets::up_to(scratch, scratch.memory() / 4, *rows);
    let step = (scratch.memory() / 1024).clamp(1, 1 << 14);
    contest.feed(|out| {
        for start in (old..*rows).step_by(step) {
            scratch.proceed()?;
            let rows = start..(start + step as u64).min(*rows);
            let roots = clusters.roots.read_numbers(rows.clone())?;
            let sizes = clusters.sizes.read_numbers(rows.clone())?;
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
                    out.push([root])?;
                    out.push([row])?;
                }
                Ok(())
            })
        })
    })
}

const RANK_WORDS: u64 = size_of::<Rank>() as u64 / 8;
