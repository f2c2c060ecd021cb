//! Rules out the files and the row groups in which no row can pass a scan's filters.

use std::sync::Arc;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;

use super::Compiler;
use crate::exec::operands::true_only;
use crate::io::FileTable;
use crate::io::columnar::Pruning;

impl Compiler<'_> {
    pub(super) fn prune(self, table: &FileTable, filters: &[Expr]) -> Result<(FileTable, Pruning)> {
        let filters = unnormalize_cols(filters.iter().cloned()).into_iter();
        let (on_keys, others): (Vec<_>, Vec<_>) = filters.partition(|it| table.is_on_keys(it));
        let mut table = table.clone();
        if let Some(predicate) = conjunction(on_keys) {
            let keys = table.keys()?;
            let predicate = self.compile(&predicate, &DFSchema::try_from(keys.schema())?)?;
            // One that fails is left to the rows, of which there may be none.
            if let Ok(passed) = predicate.evaluate(&keys) {
                let passed = true_only(&passed.into_array(keys.num_rows())?)?;
                let files = table.files.iter().zip(passed.values()).filter(|it| it.1);
                table.files = files.map(|(file, _)| file.clone()).collect();
            }
        }
        let pruning = self.by_statistics(others, &table);
        Ok((table, pruning))
    }

    /// `None` if statistics cannot decide the filters, which then prune nothing.
    fn by_statistics(self, filters: Vec<Expr>, table: &FileTable) -> Pruning {
        let schema = DFSchema::try_from(table.fields.clone()).ok()?;
        let predicate = self.compile(&conjunction(filters)?, &schema).ok()?;
        let pruning = PruningPredicateBuilder::new().with_file_schema(table.fields.clone());
        let pruning = pruning.try_build(predicate).ok()?;
        (!pruning.always_true()).then(|| Arc::new(pruning))
    }
}
