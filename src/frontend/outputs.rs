//! Checks that the files which a statement writes replace neither its inputs nor each other.

use std::path::PathBuf;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use dj_sql_core::Rule;

use super::saving::resolve;
use crate::exec::export::Destination;
use crate::exec::job::RECORDS;
use crate::io::listing::{expand_home, identity};
use crate::io::output::Output;
use crate::io::{FileTable, shards};
use crate::plan::{Node, Op};

/// The local files of a plan, those in views included.
#[derive(Default)]
struct Paths {
    read: Vec<PathBuf>,
    written: Vec<PathBuf>,
    sharded: Option<Output>,
    /// A CTE that is used twice still writes once.
    writers: Vec<LogicalPlan>,
}

impl Paths {
    fn add(&mut self, plan: &LogicalPlan) -> Result<()> {
        let visit = |node: &LogicalPlan| self.visit(node).map(|()| TreeNodeRecursion::Continue);
        plan.apply_with_subqueries(visit).map(drop)
    }

    fn visit(&mut self, node: &LogicalPlan) -> Result<()> {
        let mut written = Vec::new();
        match (node, Node::of(node).map(|node| &node.op)) {
            (_, Some(Op::Decontaminate(check))) => self.add(&check.benchmark)?,
            (_, Some(Op::Dedup { call, .. })) => {
                self.read.extend(call.selection.against().iter().map(|it| expand_home(it).into()));
            }
            (_, Some(Op::Arrange(it))) => {
                if let Some(Rule::Ungroup { meta_path: Some(path) }) = it.call.rule() {
                    written.push(expand_home(path).into());
                }
            }
            (_, Some(Op::Export(export))) => {
                if let Destination::File { output, run_folder } = &export.destination {
                    match output.shard_size {
                        Some(_) => self.sharded = Some(output.clone()),
                        None => written.push(output.path.clone()),
                    }
                    let folder = run_folder.as_ref().filter(|_| output.shard_size.is_some());
                    if let Some(shard) = folder.and_then(|folder| shards::foreign(output, folder)) {
                        let (path, shard) = (output.path.display(), shard.display());
                        return plan_err!(
                            "cannot write {path}: shards are named after what comes before the \
                             first dot, and {shard} is another output's. Choose another name."
                        );
                    }
                    written.extend(export.stats.iter().map(|(path, _)| path.clone()));
                    written
                        .extend(run_folder.iter().flat_map(|it| RECORDS.map(|name| it.join(name))));
                }
            }
            (LogicalPlan::TableScan(scan), _) => {
                if let Some(table) = scan.source.downcast_ref::<FileTable>() {
                    self.read.extend(table.files.iter().map(|file| file.path.clone()));
                } else if let Ok(provider) = source_as_provider(&scan.source)
                    && let Some(table) = provider.downcast_ref::<ListingTable>()
                {
                    let urls = table.table_paths().iter();
                    self.read.extend(urls.filter_map(|url| url.get_url().to_file_path().ok()));
                }
            }
            _ => {}
        }
        if !written.is_empty() && !self.writers.contains(node) {
            self.writers.push(node.clone());
            self.written.extend(written);
        }
        Ok(())
    }
}

pub fn check(plan: &LogicalPlan) -> Result<()> {
    let mut paths = Paths::default();
    paths.add(plan)?;
    let mut places = Vec::new();
    for output in &paths.written {
        let place = resolve(&output.to_string_lossy());
        let is_shard = paths.sharded.as_ref().is_some_and(|it| {
            let name = output.file_name().unwrap_or_default();
            it.has_shard(&name.to_string_lossy())
                && resolve(&it.path.with_file_name(name).to_string_lossy()) == place
        });
        if is_shard || places.contains(&place) {
            return plan_err!("cannot write {}: two outputs would go there", output.display());
        }
        places.push(place);
    }
    paths.written.extend(paths.sharded.iter().flat_map(Output::old_shards));
    let existing: Vec<_> =
        paths.written.iter().filter_map(|it| Some((identity(it)?, it))).collect();
    for input in paths.read.iter().filter(|_| !existing.is_empty()) {
        let read = identity(input);
        if let Some((_, output)) = existing.iter().find(|(file, _)| Some(*file) == read) {
            let (output, input) = (output.display(), input.display());
            return plan_err!("the output {output} would overwrite the input {input}");
        }
    }
    Ok(())
}
