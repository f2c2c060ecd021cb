//! The last phases on a cluster: one executor decides, and tells each part of the rows only of those
//! among them that have a duplicate.
//!
//! A ruling is four numbers, of which the first is the row's in its part.
//!
//! | What the deduplicator does | The other three |
//! | --- | --- |
//! | It drops the row | The id of the row that stays, [as words](RowId::to_words), or [`SAVED`] |
//! | It flags it | Its cluster's id and size, and whether it is a duplicate |
//! | It removes a line | The line's index |

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use dj_sql_core::Method;
use dj_sql_dedup::{Decider, Decisions, Rank};

use super::clusters::{Saving, flags, note};
use super::{Case, DECIDING_BYTES, Dedup, Sheet, Verdict, lines};
use crate::exec::dropped::Numbered;
use crate::exec::job::Cancel;
use crate::io::row_id::RowId;
use crate::io::span::Span;
use crate::pool::Flow;

type Ruling = [u64; 4];

/// The row that stays is among the saved signatures.
const SAVED: [u64; 3] = [u64::MAX; 3];
/// How many rows are taken at once.
const STEP: usize = 1 << 14;

fn failed(error: io::Error) -> DataFusionError {
    exec_datafusion_err!("cannot decide on the duplicates: {error}")
}

fn numbers(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

/// Gives `visit` all of `from` in blocks of whole records, each with the number of its first.
fn in_blocks(
    from: &mut dyn Read,
    width: usize,
    mut visit: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut block, mut first) = (Vec::new(), 0);
    while from.take((STEP * width) as u64).read_to_end(&mut block).map_err(failed)? > 0 {
        visit(first, &block)?;
        first += (block.len() / width) as u64;
        block.clear();
    }
    Ok(())
}

/// Hears what the matchers have found, and rules on all rows.
pub struct Court {
    stage: Arc<Dedup>,
    decider: Decider,
    /// The saved signatures, which come before the input's rows.
    old: u64,
    numbered: Option<Numbered>,
    saving: Option<Saving>,
}

impl Court {
    /// For so many `rows` of the input.
    pub fn new(stage: Arc<Dedup>, old: u64, rows: u64, cancel: &Cancel) -> Result<Self> {
        let job = &stage.ledger.job;
        let workspace = job.workspace(DECIDING_BYTES, &cancel.0);
        let decider = Decider::new(stage.method()?, old + rows, workspace);
        let numbered = Numbered::new(job, cancel).filter(|_| stage.notes_stayers());
        let saving = Saving::start(job, &stage.call)?;
        Ok(Self { stage, decider, old, numbered, saving })
    }

    pub fn hear(&self, found: &mut dyn Read) -> Result<()> {
        self.decider.add(found).map_err(failed)
    }

    /// Takes a sheet of the part that starts at `first_row`. Parts come in their order.
    pub fn read(&mut self, sheet: Sheet, first_row: u64, from: &mut dyn Read) -> Result<()> {
        match (sheet, &self.numbered, &mut self.saving) {
            (Sheet::Ids, Some(numbered), _) => in_blocks(from, size_of::<[u64; 3]>(), |at, ids| {
                numbered.add_words(first_row + at, &numbers(ids))
            }),
            (Sheet::Ranks, ..) => in_blocks(from, size_of::<Rank>(), |at, ranks| {
                self.decider.rank(self.old + first_row + at, ranks.as_chunks().0).map_err(failed)
            }),
            (Sheet::Signatures, _, Some(saving)) => {
                in_blocks(from, saving.width, |_, signatures| saving.write(signatures))
            }
            _ => Ok(()),
        }
    }

    /// Writes the rulings on each of these parts, and gives their bytes.
    pub fn rule(self, parts: &[Range<u64>], out: &mut dyn Write) -> Result<Vec<u64>> {
        let Self { stage, decider, old, numbered, saving } = self;
        saving.map(|saving| saving.finish(&stage.ledger.job)).transpose()?;
        if let Method::Lines { .. } = stage.method()? {
            let removals = decider.removals().map_err(failed)?;
            return write(parts, out, |rows| {
                let lines = removals.lines(rows).map_err(failed)?.into_iter();
                Ok(lines.map(|(row, line)| [row, line.into(), 0, 0]).collect())
            });
        }
        let has_flags = stage.call.selection.flag;
        let decisions = decider.clusters(old, has_flags).map_err(failed)?;
        write(parts, out, |rows| match has_flags {
            true => flagged(&decisions, old, rows).map_err(failed),
            false => dropped(&decisions, old, rows, numbered.as_ref()),
        })
    }
}

