//! Lets a JSON output copy untouched fields from the record, so that they are never parsed.

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;

use super::relation::{Names, Relation};
use crate::io::jsonl::{Record, Value};
use crate::plan::{Export, Node, Op};

pub fn copy_untouched(export: &Export, input: Relation, names: &mut Names) -> Result<LogicalPlan> {
    let mut export = export.clone();
    let can_copy = export.destination.is_json() && export.layout.record.is_none();
    if let Some(lineage) = input.hidden.lineage.as_ref().filter(|_| can_copy) {
        let all = std::mem::take(&mut export.columns);
        let mut need = |expr| {
            export.columns.push(expr);
            export.columns.len() - 1
        };
        for column in &mut export.layout.columns {
            let Value::Column(index) = column.value else { continue };
            column.value = match lineage.untouched.get(&input.identify(&all[index], names)?) {
                Some(field) => Value::Untouched(field.clone()),
                None => Value::Column(need(all[index].clone())),
            };
        }
        for column in export.stats.iter_mut().flat_map(|(_, layout)| &mut layout.columns) {
            if let Value::Column(index) = &mut column.value {
                *index = need(all[*index].clone());
            }
        }
        export.layout.record = Some(Record {
            column: need(input.column(&lineage.record)?),
            fields: lineage.fields.clone(),
            // With no others to keep, this lets a whole line be copied without a look inside.
            keeps_others: export.takes_all_fields || lineage.is_complete,
        });
    }
    Node::plan(Op::Export(Box::new(export)), input.plan)
}
