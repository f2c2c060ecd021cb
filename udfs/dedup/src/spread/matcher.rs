//! Searches some shares of all the parts.

use std::io::{self, Read, Write};

use dj_sql_core::Method;

use super::{Open, Scheme, records, shares};
use crate::cluster::{Bands, Joined, Pairs, SimHashes};
use crate::spill::{Buckets, Scratch, Workspace};
use crate::{key, lines};

/// Phase 2, once for each run of neighbouring shares.
pub struct Matcher {
    scratch: Scratch,
    rows: u64,
    index: Open<Index>,
}

enum Index {
    Bands(Box<Bands>),
    Signatures { width: usize, bands: Box<Bands> },
    SimHashes(SimHashes),
    Lines { threshold: u64, lines: Buckets<3> },
}

impl Matcher {
    /// `rows` are those of all parts together. Its cost depends on what is added, not on them.
    pub fn new(method: Method, rows: u64, workspace: Workspace) -> Self {
        let scratch = Scratch::new(workspace);
        let bands = |banding| Box::new(Bands::new(&scratch, banding));
        let index = Scheme::of(method, rows).map(|scheme| match scheme {
            Scheme::Bands(banding) => Index::Bands(bands(banding)),
            Scheme::Signatures(banding) => {
                Index::Signatures { width: banding.width, bands: bands(banding) }
            }
            Scheme::SimHashes { distance } => Index::SimHashes(SimHashes::new(&scratch, distance)),
            Scheme::Lines { threshold } => {
                let lines = Buckets::up_to(&scratch, scratch.memory() / 8 * 3, u64::MAX);
                Index::Lines { threshold, lines }
            }
        });
        Self { scratch, rows, index: Open(index.into()) }
    }

    /// Reads, to its end, its run of shares from the part whose row 0 is `first_row` of the whole.
    /// Several threads may do so, in any order. After an error, some of the keys have been added.
    pub fn add(&self, first_row: u64, keys: &mut dyn Read) -> io::Result<()> {
        let scratch = &self.scratch;
        let row_of = |offset| records::row(first_row, offset, self.rows);
        let key_of = |key| row_of(key::row(key)).map(|row| key::with_row(shares::mix(key), row));
        self.index.with(|index| match index {
            Index::Bands(bands) => records::read(scratch, keys, 16, |chunk| {
                bands.add_keys(chunk.map(|record| key_of(records::numbers(record))))
            }),
            Index::Signatures { width, bands } => {
                records::read(scratch, keys, width.saturating_add(8), |chunk| {
                    let signed = chunk.map(|record| {
                        let [offset] = records::numbers(record);
                        row_of(offset).map(|row| (row, &record[8..]))
                    });
                    add_signatures(bands, &signed.collect::<io::Result<Vec<_>>>()?)
                })
            }
            Index::SimHashes(hashes) => records::read(scratch, keys, 16, |chunk| {
                let signed = chunk.map(|record| {
                    let [_, offset] = records::numbers(record);
                    row_of(offset).map(|row| (row, &record[..8]))
                });
                hashes.add(signed.collect::<io::Result<Vec<_>>>()?.into_iter())
            }),
            Index::Lines { lines, .. } => records::read(scratch, keys, 24, |chunk| {
                lines.feed(|out| {
                    chunk.map(records::numbers::<3>).try_for_each(|[high, low, index]| {
                        let [high, low] = key_of([high, low])?;
                        out.push([high, low, records::line_index(index)?])
                    })
                })
            }),
        })
    }

    /// Writes what it has found, once, in 16 bytes each: links between rows, or for
    /// [`Method::Lines`] the places to remove. The caller buffers and flushes `out`.
    pub fn finish(&self, out: &mut dyn Write) -> io::Result<()> {
        let (index, scratch) = (self.index.take()?, &self.scratch);
        scratch.proceed()?;
        match index {
            Index::Bands(bands) | Index::Signatures { bands, .. } => {
                self.write_links(out, |pairs| bands.link(pairs, self.rows))
            }
            Index::SimHashes(hashes) => self.write_links(out, |pairs| hashes.link(pairs)),
            Index::Lines { threshold, lines } => {
                let places = lines::common_places(scratch, threshold, lines, self.rows)?;
                (0..places.count()).try_for_each(|bucket| {
                    places.for_each(&places.take(bucket), |place| records::write(out, place))
                })
            }
        }
    }

    /// Leaves out most of the links that others imply, because one machine reads them all.
    fn write_links(
        &self,
        out: &mut dyn Write,
        search: impl FnOnce(&Pairs) -> io::Result<()>,
    ) -> io::Result<()> {
        let memory = self.scratch.memory();
        let pairs = Pairs(Buckets::up_to(&self.scratch, memory / 8, self.rows));
        search(&pairs)?;
        let joined = Joined::new(memory / 4, self.rows, pairs.0.records() * 2);
        // In order, a row's links come together, so even a small cache still knows the row.
        pairs.0.drain_all_sorted(memory / 4, |[a, b]| {
            if joined.join(a, b) { records::write(out, [a, b]) } else { Ok(()) }
        })
    }
}

/// Stores neighbouring rows together, because each store may be a write to a file.
fn add_signatures(bands: &Bands, signed: &[(u64, &[u8])]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for run in signed.chunk_by(|a, b| a.0 + 1 == b.0) {
        bytes.clear();
        run.iter().for_each(|(_, signature)| bytes.extend_from_slice(signature));
        bands.store(run[0].0, &bytes)?;
    }
    bands.add(signed.iter().copied())
}
