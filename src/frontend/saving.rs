//! Checks that the signatures which a statement saves replace nothing that is needed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;
use dj_sql_dedup::holds_signatures;

use crate::io::format::Format;
use crate::io::storage::expand_home;
use crate::operators::Call;
use crate::plan::{Node, Op, all_nodes};

pub fn resolve(path: &str) -> PathBuf {
    let path = expand_home(path);
    fs::canonicalize(&path).or_else(|_| std::path::absolute(&path)).unwrap_or_else(|_| path.into())
}

pub fn check(plan: &LogicalPlan) -> Result<()> {
    let mut all: Vec<(Arc<Call>, bool)> = Vec::new();
    for (node, is_benchmark) in all_nodes(plan)? {
        // A CTE that is used twice is still one call.
        if let Some(Op::Dedup { call, .. }) = Node::of(&node).map(|node| &node.op)
            && all.iter().all(|it| !Arc::ptr_eq(&it.0, call))
        {
            all.push((call.clone(), is_benchmark));
        }
    }
    let read: Vec<PathBuf> =
        all.iter().flat_map(|it| it.0.selection.against()).map(|path| resolve(path)).collect();
    let mut written = Vec::new();
    for (call, is_benchmark) in &all {
        let Some(name) = &call.selection.save_signatures else { continue };
        let path = resolve(name);
        let problem = if *is_benchmark {
            "cannot be used within a benchmark"
        } else if name.is_empty() || name.contains("://") || Format::is_table(Path::new(name)) {
            "must be a local file that is not named like data, such as 'corpus.sig'"
        } else if read.contains(&path) {
            "would replace the old signatures with the new ones. Name a new file: `against` takes a list."
        } else if written.contains(&path) {
            "names a file that another deduplicator also writes"
        } else if fs::metadata(&path).is_ok_and(|file| file.len() > 0) && !holds_signatures(&path) {
            "would replace a file that does not hold signatures"
        } else {
            written.push(path);
            continue;
        };
        return Err(call.function.error(format!("`save_signatures` {problem}")));
    }
    Ok(())
}
