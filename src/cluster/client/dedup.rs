//! A deduplicator's rounds: every piece deals its keys, matchers take shares of those, and one task decides.

use datafusion::common::Result;
use dj_sql_dedup::SHARES;

use super::errand::products;
use super::strategy::{Piece, Strategy};
use crate::cluster::depot::Extent;
use crate::cluster::task::{Dealt, End, Feed, Judged, Task};
use crate::exec::dedup::Dedup;
use crate::exec::stage::Stage;

/// The keys of one matcher, in tasks' worth of bytes. It reads a little of every piece, and what it
/// finds may have been found by another. So few large ones are better than many small.
const KEYS_PER_MATCHER: u64 = 2;

/// Where each of `parts` starts, and then the rows of all.
fn first_rows<'a>(parts: impl Iterator<Item = &'a Dealt>) -> Vec<u64> {
    parts.fold(vec![0], |mut starts, part| {
        starts.push(starts[starts.len() - 1] + part.rows);
        starts
    })
}

impl Strategy {
    /// The pieces of the rows that the deduplicator at `dedup` gives.
    pub async fn deduplicate(&self, dedup: usize) -> Result<Vec<Piece>> {
        let stage = self.tree.get::<Dedup>(dedup)?;
        let activity = &stage.ledger().steps[0].op;
        let pieces = self.all_of(self.child(dedup)).await?;
        let origins: Vec<_> = pieces.iter().map(|piece| (piece.span, piece.bytes)).collect();
        let parts: Vec<Dealt> = products(self.run_rows(dedup, pieces, End::Deal).await?)?;
        let tasks = (0..stage.saved_files()).map(|index| (Task::DealSaved { dedup, index }, 0));
        let saved: Vec<Dealt> = self.round(activity, tasks.collect(), Vec::new()).await?;

        let starts = first_rows(saved.iter().chain(&parts));
        let (old, rows) = (starts[saved.len()], starts[starts.len() - 1]);
        let keys: Vec<_> =
            saved.iter().chain(&parts).map(|it| it.keys.clone()).zip(starts).collect();
        let bytes: u64 = keys.iter().map(|(keys, _)| keys.len()).sum();
        let size =
            self.sizing.bytes(origins.iter().map(|it| it.1).sum()).saturating_mul(KEYS_PER_MATCHER);
        let count = (bytes.div_ceil(size) as usize).clamp(1, SHARES);
        let tasks = (0..count).map(|index| {
            let shares = index * SHARES / count..(index + 1) * SHARES / count;
            (Task::Match { dedup, shares, rows }, bytes / count as u64)
        });
        let found = self.round(activity, tasks.collect(), keys).await?;

        let task = Task::Decide { dedup, found, old, parts: parts.clone() };
        let rulings: Vec<Vec<Extent>> = self.round(activity, vec![(task, 0)], Vec::new()).await?;
        let starts = first_rows(parts.iter());
        let all = parts.into_iter().zip(rulings.concat()).zip(starts).zip(origins);
        let piece = |(((part, rulings), first_row), (span, bytes)): (((Dealt, _), _), _)| {
            let judged = Judged { stored: part.stored, rulings, first_row, span };
            Piece { feeds: vec![(dedup, Feed::Judged(vec![judged]))], span, bytes }
        };
        Ok(all.map(piece).collect())
    }
}
