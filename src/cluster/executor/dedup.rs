//! A deduplicator's phases, between the files of the depot.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use dj_sql_dedup::{Matcher, SHARES};
use dj_sql_formats::Content;
use futures::{StreamExt, TryStreamExt, stream};

use super::rows::{Bench, STORED};
use crate::cluster::depot::{Depot, Extent};
use crate::cluster::task::{Dealt, Judged};
use crate::exec::dedup::{Court, DECIDING_BYTES, Dealing, Dedup, Rulings, Sheet};
use crate::exec::stage::Stage;
use crate::pool::Flow;

/// The names of an attempt's files.
const KEYS: &str = "keys";
const SHEETS: [&str; 3] = ["ids", "ranks", "signatures"];
const FOUND: &str = "found";
const RULINGS: &str = "rulings";
/// How many pieces' keys are being fetched at once.
const FETCHES: usize = 16;

/// These `shares` of a file of keys, at whose end are their offsets.
fn open_shares(depot: &Depot, keys: &Extent, shares: &Range<usize>) -> io::Result<Content> {
    let index = keys.len().saturating_sub(8 * (SHARES as u64 + 1));
    let offsets = depot.read(&keys.part(index..keys.len()))?;
    let offset = |share: usize| offsets.as_chunks().0.get(share).copied().map(u64::from_le_bytes);
    match (offset(shares.start), offset(shares.end)) {
        (Some(start), Some(end)) if start <= end && end <= index => {
            depot.open(&keys.part(start..end))
        }
        _ => Err(io::Error::other(format!("{} is damaged", keys.file))),
    }
}

impl Bench<'_> {
    fn dealing(&self, dedup: usize) -> Result<Arc<Dealing>> {
        let [ids, ranks, signatures] = SHEETS.map(|name| self.attempt.create(name));
        Dealing::new(self.tree.get(dedup)?, [ids?, ranks?, signatures?], self.cancel)
    }

    async fn dealt(&self, dealing: Arc<Dealing>, stored: Extent) -> Result<Dealt> {
        let keys = self.attempt.create(KEYS)?;
        let rows = self.job.resources.pool.run(move || dealing.finish(keys)).await?;
        let [ids, ranks, signatures] = SHEETS.map(|name| self.attempt.extent(name));
        Ok(Dealt {
            rows,
            stored,
            keys: self.attempt.extent(KEYS)?,
            sheets: [ids?, ranks?, signatures?],
        })
    }

    pub async fn deal(&self, dedup: usize, batches: Flow<RecordBatch>) -> Result<Dealt> {
        let dealing = self.dealing(dedup)?;
        self.attempt.store(STORED, dealing.take(batches), &self.job.resources.pool).await?;
        self.dealt(dealing, self.attempt.extent(STORED)?).await
    }

    pub async fn deal_saved(&self, dedup: usize, index: usize) -> Result<Dealt> {
        let dealing = self.dealing(dedup)?;
        let dealing =
            self.job.resources.pool.run(move || dealing.take_saved(index).map(|()| dealing));
        self.dealt(dealing.await?, Extent::default()).await
    }

    pub async fn find_matches(
        &self,
        dedup: usize,
        keys: &[(Extent, u64)],
        shares: Range<usize>,
        rows: u64,
    ) -> Result<Extent> {
        let (stage, pool) = (self.tree.get::<Dedup>(dedup)?, &self.job.resources.pool);
        let workspace = self.job.workspace(DECIDING_BYTES, &self.cancel.0);
        let (matcher, depot) =
            (Arc::new(Matcher::new(stage.method()?, rows, workspace)), self.depot.clone());
        let open = move |(keys, first_row): (Extent, u64)| {
            let shares = shares.clone();
            depot.wait_on(move |depot| Ok((first_row, open_shares(depot, &keys, &shares)?)))
        };
        let (adding, timed, depot) = (matcher.clone(), stage.clone(), self.depot.clone());
        let add = move |(first_row, mut keys): (u64, Content)| {
            timed.ledger().timed(|| adding.add(first_row, &mut keys)).map_err(|it| depot.error(it))
        };
        let opened = stream::iter(keys.to_vec()).map(open).buffered(FETCHES).boxed();
        pool.map(opened, |_| 0, add).try_collect::<()>().await?;
        let (mut out, depot) = (BufWriter::new(self.attempt.create(FOUND)?), self.depot.clone());
        let finish = move || matcher.finish(&mut out).and_then(|()| out.flush());
        pool.run(move || stage.ledger().timed(finish).map_err(|it| depot.error(it))).await?;
        self.attempt.extent(FOUND)
    }

    pub async fn decide(
        &self,
        dedup: usize,
        found: Vec<Extent>,
        old: u64,
        parts: Vec<Dealt>,
    ) -> Result<Vec<Extent>> {
        let (stage, depot) = (self.tree.get::<Dedup>(dedup)?, self.depot.clone());
        let mut court =
            Court::new(stage.clone(), old, parts.iter().map(|it| it.rows).sum(), self.cancel)?;
        let mut out = BufWriter::new(self.attempt.create(RULINGS)?);
        let decide = move || {
            let open = |extent: &Extent| depot.open(extent).map_err(|error| depot.error(error));
            found.iter().try_for_each(|found| court.hear(&mut open(found)?))?;
            let mut rows: Vec<Range<u64>> = Vec::new();
            for part in &parts {
                let first_row = rows.last().map_or(0, |last| last.end);
                rows.push(first_row..first_row + part.rows);
                let mut sheets = Sheet::ALL.into_iter().zip(&part.sheets);
                sheets.try_for_each(|(sheet, extent)| {
                    court.read(sheet, first_row, &mut open(extent)?)
                })?;
            }
            let sizes = court.rule(&rows, &mut out)?;
            out.flush().map(|()| sizes).map_err(|error| depot.error(error))
        };
        let sizes = self.job.resources.pool.run(move || stage.ledger().timed(decide)).await?;
        let (all, mut offset) = (self.attempt.extent(RULINGS)?, 0);
        let extent = |bytes: u64| {
            offset += bytes;
            all.part(offset - bytes..offset)
        };
        Ok(sizes.into_iter().map(extent).collect())
    }

    /// The rows that the deduplicator gives of these `parts`.
    pub fn judged(&self, dedup: usize, parts: Vec<Judged>) -> Result<Flow<RecordBatch>> {
        let (stage, depot) = (self.tree.get::<Dedup>(dedup)?, self.depot.clone());
        let rows = move |Judged { stored, rulings, first_row, span }| {
            let (stage, depot) = (stage.clone(), depot.clone());
            async move {
                let rulings = depot
                    .wait_on(move |it| Ok(Rulings::new(&it.read(&rulings)?, first_row)))
                    .await?;
                rulings.apply(
                    &stage,
                    depot.rows(vec![stored], &stage.ledger().job.resources.pool),
                    span,
                )
            }
        };
        Ok(stream::iter(parts).then(rows).try_flatten().boxed())
    }
}
