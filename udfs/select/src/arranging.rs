//! Carries out a rule, as one or two sorts of the rows.

use std::collections::BTreeMap;
use std::io;

use dj_sql_core::{Draw, Quota, Rule};
use dj_sql_dedup::{Scratch, Workspace};

use crate::shuffle;
use crate::sorter::{Records, Sorter};

/// The most sorters and shuffles that hold memory at one time.
const HOLDERS: usize = 4;

/// A row of the result.
pub struct Placed {
    /// As it was added.
    pub row: Vec<u8>,
    /// How many rows were added before it.
    pub index: u64,
    /// Whether it is in one group with the row before.
    pub is_merged: bool,
}

/// The result, and its accounts. Those are worked out apart from the rows, so they can be checked.
pub struct Arranged {
    /// The rows, in order.
    pub rows: Box<dyn Iterator<Item = io::Result<Placed>> + Send>,
    /// How many were left out.
    pub dropped: u64,
    /// How many are repeats.
    pub added: u64,
    /// How many are in a group but not its first.
    pub merged: u64,
}

/// Takes a table's rows in their order.
pub struct Arranging {
    rule: Rule,
    space: Space,
    count: u64,
    /// Each row's key, and its index followed by the row.
    rows: Sorter,
    /// The same without the rows, for a rule that counts values.
    keys: Sorter,
    /// The rows with each key, for a rule that has only a few keys.
    sizes: BTreeMap<Vec<u8>, u64>,
}

struct Space(Scratch);

impl Space {
    fn share(&self) -> usize {
        self.0.memory() / HOLDERS
    }

    fn sorter(&self) -> Sorter {
        Sorter::new(&self.0, self.share())
    }
}

