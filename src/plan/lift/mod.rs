//! Lifts each operator call out of its expression, into a node of its own.
//!
//! The pass goes up the plan. Beside the columns that the query sees, it carries hidden ones: the
//! result of each call so far, so that no call is made twice, and each row's id and record, so
//! that a rejected row can be named and an untouched field copied. Column pruning later removes
//! those that nothing reads.

mod arrange;
mod combine;
mod export;
mod expression;
mod predicate;
mod relation;
mod reorder;
mod shared;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, plan_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Distinct, Expr, Filter, Join, LogicalPlan, LogicalPlanBuilder, Projection, TableScan,
};
use datafusion::optimizer::AnalyzerRule;

pub use expression::has_call;
use expression::{Rewriter, needs_join};
use relation::{Lineage, Names, Relation, project};

use super::{Node, Op, edits_a_table};
use crate::io::FileTable;
use crate::settings::Settings;

#[derive(Debug)]
pub struct LiftOperators;

impl AnalyzerRule for LiftOperators {
    fn name(&self) -> &str {
        "lift_operators"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        // DataFusion turns a subquery into a join, then overlooks it and edits every row.
        let has_subquery =
            |node: &LogicalPlan| matches!(node, LogicalPlan::Subquery(_) | LogicalPlan::Join(_));
        if edits_a_table(&plan) && any_node(&plan, has_subquery)? {
            return plan_err!(
                "DELETE and UPDATE cannot have a subquery. Use CREATE OR REPLACE TABLE t AS SELECT ..."
            );
        }
        if !any_node(&plan, |node| has_calls(node) || Node::of(node).is_some())? {
            return Ok(plan);
        }
        // Otherwise the order would decide whether a bad row fails the job.
        let plan =
            if Settings::of(options).skip_op_error { reorder::filters_first(plan)? } else { plan };
        let mut lifter = Lifter {
            names: Names::beyond(&plan)?,
            repeated: shared::repeated(&plan)?,
            shared: HashMap::new(),
            has_ledger: Settings::of(options).ledger,
        };
        lifter.lift(plan)?.into_visible()
    }
}

fn has_calls(node: &LogicalPlan) -> bool {
    node.expressions().iter().any(has_call)
}

