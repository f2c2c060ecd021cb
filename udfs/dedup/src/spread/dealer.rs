//! Deals the keys of one part of the rows into shares.

use std::io::{self, Write};

use dj_sql_core::Method;

use super::shares::{self, SHARES};
use super::{Open, Scheme, other_method, records};
use crate::cluster::{Banding, signed_rows};
use crate::key::ROW_MASK;
use crate::lines;
use crate::spill::{Buckets, Scratch, Table, Workspace};

/// Phase 1, once for each part of the data. Rows are numbered from 0 within the part.
///
/// What it writes depends only on the rows, so a part can be dealt again.
pub struct Dealer {
    scratch: Scratch,
    hand: Open<Hand>,
}

/// Every record starts with its share.
enum Hand {
    Bands { banding: Banding, keys: Buckets<2> },
    Signatures { width: usize, rows: Buckets<1>, signatures: Table },
    SimHashes { distance: u32, hashes: Buckets<2> },
    Lines(Buckets<3>),
}

impl Dealer {
    /// Touches no disk until it has to.
    pub fn new(method: Method, workspace: Workspace) -> Self {
        let scratch = Scratch::new(workspace);
        let (eighth, most) = (scratch.memory() / 8, scratch.memory() / 4 * 3);
        let keys = || Buckets::up_to(&scratch, most, u64::MAX);
        let hand = Scheme::of(method, 0).map(|scheme| match scheme {
            Scheme::Bands(banding) => Hand::Bands { banding, keys: keys() },
            Scheme::Signatures(Banding { width, .. }) => Hand::Signatures {
                width,
                rows: Buckets::up_to(&scratch, eighth, 0),
                signatures: Table::new(&scratch, most - eighth),
            },
            Scheme::SimHashes { distance } => Hand::SimHashes { distance, hashes: keys() },
            Scheme::Lines { .. } => Hand::Lines(Buckets::up_to(&scratch, most, u64::MAX)),
        });
        Self { scratch, hand: Open(hand.into()) }
    }

    /// As [`Clusterer::add`](crate::Clusterer::add), without ranks. Several threads may add, in any
    /// order.
    pub fn add(&self, first_row: u64, signatures: &[u8], valid: Option<&[bool]>) -> io::Result<()> {
        let signed = |width| signed_rows(first_row, width, signatures, valid);
        self.hand.with(|hand| match hand {
            Hand::Bands { banding, keys } => keys.feed(|out| {
                signed(banding.width)?
                    .flat_map(|(row, signature)| banding.keys(row, signature))
                    .try_for_each(|key| out.push(key))
            }),
            Hand::Signatures { width, rows, signatures: all } => {
                rows.feed(|out| signed(*width)?.try_for_each(|(row, _)| out.push([row])))?;
                all.write(first_row * *width as u64, signatures)
            }
            Hand::SimHashes { distance, hashes } => hashes.feed(|out| {
                let mut chosen = Vec::new();
                signed(8)?.try_for_each(|(row, signature)| {
                    let [hash] = records::numbers(signature);
                    shares::of_simhash(hash, *distance, &mut chosen);
                    chosen.iter().try_for_each(|&to| out.push([shares::start(to) | row, hash]))
                })
            }),
            Hand::Lines(_) => Err(other_method()),
        })
    }

    /// As [`LineCounter::add`](crate::LineCounter::add), for [`Method::Lines`].
    pub fn add_lines<'a>(
        &self,
        first_row: u64,
        signatures: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> io::Result<()> {
        self.hand.with(|hand| match hand {
            Hand::Lines(keys) => lines::add_keys(keys, first_row, signatures).map(drop),
            _ => Err(other_method()),
        })
    }

    /// Writes the shares one after the other, once. The caller buffers and flushes `out`.
    ///
    /// Returns `SHARES + 1` byte offsets: where each share starts, and the end.
    pub fn finish(&self, out: &mut dyn Write) -> io::Result<Vec<u64>> {
        let (hand, memory) = (self.hand.take()?, self.scratch.memory() / 4);
        self.scratch.proceed()?;
        let mut offsets = vec![0; SHARES + 1];
        let mut count = |first: u64, bytes: usize| offsets[shares::of(first) + 1] += bytes as u64;
        match hand {
            Hand::Bands { keys, .. } => keys.drain_all_sorted(memory, |key| {
                count(key[0], size_of_val(&key));
                records::write(out, key)
            }),
            Hand::Signatures { width, rows, signatures } => {
                let mut signature = Vec::new();
                rows.drain_all_sorted(memory, |[row]| {
                    count(shares::start(0), 8 + width);
                    signature.resize(width, 0);
                    signatures.read(row * width as u64, &mut signature)?;
                    records::write(out, [row])?;
                    out.write_all(&signature)
                })
            }
            Hand::SimHashes { hashes, .. } => hashes.drain_all_sorted(memory, |[first, hash]| {
                let record = [hash, first & ROW_MASK];
                count(first, size_of_val(&record));
                records::write(out, record)
            }),
            Hand::Lines(lines) => lines.drain_all_sorted(memory, |line| {
                count(line[0], size_of_val(&line));
                records::write(out, line)
            }),
        }?;
        (0..SHARES).for_each(|share| offsets[share + 1] += offsets[share]);
        Ok(offsets)
    }
}
