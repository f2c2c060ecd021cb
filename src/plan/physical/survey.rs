//! What must be known of a whole plan before any of its stages is made.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use indexmap::IndexMap;

use crate::exec::device::Runner;
use crate::exec::job::Job;
use crate::operators::{self, Call};
use crate::plan::{Node, Op, OperatorUdf, all_nodes};
use crate::pool;

/// The calls in `plan` that run on devices, by the name of their column.
fn models(plan: &LogicalPlan) -> Result<IndexMap<String, Arc<Call>>> {
    let mut calls = IndexMap::new();
    plan.apply_with_subqueries(|node| {
        if let Some(Node { op: Op::Apply { call, output, .. }, .. }) = Node::of(node) {
            calls.extend(call.runs_on_device().then(|| (output.name().clone(), call.clone())));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    calls.reverse();
    Ok(calls)
}

/// All calls of scalar operators in `plan`, those that have not been lifted included.
pub fn calls(plan: &LogicalPlan) -> Result<Vec<Arc<Call>>> {
    let mut calls = Vec::new();
    for (node, _) in &all_nodes(plan)? {
        if let Some(Op::Apply { call, .. }) = Node::of(node).map(|node| &node.op) {
            calls.push(call.clone());
        }
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::ScalarFunction(function) = part {
                    calls.extend(
                        OperatorUdf::of(function).and_then(OperatorUdf::bound_call).cloned(),
                    );
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
    }
    Ok(calls)
}

/// How many operators read all of a media file.
pub fn count_decoders(plan: &LogicalPlan) -> Result<usize> {
    Ok(calls(plan)?.iter().filter(|call| call.function.definition.decodes).count())
}

/// Before any row is read, so that a missing file does not end a job halfway.
pub async fn load_assets(plan: &LogicalPlan, job: &Job) -> Result<()> {
    let (calls, listener) = (calls(plan)?, job.resources.listener.clone());
    pool::wait_on(move || operators::load_assets(calls.iter().rev().map(AsRef::as_ref), &listener))
        .await
}

/// They are sized together, because they run together.
pub async fn load_models(
    plan: &LogicalPlan,
    job: &Arc<Job>,
) -> Result<HashMap<String, Arc<Runner>>> {
    let (columns, calls): (Vec<_>, Vec<_>) = models(plan)?.into_iter().unzip();
    if calls.is_empty() {
        return Ok(HashMap::new());
    }
    let own = job.clone();
    let runners = pool::wait_on(move || Runner::load(calls, &own.settings, &own.resources)).await?;
    let mut promised = HashMap::new();
    for (device, bytes) in runners.iter().flat_map(|runner| runner.promised()) {
        *promised.entry(device).or_default() += bytes;
    }
    _ = job.promised.set(promised);
    Ok(columns.into_iter().zip(runners).collect())
}

/// Adds to `wanted` the signatures in `plan` that nodes above their deduplicator read. Those above
/// `plan` itself read the columns called `read`.
#[recursive::recursive]
pub fn find_wanted_signatures(
    plan: &LogicalPlan,
    read: &HashSet<String>,
    wanted: &mut HashSet<String>,
) -> Result<()> {
    let names =
        |expr: &Expr| expr.column_refs().into_iter().map(|it| it.name.clone()).collect::<Vec<_>>();
    if let Some(Op::Dedup { columns, .. }) = Node::of(plan).map(|node| &node.op) {
        wanted.extend(names(&columns.signature).into_iter().filter(|name| read.contains(name)));
    }
    let read = read.iter().cloned().chain(plan.expressions().iter().flat_map(names)).collect();
    let mut visit = |part: &LogicalPlan| {
        find_wanted_signatures(part, &read, wanted).map(|()| TreeNodeRecursion::Continue)
    };
    plan.apply_subqueries(&mut visit)?;
    plan.apply_children(visit).map(drop)
}
