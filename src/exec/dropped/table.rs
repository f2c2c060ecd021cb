//! Gathers the notes of all stages into the rows of the ledger.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::file::{File, Heading};
use super::residue::Residue;
use super::{Kind, Note};
use crate::exec::accounts::{Accounts, Place};
use crate::exec::job::Job;
use crate::io::row_id::RowId;
use crate::resources::Example;

pub const NAME: &str = "dropped.parquet";
/// What is held of the [residue](super::residue) before it spills.
const SORTING_BYTES: usize = 64 << 20;

struct Table<'a, W: Write + Send> {
    file: File<'a, W>,
    /// How many more rows the summary counts as dropped.
    room: u64,
    cancelled: &'a AtomicBool,
}

impl<'a, W: Write + Send> Table<'a, W> {
    fn add(&mut self, heading: Heading<'a>, note: Note) -> io::Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.room = self.room.saturating_sub(1);
        Ok(self.file.add(heading, note)?)
    }
}

/// Writes as many rows as the summary counts as dropped, or more if a join has hidden some from it by
/// repeating others. Gives the examples that the job is to trace.
pub fn write(
    job: &Job,
    accounts: &Accounts,
    out: impl Write + Send,
    cancelled: &Arc<AtomicBool>,
) -> io::Result<Vec<Example>> {
    let paths = job.files();
    let files = paths.iter().map(|path| path.display().to_string()).collect();
    let file = File::new(out, files, job.resources.pool.threads())?;
    let mut table = Table { file, room: accounts.summary.dropped, cancelled };
    // A row that has joined a group has come to no end of its own.
    let has_residue = job.follows_every_row() && accounts.summary.merged == 0;
    let workspace = job.workspace(SORTING_BYTES, cancelled);
    let mut residue = has_residue.then(|| Residue::new(&paths, workspace));
    let (mut examples, mut traced) = (Vec::new(), HashMap::new());
    let located = |id: Option<RowId>| Some((Path::to_owned(paths.get(id?.file as usize)?), id?));

    // After a join, several rows can stem from one that was read. So those before it come first.
    let mut stages: Vec<_> = accounts.stages.iter().map(|stage| (stage.place(), stage)).collect();
    stages.sort_by_key(|(place, _)| *place);
    let clauses = job.looseness.get().map_or("", |it| &it.clauses);
    let mut headings = vec![Heading { step: None, op: clauses, gauge: None }];
    for (place, stage) in stages.into_iter().filter(|(place, _)| *place != Place::AfterAggregate) {
        let ledger = stage.stage.ledger();
        let (notes, first) = (ledger.entries().notes.take()?, headings.len());
        headings.extend(ledger.steps.iter().zip(&stage.numbers).map(|(step, number)| Heading {
            step: Some(*number),
            op: &step.op,
            gauge: step.gauge.as_deref(),
        }));
        for note in Note::decode_all(notes) {
            let note = note?;
            if matches!(note.kind, Kind::Read | Kind::Settled) {
                residue.iter_mut().try_for_each(|residue| residue.add(&note))?;
                continue;
            }
            let label = first + note.step as usize;
            let heading = *headings.get(label).ok_or(io::ErrorKind::InvalidData)?;
            if job.traced_rows > 0
                && *traced.entry(heading.step).and_modify(|it| *it += 1).or_insert(1)
                    <= job.traced_rows
            {
                let example = |(step, row)| Example { step, row, stayer: located(note.stayer) };
                examples.extend(heading.step.zip(located(note.row)).map(example));
            }
            match (&mut residue, place) {
                _ if note.kind == Kind::Changed => {}
                (Some(residue), Place::AfterJoin) if note.row.is_some() => {
                    residue.suspect(&note, label as u32)?
                }
                (_, Place::AfterJoin) if table.room == 0 => {}
                (residue, _) => {
                    residue.iter_mut().try_for_each(|residue| residue.add(&note))?;
                    table.add(heading, note)?;
                }
            }
        }
    }

    for left in residue.map(Residue::rows).transpose()?.into_iter().flatten() {
        let (label, note) = left?;
        table.add(headings[label as usize], note)?;
    }
    while table.room > 0 {
        table.add(headings[0], Note::default())?;
    }
    table.file.finish()?;
    Ok(examples)
}
