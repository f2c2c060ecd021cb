//! Links the SimHashes that differ in few bits, however many there are.

use std::io;
use std::sync::Mutex;

use super::nearby::Nearby;
use super::pairs::Pairs;
use super::pigeonhole::{self, SAMPLE};
use crate::spill::{Buckets, List, Scratch, lock, nested};

/// The most hashes in one task, so that all threads have work.
const TASK: usize = 1 << 16;

pub struct SimHashes {
    scratch: Scratch,
    distance: u32,
    /// A scrambled hash, and its row.
    hashes: Buckets<2>,
}

impl SimHashes {
    pub fn new(scratch: &Scratch, distance: u32) -> Self {
        let hashes = Buckets::up_to(scratch, scratch.memory() / 8 * 3, u64::MAX);
        Self { scratch: scratch.clone(), distance, hashes }
    }

    pub fn add<'a>(&self, signed: impl Iterator<Item = (u64, &'a [u8])>) -> io::Result<()> {
        let mut signed = signed.filter_map(|(row, bytes)| Some((row, *bytes.first_chunk()?)));
        self.hashes.feed(|out| {
            signed.try_for_each(|(row, hash)| out.push([scramble(u64::from_le_bytes(hash)), row]))
        })
    }

    pub fn link(self, links: &Pairs) -> io::Result<()> {
        let Self { scratch, distance, hashes } = self;
        let (threads, memory) = (scratch.threads(), scratch.memory());
        let batch = (memory / 1024 / threads).clamp(1, 4096);
        let distinct = Mutex::new(List::new(&scratch, memory / 16));
        let keep = |firsts: &mut Vec<[u64; 2]>| {
            let mut distinct = lock(&distinct);
            firsts.drain(..).try_for_each(|first| distinct.push(first))
        };
        scratch.run(threads, hashes.count(), |bucket| {
            let (mut first, mut firsts) = (None::<[u64; 2]>, Vec::new());
            links.feed(|out| {
                hashes.drain_sorted(bucket, memory / 4 / threads, |[hash, row]| {
                    if let Some([_, first]) = first.filter(|&[first, _]| first == hash) {
                        return out.link(first, row);
                    }
                    first = Some([hash, row]);
                    firsts.extend((distance > 0).then(|| [unscramble(hash), row]));
                    if firsts.len() == batch { keep(&mut firsts) } else { Ok(()) }
                })
            })?;
            keep(&mut firsts)
        })?;
        drop(hashes);
        let search = Search { scratch: &scratch, distance, links };
        search.link(&lock(&distinct), memory / 4 * 3, threads)
    }
}

struct Search<'a> {
    scratch: &'a Scratch,
    distance: u32,
    links: &'a Pairs,
}

impl Search<'_> {
    /// Each of the set is a distinct hash and its row.
    fn link(&self, set: &List<2>, memory: usize, threads: usize) -> io::Result<()> {
        let block = (memory / threads / 128).clamp(2, TASK);
        if set.len() <= 2 * block {
            return self.link_held(&set.read(0..set.len())?);
        }
        let mut sample = Vec::new();
        for at in (0..set.len()).step_by(set.len().div_ceil(SAMPLE)) {
            sample.push(set.read(at..at + 1)?[0][0]);
        }
        if let Some(tables) = pigeonhole::tables(&sample, set.len(), self.distance) {
            return tables.into_iter().try_for_each(|mask| self.split(set, mask, memory, threads));
        }
        self.scratch.run(threads, set.len().div_ceil(block), |task| {
            let start = task * block;
            (0..start).step_by(block).try_for_each(|earlier| {
                let mut both = set.read(earlier..earlier + block)?;
                both.append(&mut set.read(start..start + block)?);
                self.link_held(&both)
            })
        })
    }

    fn link_held(&self, set: &[[u64; 2]]) -> io::Result<()> {
        self.links.feed(|out| Nearby::new(self.scratch, self.distance).link(set, out))
    }

    /// Searches each group of hashes that are equal under `mask`.
    fn split(&self, set: &List<2>, mask: u64, memory: usize, threads: usize) -> io::Result<()> {
        // An oversized digit would cost more in empty buckets than a small set does in hashes.
        let table = Buckets::up_to(self.scratch, (memory / 2).min(set.len() << 10), u64::MAX);
        self.scratch.run(threads, set.len().div_ceil(TASK), |task| {
            table.feed(|out| {
                let place = |[hash, row]: [u64; 2]| out.push([scramble(hash & mask), hash, row]);
                set.scan(task * TASK..(task + 1) * TASK, place)
            })
        })?;
        let memory = if threads == 1 { nested(memory) } else { memory / 2 / threads };
        self.scratch.run(threads, table.count(), |bucket| {
            let mut nearby = Nearby::new(self.scratch, self.distance);
            let (key, member) = (|[key, ..]: [u64; 3]| key, |[_, rest @ ..]: [u64; 3]| rest);
            self.links.feed(|out| {
                table.drain_groups(bucket, memory / 2, key, member, |group| match group.held() {
                    Some(group) => nearby.link(group, out),
                    None => self.link(group, nested(memory), 1),
                })
            })
        })
    }
}

const SCRAMBLER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Spreads skewed hashes evenly over the buckets, and keeps distinct ones distinct.
fn scramble(hash: u64) -> u64 {
    (hash ^ hash >> 32).wrapping_mul(SCRAMBLER)
}

fn unscramble(scrambled: u64) -> u64 {
    const INVERSE: u64 = 0xf1de_83e1_9937_733d;
    const { assert!(INVERSE.wrapping_mul(SCRAMBLER) == 1) };
    let folded = scrambled.wrapping_mul(INVERSE);
    folded ^ folded >> 32
}
