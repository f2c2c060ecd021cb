//! Checks that the files which a statement writes replace neither its inputs nor each other.

use std::collections::HashMap;
use std::path::PathBuf;

use datafusion::common::{Result, plan_err};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use dj_sql_core::Rule;

use super::saving::resolve;
use crate::exec::export::Destination;
use crate::exec::finish::RECORDS;
use crate::io::FileTable;
use crate::io::output::{Output, shards};
use crate::io::storage::{Identity, Storage, expand_home};
use crate::plan::{Node, Op, all_nodes};

/// The files of a plan, those in views included.
#[derive(Default)]
struct Paths {
    read: Vec<PathBuf>,
    written: Vec<PathBuf>,
    /// An output of several files, and its run folder.
    sharded: Option<(Output, PathBuf)>,
    /// A CTE that is used twice still writes once.
    writers: Vec<LogicalPlan>,
}

impl Paths {
    fn visit(&mut self, node: &LogicalPlan) {
        let mut written = Vec::new();
        match (node, Node::of(node).map(|node| &node.op)) {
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
                    match run_folder.clone().filter(|_| !output.is_one_file()) {
                        Some(folder) => self.sharded = Some((output.clone(), folder)),
                        None => written.push(output.path.clone()),
                    }
                    written.extend(export.contents.stats.iter().map(|(path, _)| path.clone()));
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
    }
}

pub fn check(plan: &LogicalPlan, storage: &Storage) -> Result<()> {
    let mut paths = Paths::default();
    all_nodes(plan)?.iter().for_each(|(node, _)| paths.visit(node));
    let mut places = Vec::new();
    for output in &paths.written {
        let place = resolve(&output.to_string_lossy());
        let is_shard = paths.sharded.as_ref().is_some_and(|(it, _)| {
            let folder = resolve(&it.folder().join(".").to_string_lossy());
            place.strip_prefix(folder).is_ok_and(|name| it.has_part(name))
        });
        if is_shard || places.contains(&place) {
            return plan_err!("cannot write {}: two outputs would go there", output.display());
        }
        places.push(place);
    }
    if let Some((output, run_folder)) = &paths.sharded {
        if let Some(shard) = shards::foreign(output, run_folder, storage)? {
            let (path, shard) = (output.path.display(), shard.display());
            return plan_err!(
                "cannot write {path}: shards are named after what comes before the first dot, and \
             {shard} is another output's. Choose another name."
            );
        }
        paths.written.extend(output.old_parts(storage)?.into_iter().map(|(path, _)| path));
    }
    let existing: HashMap<_, _> =
        paths.written.iter().filter_map(|it| Some((Identity::of(it)?, it))).collect();
    for input in paths.read.iter().filter(|_| !existing.is_empty()) {
        if let Some(output) = Identity::of(input).and_then(|file| existing.get(&file)) {
            let (output, input) = (output.display(), input.display());
            return plan_err!("the output {output} would overwrite the input {input}");
        }
    }
    Ok(())
}
