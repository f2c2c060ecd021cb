//! Groups rows into the connected components of their signatures' matches.
//!
//! Each method turns signatures into links between rows. The links make a forest whose roots are
//! the clusters' first rows, and the decisions are read off that.

mod banding;
mod bands;
mod decisions;
mod forest;
mod joined;
mod nearby;
mod pairs;
mod pigeonhole;
mod simhash;
mod similar;

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{PoisonError, RwLock};

use dj_sql_core::Method;

pub use self::banding::Banding;
pub use self::bands::Bands;
pub use self::decisions::Decisions;
pub use self::forest::Links;
pub use self::joined::Joined;
pub use self::pairs::Pairs;
pub use self::simhash::SimHashes;
use crate::spill::{Scratch, Table, Workspace};
use crate::{key, misuse};

/// Compared as bytes. The row with the least stays, and of equals the first.
pub type Rank = [u8; 32];

/// The width of a signature, unless it varies.
pub fn signature_bytes(method: Method) -> Option<usize> {
    match method {
        Method::Exact => Some(16),
        Method::MinHash { permutations, .. } => Some(permutations.saturating_mul(4)),
        Method::SimHash { .. } => Some(8),
        Method::Lines { .. } => None,
    }
}

/// Finds the clusters of rows, by any [`Method`] but `Lines`.
pub struct Clusterer {
    scratch: Scratch,
    width: usize,
    /// None if it is finished, or the method does not cluster.
    open: RwLock<Option<(Index, Table)>>,
    ranked: AtomicBool,
    end: AtomicU64,
}

enum Index {
    Bands(Box<Bands>),
    SimHashes(SimHashes),
}

impl Clusterer {
    /// Touches no disk until it has to.
    pub fn new(method: Method, workspace: Workspace) -> Self {
        let scratch = Scratch::new(workspace);
        let width = signature_bytes(method).unwrap_or(0);
        let index = match method {
            Method::SimHash { distance } => {
                Some(Index::SimHashes(SimHashes::new(&scratch, distance)))
            }
            _ => Banding::of(method)
                .map(|banding| Index::Bands(Box::new(Bands::new(&scratch, banding)))),
        };
        let open = index.map(|index| (index, Table::new(&scratch, scratch.memory() / 16)));
        Self { scratch, width, open: open.into(), ranked: false.into(), end: 0.into() }
    }

    /// Adds the rows from `first_row` on, each once. Several threads may do so, in any order.
    ///
    /// `signatures` are fixed-width and little-endian. A row whose `valid` is false has no
    /// signature, and is a cluster of its own.
    pub fn add(
        &self,
        first_row: u64,
        signatures: &[u8],
        valid: Option<&[bool]>,
        ranks: Option<&[Rank]>,
    ) -> io::Result<()> {
        let open = self.open.read().unwrap_or_else(PoisonError::into_inner);
        let (index, all_ranks) = open.as_ref().ok_or_else(closed)?;
        let count = signatures.len() / self.width;
        if ranks.is_some_and(|ranks| ranks.len() != count) {
            return Err(uneven());
        }
        let signed = signed_rows(first_row, self.width, signatures, valid)?;
        self.end.fetch_max(first_row + count as u64, Relaxed);
        if let Some(ranks) = ranks {
            self.ranked.store(true, Relaxed);
            all_ranks.write(first_row * size_of::<Rank>() as u64, ranks.as_flattened())?;
        }
        match index {
            Index::Bands(bands) => {
                bands.store(first_row, signatures)?;
                bands.add(signed)
            }
            Index::SimHashes(hashes) => hashes.add(signed),
        }
    }

    /// Decides on the rows `0..rows`, once. With `describe`, [`Decisions::clusters`] works too.
    ///
    /// The rows `0..old` came from saved signatures and have no ranks: a cluster that has one keeps
    /// its first row, and so none of its new ones.
    pub fn finish(&self, rows: u64, old: u64, describe: bool) -> io::Result<Decisions> {
        let open = self.open.write().unwrap_or_else(PoisonError::into_inner).take();
        let (index, ranks) = open.ok_or_else(closed)?;
        if key::end_of_rows(0, rows)? < self.end.load(Relaxed) {
            return Err(misuse("More rows were added than are to be decided on."));
        }
        self.scratch.proceed()?;
        let links = Links::new(&self.scratch, rows);
        match index {
            Index::Bands(bands) => bands.link(&links.pairs, rows)?,
            Index::SimHashes(hashes) => hashes.link(&links.pairs)?,
        }
        Decisions::new(links, self.ranked.load(Relaxed).then_some(ranks), old, describe)
    }
}

/// The valid rows from `first_row` on, each with its signature of `width` bytes.
pub fn signed_rows<'a>(
    first_row: u64,
    width: usize,
    signatures: &'a [u8],
    valid: Option<&[bool]>,
) -> io::Result<impl Iterator<Item = (u64, &'a [u8])>> {
    let count = signatures.len() / width;
    if !signatures.len().is_multiple_of(width) || valid.is_some_and(|valid| valid.len() != count) {
        return Err(uneven());
    }
    key::end_of_rows(first_row, count as u64)?;
    Ok((first_row..)
        .zip(signatures.chunks_exact(width))
        .filter(move |(row, _)| valid.is_none_or(|valid| valid[(row - first_row) as usize])))
}

fn uneven() -> io::Error {
    misuse("The signatures, flags and ranks are not for the same rows.")
}

fn closed() -> io::Error {
    misuse("The clusterer is finished, or its method does not cluster rows.")
}