/// The number at the start of `bytes`.
fn number(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

fn pair(first: u64, second: u64) -> Vec<u8> {
    [first.to_be_bytes(), second.to_be_bytes()].concat()
}

/// The two limits that `quota` sets among `all`.
fn limits(quota: Quota, all: u64) -> impl Iterator<Item = u64> {
    quota.ratio.map(|ratio| (ratio * all as f64) as u64).into_iter().chain(quota.count)
}

fn least(quota: Quota, all: u64) -> u64 {
    limits(quota, all).min().unwrap_or(all)
}

impl Arranging {
    /// With no rows yet.
    pub fn new(rule: Rule, workspace: Workspace) -> Self {
        let space = Space(Scratch::new(workspace));
        let limit = match rule {
            Rule::Top { quota, .. } => quota.count.unwrap_or(u64::MAX),
            _ => u64::MAX,
        };
        let (rows, keys) = (space.sorter().limited(limit), space.sorter());
        Self { rule, space, count: 0, rows, keys, sizes: BTreeMap::new() }
    }

    /// Adds the next row, with its [`key`](crate::key).
    pub fn add(&mut self, key: &[u8], row: &[u8]) -> io::Result<()> {
        let index = self.count.to_be_bytes();
        self.count += 1;
        match self.rule {
            Rule::Frequent { .. } => self.keys.push(key, &index)?,
            Rule::Tagged(_) | Rule::Sample(_) | Rule::Mix(_) => {
                *self.sizes.entry(key.to_vec()).or_default() += 1;
            }
            _ => {}
        }
        if matches!(self.rule, Rule::Tagged(_)) && key != [0] && self.count > 1 {
            return Ok(());
        }
        self.rows.push(key, &[&index, row].concat())
    }

    /// Decides.
    pub fn finish(self) -> io::Result<Arranged> {
        let Self { rule, space, count, rows, keys, sizes } = self;
        let rows = rows.finish()?;
        let (rows, kept) = match rule {
            Rule::Group => return group(rows, count, &space),
            Rule::Mix(draws) => return sample(rows, &sizes, &draws, &space),
            // No selector of Data-Juicer's touches a table of one row.
            _ if count <= 1 => (rows, count),
            Rule::All | Rule::Ungroup { .. } => (rows, count),
            Rule::Tagged(_) => (rows, sizes.get(&[0][..]).copied().unwrap_or(0)),
            Rule::Top { quota, .. } => (rows, least(quota, count).min(count)),
            Rule::Sample(quota) => {
                return sample(rows, &sizes, &[Draw::Rows(least(quota, count))], &space);
            }
            Rule::Range { lower, upper } => {
                let lower = limits(lower, count).max().unwrap_or(0);
                let upper = least(upper, count).min(count);
                // Of equal values at the lower end, Data-Juicer takes the first and not the last.
                let mut descending = space.sorter();
                for record in rows.take(upper as usize) {
                    let (key, row) = record?;
                    descending.push(&(!number(&key)).to_be_bytes(), &row)?;
                }
                (descending.finish()?, upper.saturating_sub(lower))
            }
            Rule::Frequent { quota, descending } => {
                frequent(rows, keys.finish()?, quota, descending, &space)?
            }
        };
        Ok(Arranged { dropped: count - kept, ..apart(Box::new(rows.take(kept as usize))) })
    }
}

fn placed(mut row: Vec<u8>, is_merged: bool) -> Placed {
    let index = number(row.drain(..size_of::<u64>()).as_slice());
    Placed { row, index, is_merged }
}

/// All of `rows`, each on its own.
fn apart(rows: Records) -> Arranged {
    let rows = rows.map(|record| Ok(placed(record?.1, false)));
    Arranged { rows: Box::new(rows), dropped: 0, added: 0, merged: 0 }
}

/// The values of `records`, each with whether its key is that of the one before.
fn with_repeats(records: Records) -> impl Iterator<Item = io::Result<(bool, Vec<u8>)>> + Send {
    let mut last = None;
    records.map(move |record| {
        let (key, value) = record?;
        let is_repeat = last.as_ref() == Some(&key);
        last = Some(key);
        Ok((is_repeat, value))
    })
}

fn group(rows: Records, count: u64, space: &Space) -> io::Result<Arranged> {
    let (mut by_first_row, mut first, mut groups) = (space.sorter(), 0, 0);
    for record in with_repeats(rows) {
        let (is_repeat, row) = record?;
        if !is_repeat {
            (first, groups) = (number(&row), groups + 1);
        }
        by_first_row.push(&first.to_be_bytes(), &row)?;
    }
    let rows = with_repeats(by_first_row.finish()?)
        .map(|record| record.map(|(is_merged, row)| placed(row, is_merged)));
    Ok(Arranged { rows: Box::new(rows), dropped: 0, added: 0, merged: count - groups })
}

/// The rows with the chosen values, and their number.
fn frequent(
    rows: Records,
    keys: Records,
    quota: Quota,
    descending: bool,
    space: &Space,
) -> io::Result<(Records, u64)> {
    // Each value's rank, sorted, and in the order of the values.
    let (mut ranked, mut listed, mut values) = (space.sorter(), space.sorter(), 0);
    let mut keys = with_repeats(keys).peekable();
    while let Some((_, first)) = keys.next().transpose()? {
        let mut size = 1u64;
        while keys.next_if(|next| matches!(next, Ok((true, _)))).is_some() {
            size += 1;
        }
        let rank = pair(if descending { !size } else { size }, number(&first));
        ranked.push(&rank, &size.to_be_bytes())?;
        listed.push(&[], &rank)?;
        values += 1;
    }
    drop(keys);
    let (mut last, mut kept) = (Vec::new(), 0);
    for record in ranked.finish()?.take(least(quota, values) as usize) {
        let (rank, size) = record?;
        (last, kept) = (rank, kept + number(&size));
    }
    let (mut ranks, mut rank, mut chosen) = (listed.finish()?, Vec::new(), space.sorter());
    for record in with_repeats(rows) {
        let (is_repeat, row) = record?;
        if !is_repeat {
            rank = ranks.next().transpose()?.unwrap_or_default().1;
        }
        if rank <= last {
            chosen.push(&rank, &row)?;
        }
    }
    Ok((chosen.finish()?, kept))
}

fn sample(
    mut rows: Records,
    sizes: &BTreeMap<Vec<u8>, u64>,
    draws: &[Draw],
    space: &Space,
) -> io::Result<Arranged> {
    let (mut chosen, mut dropped, mut added) = (space.sorter(), 0, 0u64);
    for (key, &size) in sizes {
        let source = number(key);
        let wanted = match draws[source as usize] {
            Draw::Rows(rows) => rows,
            Draw::Weight(weight) => (size as f64 * weight).ceil() as u64,
        };
        dropped += size.saturating_sub(wanted);
        added = added.saturating_add(wanted.saturating_sub(size));
        // Data-Juicer does not shuffle a source that it takes whole.
        let places =
            shuffle::places(if wanted == size { 0 } else { size }, &space.0, space.share())?;
        for (index, record) in (0..size).zip(&mut rows) {
            let (_, row) = record?;
            for place in (places.get(index)?..wanted).step_by(size as usize) {
                chosen.push(&pair(source, place), &row)?;
            }
        }
    }
    Ok(Arranged { dropped, added, ..apart(chosen.finish()?) })
}
