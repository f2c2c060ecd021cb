//! Lets a JSON output copy untouched fields from the record, so that they are never parsed.

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;

use super::relation::{Names, Relation};
use crate::io::jsonl::{Record, Value};
use crate::plan::{Export, Node, Op};

pub fn copy_untouched(export: &Export, input: Relation, names: &mut Names) -> Result<LogicalPlan> {
    let mut export = export.clone();
    let can_copy = export.destination.copies_records() && export.contents.layout.record.is_none();
    if let Some(lineage) = input.hidden.lineage.as_ref().filter(|_| can_copy) {
        let all = std::mem::take(&mut export.columns);
        let mut need = |expr| {
            export.columns.push(expr);
            export.columns.len() - 1
        };
        let record = need(input.column(&lineage.record)?);
        export.contents.keys.iter_mut().for_each(|key| *key = need(all[*key].clone()));
        // With no others to keep, a whole line can be copied without a look inside.
        let output = (&mut export.contents.layout, export.takes_all_fields || lineage.is_complete);
        let stats = export.contents.stats.iter_mut().map(|(_, layout)| (layout, false));
        for (layout, keeps_others) in stats.chain([output]) {
            let mut needs_record = keeps_others;
            let record = Record { column: record, fields: lineage.fields.clone(), keeps_others };
            for column in &mut layout.columns {
                let Value::Column(index) = column.value else { continue };
                let field = lineage.untouched.get(&input.identify(&all[index], names)?);
                let field = field.filter(|_| !export.destination.packs(&column.name));
                needs_record |= field.is_some() || record.lossy(&column.name).is_some();
                column.value = field
                    .cloned()
                    .map_or_else(|| Value::Column(need(all[index].clone())), Value::Untouched);
            }
            layout.record = needs_record.then_some(record);
        }
    }
    Node::plan(Op::Export(Box::new(export)), input.plan)
}
