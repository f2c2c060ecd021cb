//! Finds the files that a value comes from, whatever joins and aggregates lie between.

use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use crate::exec::media::Folders;
use crate::exec::operands::Operands;
use crate::io::FileTable;
use crate::io::webdataset::has_paths;
use crate::operators::Call;
use crate::plan::{Export, Node, Op};

/// Where the paths start that `call` finds in its operands.
pub fn folders(call: &Call, operands: &Operands<Expr>, plan: &LogicalPlan) -> Folders {
    let is_second = call.function.definition.second.is_some_and(|it| it.kind.is_media());
    let input = operands.second.as_ref().filter(|_| is_second).unwrap_or(&operands.input);
    if call.is_situated() { Folders::of(&tables(input, plan)) } else { Folders::default() }
}

/// Where the paths start whose files `export` packs.
pub fn packed_folders(export: &Export, plan: &LogicalPlan) -> Folders {
    let columns = export.contents.layout.computed().filter(|_| export.destination.is_webdataset());
    let packed =
        columns.map(|(name, index)| (name, &export.columns[index])).filter(|(name, it)| {
            it.to_field(plan.schema()).is_ok_and(|(_, field)| has_paths(name, &field))
        });
    Folders::of(&packed.flat_map(|(_, it)| tables(it, plan)).collect::<Vec<_>>())
}

/// The tables whose columns `expr`, over the output of `plan`, is computed from.
fn tables<'a>(expr: &Expr, plan: &'a LogicalPlan) -> Vec<&'a FileTable> {
    let columns = expr.column_refs().into_iter();
    let mut found = Vec::new();
    for index in columns.filter_map(|column| plan.schema().maybe_index_of_column(column)) {
        for table in of_column(index, plan) {
            if found.iter().all(|known: &&FileTable| known.location != table.location) {
                found.push(table);
            }
        }
    }
    found
}

#[recursive::recursive]
fn of_column(index: usize, plan: &LogicalPlan) -> Vec<&FileTable> {
    let same_place = |input| of_column(index, input);
    let column = Expr::Column(plan.schema().qualified_field(index).into());
    match (plan, Node::of(plan).map(|node| (&node.op, &node.input))) {
        (LogicalPlan::TableScan(scan), _) => Vec::from_iter(scan.source.downcast_ref()),
        (LogicalPlan::Projection(select), _) => tables(&select.expr[index], &select.input),
        (LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_), _) => {
            plan.inputs().into_iter().flat_map(same_place).collect()
        }
        (LogicalPlan::Unnest(unnest), _) => {
            of_column(unnest.dependency_indices[index], &unnest.input)
        }
        (_, Some((Op::Chain(links), input))) => same_place(links.last().unwrap_or(input)),
        (_, Some((Op::Apply { operands, .. }, input)))
            if index == input.schema().fields().len() =>
        {
            tables(&operands.input, input)
        }
        _ => {
            let passed = plan.inputs().into_iter().flat_map(|input| tables(&column, input));
            let is_computed =
                |expr: &Expr| expr.qualified_name().1 == *plan.schema().field(index).name();
            let computed = plan
                .expressions()
                .into_iter()
                .filter(|it| it.try_as_col().is_none() && is_computed(it));
            let computed = computed.flat_map(|expr| {
                plan.inputs().into_iter().flat_map(move |input| tables(&expr, input))
            });
            passed.chain(computed).collect()
        }
    }
}
