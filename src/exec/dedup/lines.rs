//! The method that removes frequent lines from every row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewBuilder};
use arrow::compute::{cast, interleave};
use arrow::datatypes::DataType;
use datafusion::common::{Result, internal_datafusion_err};
use dj_sql_dedup::{LineCounter, Workspace};

use super::{Case, Collector, Columns, Decider, Judge, Verdict};
use crate::resources::TempDir;

pub struct Lines {
    counter: LineCounter,
    signature: usize,
    folder: TempDir,
}

impl Lines {
    pub fn new(threshold: u64, columns: Columns<usize>, workspace: Workspace) -> Self {
        let folder = TempDir(workspace.folder.clone());
        Self {
            counter: LineCounter::new(threshold, workspace),
            signature: columns.signature,
            folder,
        }
    }
}

impl Collector for Lines {
    fn add(&self, first_row: u64, batch: &RecordBatch) -> Result<()> {
        let signatures = batch.column(self.signature).as_binary::<i64>();
        self.counter.add(first_row, signatures.iter()).map_err(|error| self.folder.error(error))
    }
}

impl Decider for Lines {
    fn decide(&self, _: u64) -> Result<Judge> {
        let folder = self.folder.clone();
        let removals = self.counter.finish().map_err(|error| folder.error(error))?;
        Ok(Box::new(move |case| {
            let lines = removals.lines(case.rows.clone()).map_err(|error| folder.error(error))?;
            without(&case, &lines)
        }))
    }
}

/// The texts of `case` without these lines of these rows.
pub(super) fn without(case: &Case<'_>, lines: &[(u64, u32)]) -> Result<Verdict> {
    let texts = case.subject.ok_or_else(|| internal_datafusion_err!("the texts are missing"))?;
    let (texts, first_row) = (cast(texts, &DataType::Utf8View)?, case.rows.start);
    let mut picks: Vec<_> = (0..texts.len()).map(|row| (0, row)).collect();
    let mut changed = StringViewBuilder::new();
    for (index, removed) in lines.chunk_by(|a, b| a.0 == b.0).enumerate() {
        let row = (removed[0].0 - first_row) as usize;
        let mut removed = removed.iter().map(|(_, line)| *line as usize).peekable();
        let lines = texts.as_string_view().value(row).split('\n').enumerate();
        let kept = lines.filter(|(line, _)| removed.next_if_eq(line).is_none());
        changed.append_value(kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n"));
        picks[row] = (1, index);
    }
    let changed: ArrayRef = Arc::new(changed.finish());
    Ok(Verdict { added: vec![interleave(&[&texts, &changed], &picks)?], ..Verdict::default() })
}
