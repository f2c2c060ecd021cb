//! Finds all that the result of a plan depends on, for its checkpoint.

use std::path::PathBuf;

use datafusion::catalog::{MemTable, Session};
use datafusion::common::Result;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::source_as_provider;
use datafusion::functions_table::generate_series::GenerateSeriesTable;
use datafusion::logical_expr::LogicalPlan;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::survey::calls;
use crate::exec::dispatch::Role;
use crate::exec::job::Job;
use crate::exec::resume::Manifest;
use crate::io::FileTable;
use crate::io::jsonl::Layout;
use crate::io::storage::expand_home;
use crate::limits::JSON_DEPTH;
use crate::operators::assets;
use crate::plan::{Node, Op, all_nodes};

/// The settings that can change a result.
const SETTINGS: [&str; 7] = [
    "dj.fetch_urls",
    "dj.ledger",
    "dj.skip_op_error",
    "dj.dtype",
    "datafusion.execution.batch_size",
    "datafusion.execution.enable_ansi_mode",
    "datafusion.execution.time_zone",
];
/// How much of a node a notice quotes.
const STEP_CHARS: usize = 300;

fn describe(node: &LogicalPlan) -> String {
    match Node::of(node).map(|node| &node.op) {
        Some(Op::Apply { call, .. } | Op::Dedup { call, .. }) => call.sql("..."),
        Some(Op::Arrange(it)) => it.call.sql("..."),
        _ => node.display().to_string(),
    }
}

fn hex(hash: u128) -> String {
    format!("{hash:032x}")
}

/// The manifest of `job`, whose models have these `weights`, or why a change could go unnoticed.
pub async fn of(
    plan: &LogicalPlan,
    job: &Job,
    mut weights: Vec<PathBuf>,
    session: &dyn Session,
) -> Result<Result<Manifest, String>> {
    let (mut manifest, mut scans) = (Manifest::new(), job.scans());
    manifest.wording = job.wording.as_ref().map(|text| hex(xxh3_128(text.as_bytes())));
    let settings = session.config_options().entries().into_iter();
    let settings = settings.filter(|it| SETTINGS.contains(&&*it.key));
    manifest.settings = settings.map(|it| (it.key, it.value.unwrap_or_default())).collect();
    manifest.settings.push(("the limit on JSON's depth".to_owned(), JSON_DEPTH.get().to_string()));
    // Not the plan's `Hash`, which differs between two builds of one release.
    let (mut text, mut tables) = (Xxh3::new(), Xxh3::new());
    for (node, is_benchmark) in all_nodes(plan)?.iter().rev() {
        let step = describe(node);
        let expressions = node.expressions().into_iter().map(|expr| expr.to_string());
        for line in [step.clone(), node.display().to_string()].into_iter().chain(expressions) {
            text.update((line + "\n").as_bytes());
        }
        manifest.steps.push(step.chars().take(STEP_CHARS).collect());
        if let Some(Op::Dedup { call, .. }) = Node::of(node).map(|node| &node.op) {
            weights.extend(call.selection.against().iter().map(|path| expand_home(path).into()));
        }
        let LogicalPlan::TableScan(scan) = node else { continue };
        let provider = source_as_provider(&scan.source).ok();
        if let Some(table) = scan.source.downcast_ref::<FileTable>() {
            manifest.is_sampled |= table.is_sampled();
            scans.extend(is_benchmark.then(|| table.files.clone()));
        } else if let Some(table) = provider.as_ref().and_then(|it| it.downcast_ref::<MemTable>()) {
            let layout =
                Layout::plain(scan.source.schema().fields().iter().map(|it| it.name().clone()));
            for partition in &table.batches {
                for batch in partition.read().await.iter() {
                    tables.update(&layout.encode(batch)?);
                }
            }
        } else if let Some(table) =
            provider.filter(|it| it.is::<GenerateSeriesTable>() || it.is::<CteWorkTable>())
        {
            text.update(format!("{table:?}").as_bytes());
        } else {
            return Ok(Err(format!(
                "a change in the table {} would go unnoticed",
                scan.table_name
            )));
        }
    }
    for files in &scans {
        if let Some(path) = manifest.add_inputs(files) {
            return Ok(Err(format!("the server does not say when {} changes", path.display())));
        }
    }
    // A cluster's executors have assets of their own.
    let calls = if let Role::Client = job.role { Vec::new() } else { calls(plan)? };
    weights.extend(assets(calls.iter().map(AsRef::as_ref)).into_iter().map(|(_, it)| it.path()));
    weights.sort();
    weights.dedup();
    weights.iter().for_each(|path| manifest.add_model(path));
    (manifest.plan, manifest.tables) = (hex(text.digest128()), hex(tables.digest128()));
    Ok(Ok(manifest))
}
