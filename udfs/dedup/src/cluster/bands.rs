//! Links the rows that are equal in a band. An exact signature is a single band.

use std::io;
use std::sync::Mutex;

use super::banding::Banding;
use super::joined::Joined;
use super::pairs::Pairs;
use super::similar::Similarity;
use crate::key::{self, Key};
use crate::spill::{Buckets, List, Scratch, lock};

pub struct Bands {
    scratch: Scratch,
    banding: Banding,
    keys: Buckets<2>,
    /// Whole signatures that were seen lately. A copy of one costs a link, and no key in any band.
    recent: Vec<Mutex<Option<Key>>>,
    copies: Mutex<List<2>>,
    similarity: Option<Similarity>,
}

impl Bands {
    pub fn new(scratch: &Scratch, banding: Banding) -> Self {
        let Banding { width, count, min_similarity, .. } = banding;
        let memory = scratch.memory();
        let similarity = min_similarity.map(|least| Similarity::new(scratch, width, least));
        // If not even equal signatures are similar enough, there is nothing to look for.
        let count = if matches!(similarity, Some(None)) { 0 } else { count };
        let slots = if count > 1 { (memory / 1024).clamp(1, 1 << 14) } else { 0 };
        Self {
            scratch: scratch.clone(),
            banding: Banding { count, ..banding },
            keys: Buckets::up_to(scratch, memory / 8 * 3, u64::MAX),
            recent: (0..slots).map(|_| Mutex::default()).collect(),
            copies: Mutex::new(List::new(scratch, memory / 32)),
            similarity: similarity.flatten(),
        }
    }

    /// Keeps whole signatures, if they will be compared.
    pub fn store(&self, first_row: u64, signatures: &[u8]) -> io::Result<()> {
        let Some(similarity) = &self.similarity else { return Ok(()) };
        similarity.signatures.write(first_row * self.banding.width as u64, signatures)
    }

    pub fn add<'a>(&self, signed: impl Iterator<Item = (u64, &'a [u8])>) -> io::Result<()> {
        let mut copies = Vec::new();
        self.keys.feed(|keys| {
            for (row, signature) in signed {
                if let Some(original) = self.recall(row, signature) {
                    copies.push([row, original]);
                    continue;
                }
                self.banding.keys(row, signature).try_for_each(|key| keys.push(key))?;
            }
            Ok(())
        })?;
        let mut all = lock(&self.copies);
        copies.into_iter().try_for_each(|copy| all.push(copy))
    }

    /// Adds keys that were made elsewhere.
    pub fn add_keys(&self, mut keys: impl Iterator<Item = io::Result<Key>>) -> io::Result<()> {
        self.keys.feed(|out| keys.try_for_each(|key| out.push(key?)))
    }

    /// A recent row with this signature. If there is none, this one is remembered.
    fn recall(&self, row: u64, signature: &[u8]) -> Option<u64> {
        if self.recent.is_empty() {
            return None;
        }
        let whole = key::new(signature, 0, row);
        let mut slot = lock(&self.recent[whole[0] as usize % self.recent.len()]);
        let original = slot.filter(|&seen| key::hash(seen) == key::hash(whole));
        *slot = original.or(Some(whole));
        original.map(key::row)
    }

    pub fn link(self, links: &Pairs, rows: u64) -> io::Result<()> {
        let Self { scratch, keys, similarity, copies, .. } = self;
        links.feed(|out| lock(&copies).for_each(|[copy, original]| out.link(copy, original)))?;
        drop(copies);
        let (threads, memory) = (scratch.threads(), scratch.memory() / 4 / scratch.threads());
        // Near-copies meet in many bands, and one link is enough.
        let remembered = if self.banding.count > 1 { scratch.memory() / 8 } else { 0 };
        let joined = Joined::new(remembered, rows, keys.records());
        scratch.run(threads, keys.count(), |bucket| {
            links.feed(|out| {
                let mut link = |a, b| if joined.join(a, b) { out.link(a, b) } else { Ok(()) };
                let Some(similarity) = &similarity else {
                    let mut first = None;
                    return keys.drain_sorted(bucket, memory, |next| match first {
                        Some(first) if key::hash(first) == key::hash(next) => {
                            link(key::row(first), key::row(next))
                        }
                        _ => {
                            first = Some(next);
                            Ok(())
                        }
                    });
                };
                let member = |record| [key::row(record)];
                keys.drain_groups(bucket, memory / 2, key::hash, member, |group| {
                    if joined.all(group)? {
                        return Ok(());
                    }
                    similarity.link(group, memory / 2, &mut link)
                })
            })
        })
    }
}
