//! The statistics as the columns of a table.

use foldhash::HashSet;

use crate::{Analysis, Statistic, Work};

/// A statistic under a name that no other has.
pub(crate) struct Column<'a> {
    pub(crate) name: String,
    pub(crate) section: usize,
    pub(crate) step: usize,
    pub(crate) statistic: &'a Statistic,
}

impl Analysis {
    /// The first of a name keeps it, and later ones get their step's number: `num_words_step7`.
    pub(crate) fn columns(&self) -> Vec<Column<'_>> {
        let mut taken = HashSet::default();
        let mut columns = Vec::new();
        for (section, steps) in self.sections.iter().map(|section| &section.steps).enumerate() {
            for (index, step) in steps.iter().enumerate() {
                let Work::Filters { statistics, .. } = &step.work else { continue };
                for statistic in statistics {
                    let mut name = statistic.name.clone();
                    while !taken.insert(name.clone()) {
                        name = format!("{name}_step{}", step.number);
                    }
                    columns.push(Column { name, section, step: index, statistic });
                }
            }
        }
        columns
    }
}
