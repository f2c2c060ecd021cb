//! How far each row gets, as the recipe stands.

use crate::{Section, Work};

/// A row goes through stages: being read, and then each step.
pub(crate) struct Flow {
    /// For each row, the stage that rejects it if it gets there, or `u32::MAX`.
    rejected_at: Vec<u32>,
    /// For each row, the stage that it does not get past, or `u32::MAX`.
    stopped_at: Vec<u32>,
}

/// What a stage lets through.
pub(crate) struct Tally {
    pub(crate) rows: usize,
    pub(crate) bytes: u64,
    pub(crate) rejected: usize,
}

impl Flow {
    pub(crate) fn of(section: &Section) -> Self {
        let mut rejected_at = vec![u32::MAX; section.bytes.len()];
        section.rejected.iter().for_each(|row| rejected_at[*row as usize] = 0);
        for (stage, step) in (1..).zip(&section.steps) {
            for row in &step.rejected {
                rejected_at[*row as usize] = rejected_at[*row as usize].min(stage);
            }
        }
        let mut stopped_at = rejected_at.clone();
        for (stage, step) in (1..).zip(&section.steps) {
            match &step.work {
                Work::Filters { passes, .. } => {
                    for (stop, passes) in stopped_at.iter_mut().zip(passes) {
                        *stop = (*stop).min(if *passes { u32::MAX } else { stage });
                    }
                }
                Work::Chooses { removed } => {
                    for (row, _) in removed {
                        stopped_at[*row as usize] = stopped_at[*row as usize].min(stage);
                    }
                }
                Work::Maps { .. } | Work::Reshapes => {}
            }
        }
        Self { rejected_at, stopped_at }
    }

    pub(crate) fn rows(&self) -> std::ops::Range<usize> {
        0..self.stopped_at.len()
    }

    /// The stage that rejects the row, if any: 0 is being read, and 1 the first step.
    pub(crate) fn rejection(&self, row: usize) -> Option<u32> {
        Some(self.rejected_at[row]).filter(|stage| *stage != u32::MAX)
    }

    /// Whether the step's values for the row mean something.
    pub(crate) fn is_measured(&self, row: usize, step: usize) -> bool {
        self.rejected_at[row] as usize > step + 1
    }

    /// Whether the row gets to the step, and the step does not fail on it.
    pub(crate) fn is_judged(&self, row: usize, step: usize) -> bool {
        self.stopped_at[row] as usize > step && self.is_measured(row, step)
    }

    /// One for being read, and then one for each step.
    pub(crate) fn tallies(&self, section: &Section) -> Vec<Tally> {
        let mut sizes = &section.bytes;
        let mut tallies = Vec::new();
        for stage in 0..=section.steps.len() as u32 {
            let step = stage.checked_sub(1).map(|step| &section.steps[step as usize]);
            if let Some(Work::Maps { bytes, .. }) = step.map(|step| &step.work) {
                sizes = bytes;
            }
            let mut tally = Tally { rows: 0, bytes: 0, rejected: 0 };
            for ((stop, rejection), size) in
                self.stopped_at.iter().zip(&self.rejected_at).zip(sizes)
            {
                tally.rows += usize::from(*stop > stage);
                tally.bytes += u64::from(*stop > stage) * u64::from(*size);
                tally.rejected += usize::from(*stop == stage && *rejection == stage);
            }
            tallies.push(tally);
        }
        tallies
    }
}
