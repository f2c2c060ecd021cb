//! Selectors, groupers and splitters: the stages that reorder rows, or change their number.

mod expand;
mod sort;
mod unchosen;

use datafusion::common::Result;

pub use expand::{Expand, NAME as EXPAND};
pub use sort::Arrange;

use super::operands::Physical;

/// What such a stage reads, as expressions or as the indices of its input's columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reads<Field, Column> {
    /// What the operator goes by.
    pub fields: Vec<Field>,
    /// The columns that become lists, or cease to be. They move to the end, in this order.
    pub reshaped: Vec<Column>,
    pub row_id: Option<Column>,
    /// The JSONL record, and the fields that nothing will copy from it.
    pub record: Option<(Column, Vec<String>)>,
}

impl<F, C> Reads<F, C> {
    /// In the order in which [`Self::try_map`] visits them, after the fields.
    pub fn columns(&self) -> impl Iterator<Item = &C> {
        self.reshaped.iter().chain(&self.row_id).chain(self.record.iter().map(|it| &it.0))
    }

    pub fn try_map<G, D>(
        &self,
        field: impl FnMut(&F) -> Result<G>,
        mut column: impl FnMut(&C) -> Result<D>,
    ) -> Result<Reads<G, D>> {
        Ok(Reads {
            fields: self.fields.iter().map(field).collect::<Result<_>>()?,
            reshaped: self.reshaped.iter().map(&mut column).collect::<Result<_>>()?,
            row_id: self.row_id.as_ref().map(&mut column).transpose()?,
            record: match &self.record {
                Some((record, name)) => Some((column(record)?, name.clone())),
                None => None,
            },
        })
    }
}

impl Reads<Physical, usize> {
    /// For each column of the output, the input's column that it is made of.
    fn sources(&self, width: usize) -> Vec<usize> {
        let passed = (0..width).filter(|column| !self.reshaped.contains(column));
        passed.chain(self.reshaped.iter().copied()).collect()
    }
}