fn write(
    parts: &[Range<u64>],
    out: &mut dyn Write,
    rule: impl Fn(Range<u64>) -> Result<Vec<Ruling>>,
) -> Result<Vec<u64>> {
    let part = |part: &Range<u64>| {
        let mut bytes = 0;
        for start in part.clone().step_by(STEP) {
            for mut ruling in rule(start..part.end.min(start + STEP as u64))? {
                ruling[0] -= part.start;
                out.write_all(ruling.map(u64::to_le_bytes).as_flattened()).map_err(failed)?;
                bytes += size_of::<Ruling>() as u64;
            }
        }
        Ok(bytes)
    };
    parts.iter().map(part).collect()
}

fn flagged(decisions: &Decisions, old: u64, rows: Range<u64>) -> io::Result<Vec<Ruling>> {
    let all = old + rows.start..old + rows.end;
    let facts = decisions.clusters(all.clone())?.into_iter().zip(decisions.kept(all)?);
    let ruling = |(row, ((first, size), is_kept)): (u64, ((u64, u64), bool))| {
        (size > 1).then(|| [row, first.wrapping_sub(old), size, u64::from(!is_kept)])
    };
    Ok(rows.zip(facts).filter_map(ruling).collect())
}

fn dropped(
    decisions: &Decisions,
    old: u64,
    rows: Range<u64>,
    numbered: Option<&Numbered>,
) -> Result<Vec<Ruling>> {
    let stayers = decisions.stayers(old + rows.start..old + rows.end).map_err(failed)?;
    let ruling = |(row, stayer): (u64, u64)| {
        let [file, position, line] = match (stayer.checked_sub(old), numbered) {
            (None, _) => SAVED,
            (Some(stayer), Some(all)) => RowId::to_words(all.ids(stayer..stayer + 1)?[0]),
            (Some(_), None) => RowId::to_words(None),
        };
        Ok([row, file, position, line])
    };
    rows.zip(stayers).filter(|(row, stayer)| old + row != *stayer).map(ruling).collect()
}

/// Those on one part.
pub struct Rulings {
    all: Vec<Ruling>,
    /// The number of its first row among all of the input.
    first_row: u64,
}

impl Rulings {
    pub fn new(bytes: &[u8], first_row: u64) -> Self {
        Self { all: numbers(bytes).as_chunks().0.to_vec(), first_row }
    }

    /// The part's rows as they leave `stage`. They were `stored` from `span` of its scan, if from any.
    pub fn apply(
        self,
        stage: &Arc<Dedup>,
        stored: Flow<RecordBatch>,
        span: Option<Span>,
    ) -> Result<Flow<RecordBatch>> {
        let reread = match (&stage.reread, span) {
            (Some(reread), Some(span)) => Some(reread.within(&span)?),
            (reread, _) => reread.clone(),
        };
        stage.ledger.start();
        let (own, method) = (stage.clone(), stage.method()?);
        let judge = Box::new(move |case: Case<'_>| self.judge(&own, method, &case));
        Ok(stage.judged(stored, judge, reread.as_ref()))
    }

    fn judge(&self, stage: &Dedup, method: Method, case: &Case<'_>) -> Result<Verdict> {
        let Range { start, end } = case.rows;
        let before = |row| self.all.partition_point(|ruling| ruling[0] < row);
        let rulings = self.all[before(start)..before(end)].iter().copied();
        if let Method::Lines { .. } = method {
            let removed: Vec<_> = rulings.map(|[row, line, ..]| (row, line as u32)).collect();
            return lines::without(case, &removed);
        }
        if stage.call.selection.flag {
            let mut all: Vec<_> =
                (start..end).map(|row| ((self.first_row + row) as i64, 1, false)).collect();
            for [row, id, size, goes] in rulings {
                all[(row - start) as usize] = (id as i64, size, goes == 1);
            }
            return Ok(flags(&all));
        }
        let (mut kept, mut notes) = (vec![true; (end - start) as usize], Vec::new());
        for [row, stayer @ ..] in rulings {
            let (row, stayer) =
                ((row - start) as usize, (stayer != SAVED).then(|| RowId::from_words(stayer)));
            kept[row] = false;
            notes.extend(stage.notes_stayers().then(|| note(RowId::at(case.ids, row), stayer)));
        }
        Ok(Verdict { added: Vec::new(), kept: Some(BooleanArray::from(kept)), notes })
    }
}
