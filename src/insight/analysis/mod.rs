//! Measures every step of a recipe on a sample, for the report.

pub mod auto;
mod statistics;
mod texts;

use datafusion::common::Result;
use datafusion::prelude::DataFrame;
use dj_sql_core::Input;
use dj_sql_report::{Analysis, Section, Step, Texts, Work};

use super::probe;
use super::sample::Sample;
use crate::exec::ledger::Nature;
use crate::exec::probe::{Findings, Mode, Part, Seen, Serial};
use crate::io::row_id::RowId;
use crate::plan::file_tables;
use crate::resources::Resources;

/// `job` on `size` rows that are drawn with `seed`, and the texts that its page shows. A row's size is
/// that of its column `text`.
pub async fn analyze(
    job: &DataFrame,
    (size, seed): (usize, u64),
    text: &str,
    resources: &Resources,
) -> Result<(Analysis, Texts)> {
    let sample =
        Sample::draw(&file_tables(job.logical_plan(), false)?, size, seed, resources).await?;
    let mode = Mode::Survey { numbers: None, shown: Default::default(), text: text.to_owned() };
    let picks = sample.picks(size);
    let findings = probe(job, picks.clone(), mode, resources).await?.findings;
    let sections: Vec<Section> = sections(&findings)
        .enumerate()
        .map(|(index, steps)| section(index, &steps, &findings))
        .collect();

    // Only a step shows that a row's text is no text.
    let measured = sections.first().map_or(0, |section| section.bytes.len());
    let share = measured as f64 / sample.len().max(1) as f64;
    let total_rows = (share * sample.readable as f64).round() as u64;
    let mut notes = Vec::new();
    match (sample.readable + sample.unreadable).saturating_sub(total_rows) {
        0 => {}
        1 => {
            notes.push("One row cannot be read, and is left out here. A job rejects it.".to_owned())
        }
        rows => notes.push(format!(
            "{rows} rows cannot be read, and are left out here. A job rejects them."
        )),
    }
    for part in findings
        .parts
        .iter()
        .filter(|it| it.step.nature == Nature::Chooses && sample.readable > sample.len() as u64)
    {
        notes.push(format!(
            "Step {}, {}, compares rows, and has seen only the sample's. On all rows it drops another share.",
            part.number, part.step.op
        ));
    }
    let analysis = Analysis { subject: String::new(), total_rows, seed, notes, sections };
    let texts = texts::fetch(job, &analysis, &findings, picks, resources).await?;
    Ok((analysis, texts))
}

fn nature(parts: &[Part]) -> Nature {
    parts.iter().map(|part| part.step.nature).max().unwrap_or(Nature::Maps)
}

/// The steps of each section, each as its parts.
fn sections(findings: &Findings) -> impl Iterator<Item = Vec<&[Part]>> {
    let mut sections = vec![Vec::new()];
    for parts in findings.steps() {
        sections.last_mut().into_iter().for_each(|section| section.push(parts));
        if nature(parts) == Nature::Reshapes {
            sections.push(Vec::new());
        }
    }
    sections.into_iter()
}

/// The rows of one section.
#[derive(Clone, Copy)]
struct Rows {
    section: usize,
    count: usize,
}

impl Rows {
    fn index(self, id: RowId) -> Option<usize> {
        let Serial { section, row } = Serial::of(id);
        Some(row as usize).filter(|row| section as usize == self.section && *row < self.count)
    }

    /// What the `parts` have seen of each row.
    fn seen(self, parts: &[Part]) -> impl Iterator<Item = (usize, &Seen)> {
        let sightings = parts.iter().flat_map(|part| &part.observed.sightings);
        sightings.filter_map(move |sighting| Some((self.index(sighting.row)?, &sighting.seen)))
    }
}

fn section(index: usize, steps: &[&[Part]], findings: &Findings) -> Section {
    let rows = Rows { section: index, count: findings.origins.get(index).map_or(0, Vec::len) };
    let (mut bytes, mut reached) =
        (if index == 0 { findings.sizes.clone() } else { Vec::new() }, vec![0; rows.count]);
    bytes.resize(rows.count, 0);
    for (parts, next) in steps.iter().zip(1..) {
        for (row, seen) in rows.seen(parts) {
            if let (Seen::Sized { before, .. }, 0) = (seen, bytes[row]) {
                bytes[row] = *before;
            }
            reached[row] = next;
        }
    }
    let mut sizes = bytes.clone();
    let mut section = Section {
        bytes,
        rejected: Vec::new(),
        steps: steps.iter().map(|parts| step(parts, rows, &mut sizes)).collect(),
    };
    for row in findings.textless.iter().filter_map(|id| rows.index(*id)) {
        match section.steps.get_mut(reached[row]).filter(|_| reached[row] > 0) {
            Some(step) => step.rejected.push(row as u32),
            None => section.rejected.push(row as u32),
        }
    }
    section
}

/// `sizes` are those of the rows' texts, before it and then after it.
fn step(parts: &[Part], rows: Rows, sizes: &mut [u32]) -> Step {
    let number = |id: RowId| rows.index(id).map(|row| row as u32);
    let work = match nature(parts) {
        Nature::Maps => {
            let mut changed = vec![false; rows.count];
            for (row, seen) in rows.seen(parts) {
                if let Seen::Sized { before, after, is_changed } = seen {
                    sizes[row] = sizes[row].saturating_add(*after).saturating_sub(*before);
                    changed[row] |= is_changed;
                }
            }
            Work::Maps { bytes: sizes.to_vec(), changed }
        }
        Nature::Judges => {
            let mut passes = vec![true; rows.count];
            let dropped = parts.iter().flat_map(|part| &part.observed.dropped);
            dropped.filter_map(|note| rows.index(note.row?)).for_each(|row| passes[row] = false);
            Work::Filters { statistics: statistics::of(parts, rows), passes }
        }
        Nature::Chooses => {
            let dropped = parts.iter().flat_map(|part| &part.observed.dropped);
            Work::Chooses {
                removed: dropped
                    .filter_map(|it| Some((number(it.row?)?, it.stayer.and_then(number))))
                    .collect(),
            }
        }
        Nature::Reshapes => Work::Reshapes,
    };
    let gauge = parts.iter().find_map(|part| part.step.gauge.as_ref());
    let quota = gauge.filter(|_| nature(parts) == Nature::Chooses).map(|gauge| gauge.quota);
    let rejected = parts
        .iter()
        .flat_map(|part| &part.observed.rejected)
        .filter_map(|id| number(*id))
        .collect();
    let input = gauge.and_then(|it| it.call.as_ref()).map(|it| it.function.definition.input.kind);
    let has_pictures = matches!(input, Some(Input::Images | Input::Videos));
    let (number, op) = (parts[0].number, parts[0].step.op.clone());
    Step { number, op, rejected, quota, has_pictures, work }
}