fn any_node(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let visit = |node: &LogicalPlan| {
        Ok(if test(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    Ok(plan.apply_with_subqueries(visit)? == TreeNodeRecursion::Stop)
}

struct Lifter {
    names: Names,
    repeated: HashSet<LogicalPlan>,
    shared: HashMap<LogicalPlan, Relation>,
    has_ledger: bool,
}

/// `node` over `inputs`, which may have more columns than its own.
fn rebuild(
    node: LogicalPlan,
    inputs: impl IntoIterator<Item = LogicalPlan>,
) -> Result<LogicalPlan> {
    let mut inputs = inputs.into_iter();
    node.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))
        .data()?
        .recompute_schema()
}

impl Lifter {
    #[recursive::recursive]
    fn lift(&mut self, plan: LogicalPlan) -> Result<Relation> {
        if matches!(plan, LogicalPlan::SubqueryAlias(_)) && self.repeated.contains(&plan) {
            return self.share(plan);
        }
        if edits_a_table(&plan) {
            return Ok(Relation::opaque(plan, &mut self.names));
        }
        let plan = plan.map_subqueries(|subquery| self.lift_apart(subquery)).data()?;
        match (&plan, Node::of(&plan).map(|node| &node.op)) {
            (LogicalPlan::TableScan(scan), _) => self.scan(scan),
            (LogicalPlan::Projection(projection), _) => self.project(projection),
            (LogicalPlan::Filter(filter), _) => self.filter(filter),
            (LogicalPlan::SubqueryAlias(_) | LogicalPlan::Limit(_), _) => {
                let input = self.lift_input(&plan)?;
                self.pass_through(plan, input)
            }
            (LogicalPlan::Sort(_) | LogicalPlan::Window(_), _)
            | (_, Some(Op::Dedup { .. } | Op::Decontaminate(_))) => {
                let (mut node, input) = self.lift_expressions(plan)?;
                if let Some(Node { mut op, input: below, .. }) = Node::of(&node).cloned()
                    && let Op::Dedup { columns, .. } = &mut op
                {
                    columns.row_id = input.row_id()?;
                    node = Node::plan(op, below)?;
                }
                self.pass_through(node, input)
            }
            (LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(Distinct::On(_)), _) => {
                let (node, input) = self.lift_expressions(plan)?;
                Ok(Relation::opaque(rebuild(node, [input.plan])?, &mut self.names))
            }
            (LogicalPlan::Join(join), _) => self.join(join),
            (LogicalPlan::Union(union), _) => self.union(union),
            (_, Some(Op::Arrange(rearrangement))) => self.arrange(&plan, rearrangement),
            (_, Some(Op::Export(export))) => {
                let input = self.lift_input(&plan)?;
                let mut export = export.clone();
                if self.has_ledger && Node::writes_a_file(&plan)
                    || export.destination.is_webdataset()
                {
                    export.row_id = input.row_id()?;
                }
                let plan = export::copy_untouched(&export, input.clone(), &mut self.names)?;
                Ok(match export.passes_rows() {
                    true => Relation { plan, ..input },
                    false => Relation::opaque(plan, &mut self.names),
                })
            }
            _ => {
                let plan = plan.map_children(|child| self.lift_apart(child)).data()?;
                Ok(Relation::opaque(plan, &mut self.names))
            }
        }
    }

    /// Lifts a plan whose parent must see no hidden column.
    fn lift_apart(&mut self, plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        self.lift(plan)?.into_visible().map(Transformed::yes)
    }

    fn lift_input(&mut self, node: &LogicalPlan) -> Result<Relation> {
        self.lift(node.inputs()[0].clone())
    }

    /// The node with its calls replaced by columns, and its input with the nodes that add them.
    fn lift_expressions(&mut self, node: LogicalPlan) -> Result<(LogicalPlan, Relation)> {
        let mut input = self.lift_input(&node)?;
        let mut rewriter = Rewriter::new(&mut input, &mut self.names);
        let names_columns = !matches!(node, LogicalPlan::Sort(_) | LogicalPlan::Extension(_));
        let rewrite = |expr| {
            let rewritten = if names_columns {
                rewriter.rewrite_named(expr)
            } else {
                rewriter.rewrite(expr, &[])
            };
            rewritten.map(Transformed::yes)
        };
        let node = node.map_expressions(rewrite).data()?;
        Ok((node, input))
    }

    /// For a node whose columns are its input's, perhaps under another qualifier or with more.
    fn pass_through(&mut self, node: LogicalPlan, input: Relation) -> Result<Relation> {
        let Relation { plan, mut ids, hidden, .. } = input;
        let visible = node.schema().clone();
        ids.resize_with(visible.fields().len(), || self.names.fresh_id());
        Ok(Relation { plan: rebuild(node, [plan])?, visible, ids, hidden })
    }

    fn scan(&mut self, scan: &TableScan) -> Result<Relation> {
        let mut relation = Relation::opaque(LogicalPlan::TableScan(scan.clone()), &mut self.names);
        let is_as_written =
            scan.projection.is_none() && scan.filters.is_empty() && scan.fetch.is_none();
        let Some(table) = scan.source.downcast_ref::<FileTable>().filter(|_| is_as_written) else {
            return Ok(relation);
        };
        let (row_id, record) = (self.names.column(), self.names.column());
        let source = Arc::new(table.with_origin(&row_id, &record));
        relation.plan = LogicalPlanBuilder::scan(scan.table_name.clone(), source, None)?.build()?;
        relation.hidden.row_id = Some(row_id);
        relation.hidden.file_bytes = table.bytes();
        if let Some(fields) = table.record_fields() {
            let columns = relation.ids.iter().zip(table.fields.fields());
            let copied = columns.filter(|(_, field)| !field.data_type().is_binary());
            let untouched = copied.map(|(id, field)| (*id, field.name().clone())).collect();
            relation.hidden.lineage =
                Some(Lineage { record, fields, untouched, is_complete: !table.is_sampled() });
        }
        Ok(relation)
    }

    fn filter(&mut self, filter: &Filter) -> Result<Relation> {
        let (mut input, mut conjuncts) =
            (filter.input.as_ref().clone(), split_conjunction_owned(filter.predicate.clone()));
        // `FROM a, b WHERE f(a.x) = f(b.x)` is a join on those values, not a filter on every pair.
        if let LogicalPlan::Join(join @ Join { join_type: JoinType::Inner, .. }) = &mut input {
            let reads = |conjunct: &Expr, side: &LogicalPlan| {
                conjunct.column_refs().iter().any(|column| side.schema().has_column(column))
            };
            let joins = |conjunct: &mut Expr| {
                has_call(conjunct)
                    && !needs_join(conjunct)
                    && reads(conjunct, &join.left)
                    && reads(conjunct, &join.right)
            };
            let conditions: Vec<Expr> = conjuncts.extract_if(.., joins).collect();
            join.filter = conjunction(join.filter.take().into_iter().chain(conditions));
        }
        let mut input = self.lift(input)?;
        predicate::apply(conjuncts, &mut input, &mut self.names)?;
        Ok(input)
    }

    fn project(&mut self, projection: &Projection) -> Result<Relation> {
        let mut input = self.lift(projection.input.as_ref().clone())?;
        let (mut exprs, mut ids) = (Vec::new(), Vec::new());
        for expr in &projection.expr {
            let expr = Rewriter::new(&mut input, &mut self.names).rewrite_named(expr.clone())?;
            ids.push(input.identify(&expr, &mut self.names)?);
            exprs.push(expr);
        }
        exprs.extend(input.hidden_columns()?);
        let plan = project(exprs, input.plan)?;
        Ok(Relation { plan, visible: projection.schema.clone(), ids, hidden: input.hidden })
    }
}
