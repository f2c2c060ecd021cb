//! A predicate that DataFusion evaluates, for a whole batch.

use std::time::Instant;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, not};
use datafusion::common::Result;

use super::passage::Passage;
use crate::exec::dropped::Measured;
use crate::exec::ledger::Ledger;
use crate::exec::operands::{Physical, true_only};
use crate::exec::probe::{Seen, Sighting};

pub struct Sieve {
    pub predicate: Physical,
    /// What its step's gauge measures.
    pub subject: Option<Physical>,
    pub step: usize,
}

impl Sieve {
    pub fn run(
        &self,
        batch: RecordBatch,
        ledger: &Ledger,
        passage: &mut Passage,
    ) -> Result<RecordBatch> {
        let (started, rows) = (Instant::now(), batch.num_rows());
        let mask = true_only(&self.predicate.evaluate(&batch)?.into_array(rows)?)?;
        let counts = &mut passage.tally.steps[self.step];
        counts.rows_in += rows as u64;
        counts.dropped += mask.false_count() as u64;
        counts.time += started.elapsed();
        let job = &ledger.job;
        let is_survey = job.is_survey();
        if job.is_watched() {
            for (row, measured) in self.measure(&batch, None)?.into_iter().enumerate() {
                let seen = Seen::Judged { measured, passes: mask.value(row) };
                let id = passage.id(row).filter(|id| is_survey || job.shows(*id));
                passage.tally.sightings.extend(id.map(|row| (self.step, Sighting { row, seen })));
            }
        }
        if passage.notes_drops() && mask.false_count() > 0 {
            let (failing, gauge) = (not(&mask)?, ledger.steps[self.step].gauge.as_deref());
            let measured = self.measure(&batch, Some(&failing))?;
            failing
                .values()
                .set_indices()
                .for_each(|row| passage.note(self.step, row, gauge, &measured[row]));
        }
        if is_survey {
            return Ok(batch);
        }
        passage.keep(&mask);
        Ok(filter_record_batch(&batch, &mask)?)
    }

    /// One value for each row, of which only those in `wanted` need be right.
    fn measure(&self, batch: &RecordBatch, wanted: Option<&BooleanArray>) -> Result<Vec<Measured>> {
        let Some(subject) = &self.subject else {
            return Ok(vec![Measured::Nothing; batch.num_rows()]);
        };
        let values = wanted
            .map_or_else(|| subject.evaluate(batch), |it| subject.evaluate_selection(batch, it))?;
        Measured::all(&values.into_array(batch.num_rows())?)
    }
}
