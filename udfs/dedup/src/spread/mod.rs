//! Runs a method as three phases, which different machines can do.
//!
//! A [`Dealer`] deals the keys of one part of the rows into shares, so that rows which match meet
//! in at least one. A [`Matcher`] searches some shares of all parts. The [`Decider`] gathers what
//! the matchers have found. They exchange bare records, whose numbers are 8 little-endian bytes.
//!
//! | Method | A dealer's record | Its share | A matcher's record |
//! | --- | --- | --- | --- |
//! | `Exact`, `MinHash` | a band's key, as two numbers | the top bits of the first | two rows |
//! | with `min_similarity` | a row and its signature | 0 | two rows |
//! | `SimHash` | a hash and its row | one for each block of the hash | two rows |
//! | `Lines` | a line's key and its index | as for a band | a row and an index |

mod dealer;
mod decider;
mod matcher;
mod records;
mod shares;

use std::io;
use std::sync::{PoisonError, RwLock};

use dj_sql_core::Method;

pub use self::dealer::Dealer;
pub use self::decider::Decider;
pub use self::matcher::Matcher;
pub use self::shares::SHARES;
use crate::cluster::Banding;
use crate::{key, misuse};

/// What a method deals: a row of the table above.
enum Scheme {
    Bands(Banding),
    Signatures(Banding),
    SimHashes { distance: u32 },
    Lines { threshold: u64 },
}

impl Scheme {
    /// None if the method is degenerate, or the rows do not fit in a key.
    fn of(method: Method, rows: u64) -> Option<Self> {
        key::end_of_rows(0, rows).ok()?;
        match method {
            Method::SimHash { distance } => Some(Self::SimHashes { distance }),
            Method::Lines { threshold } => Some(Self::Lines { threshold }),
            Method::MinHash { min_similarity: Some(_), .. } => {
                Banding::of(method).map(Self::Signatures)
            }
            Method::Exact | Method::MinHash { .. } => Banding::of(method).map(Self::Bands),
        }
    }
}

/// What several threads add to, until one takes it. None after that, or if there is no [`Scheme`].
struct Open<T>(RwLock<Option<T>>);

impl<T> Open<T> {
    fn with(&self, add: impl FnOnce(&T) -> io::Result<()>) -> io::Result<()> {
        add(self.0.read().unwrap_or_else(PoisonError::into_inner).as_ref().ok_or_else(closed)?)
    }

    fn take(&self) -> io::Result<T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner).take().ok_or_else(closed)
    }
}

fn closed() -> io::Error {
    misuse("This phase is finished, or its method has empty bands, or it has over 2^40 rows.")
}

fn other_method() -> io::Error {
    misuse("This call is for another method: rows are clustered, and lines are counted.")
}
