//! `COPY ... TO`, which the engine plans itself: DataFusion's is neither atomic nor exact.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast;
use dj_sql_core::did_you_mean;
use serde_json::Value;

use super::constants::literal;
use super::{select_all, table};
use crate::exec::export::{Destination, RECORDED};
use crate::exec::job::RECORDS;
use crate::io::FileTable;
use crate::io::jsonl::Layout;
use crate::io::listing::{self, Format};
use crate::plan::{Export, Node, Op};

pub const STATS_PATH: &str = "stats_path";
pub const KEEP_STATS: &str = "keep_stats";
pub const RUN_FOLDER: &str = "run_folder";

pub struct Target {
    destination: Destination,
    stats_path: Option<PathBuf>,
    keep_stats: bool,
}

/// If `statement` is a `COPY`, leaves its query in its place and gives its target.
pub fn take_target(statement: &mut Statement) -> Result<Option<Target>> {
    let Statement::CopyTo(copy) = statement else { return Ok(None) };
    let target = Target::of(copy)?;
    let query = match &copy.source {
        CopyToSource::Query(query) => query.clone(),
        CopyToSource::Relation(name) => select_all(table(name.clone(), None))?,
    };
    *statement = Statement::Statement(Box::new(ast::Statement::Query(query)));
    Ok(Some(target))
}

impl Target {
    pub fn lines() -> Self {
        Self { destination: Destination::Lines, stats_path: None, keep_stats: true }
    }

    fn of(copy: &CopyToStatement) -> Result<Self> {
        let path = PathBuf::from(listing::expand_home(&copy.target));
        let refuse = |why: &str| plan_datafusion_err!("cannot write {}: {why}", copy.target);
        if copy.target.contains("://") {
            return Err(refuse("only local files are supported"));
        }
        if !copy.partitioned_by.is_empty() {
            return Err(refuse("PARTITIONED BY is not supported"));
        }
        if copy.target.ends_with('/') || path.is_dir() {
            return Err(refuse("it is a folder. Name a file in it."));
        }
        let format = Format::of_output(&path, copy.stored_as.as_deref());
        let format = format.ok_or_else(|| refuse("the output must be .jsonl or .parquet"))?;
        let (mut run_folder, mut stats_path, mut keep_stats) =
            (listing::run_folder(&path), None, true);
        for (key, value) in &copy.options {
            match (key.to_lowercase().as_str(), literal(value)) {
                (STATS_PATH, Some(Value::String(path))) => {
                    stats_path = Some(listing::expand_home(&path).into())
                }
                (RUN_FOLDER, Some(Value::String(path))) => {
                    run_folder = listing::expand_home(&path).into()
                }
                (KEEP_STATS, Some(Value::String(word)))
                    if word.to_lowercase().parse::<bool>().is_ok() =>
                {
                    keep_stats = word.eq_ignore_ascii_case("true");
                }
                (STATS_PATH | RUN_FOLDER | KEEP_STATS, _) => {
                    return plan_err!("option {key} cannot be {value}");
                }
                _ => {
                    let advice = did_you_mean(key, [STATS_PATH, KEEP_STATS, RUN_FOLDER]);
                    return plan_err!("COPY has no option `{key}`.{advice}");
                }
            }
        }
        if let Some(file) = run_folder.ancestors().find(|folder| folder.is_file()) {
            return Err(refuse(&format!("{} is a file, not a folder", file.display())));
        }
        if stats_path.as_ref() == Some(&path) {
            return Err(refuse("it is also the statistics file"));
        }
        Ok(Self {
            destination: Destination::File { path, format, run_folder },
            stats_path,
            keep_stats,
        })
    }

    /// Fails if writing would replace a file that `query` reads, under any name.
    fn check_spares(&self, query: &LogicalPlan) -> Result<()> {
        let Destination::File { path, run_folder, .. } = &self.destination else { return Ok(()) };
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        let records = RECORDS.map(|name| run_folder.join(name));
        let outputs = [path].into_iter().chain(&self.stats_path).chain(&records);
        let existing: Vec<_> =
            outputs.filter_map(|output| Some((identity(output)?, output))).collect();
        if existing.is_empty() {
            return Ok(());
        }
        for input in files_read(query)? {
            let read = identity(&input);
            if let Some((_, output)) = existing.iter().find(|(file, _)| Some(*file) == read) {
                let (output, input) = (output.display(), input.display());
                return plan_err!("the output {output} would overwrite the input {input}");
            }
        }
        Ok(())
    }

    /// The plan that writes the rows of `query` here.
    pub fn export(&self, query: LogicalPlan, takes_all_fields: bool) -> Result<LogicalPlan> {
        self.check_spares(&query)?;
        let columns = query.schema().columns();
        let names = columns.iter().map(|column| {
            let is_repeated = columns.iter().filter(|other| other.name == column.name).count() > 1;
            if is_repeated { column.flat_name() } else { column.name.clone() }
        });
        let mut layout = Layout::plain(names);
        let mut recorded = layout.clone();
        recorded.columns.retain(|column| RECORDED.contains(&column.name.as_str()));
        if self.stats_path.is_some() && recorded.columns.is_empty() {
            return plan_err!(
                "option {STATS_PATH} needs a column called {}",
                RECORDED.join(" or ")
            );
        }
        layout.columns.retain(|column| self.keep_stats || !recorded.columns.contains(column));
        let stats = self.stats_path.clone().map(|path| (path, recorded));
        if layout.columns.is_empty() {
            return plan_err!("the query has no columns to write");
        }
        let (destination, columns) =
            (self.destination.clone(), columns.into_iter().map(Expr::Column).collect());
        Node::plan(
            Op::Export(Box::new(Export { destination, columns, layout, stats, takes_all_fields })),
            query,
        )
    }
}

/// The local files that the scans of `query` read, those in views included.
fn files_read(query: &LogicalPlan) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    query.apply_with_subqueries(|node| {
        match Node::of(node).map(|node| &node.op) {
            Some(Op::Decontaminate(check)) => paths.extend(files_read(&check.benchmark)?),
            Some(Op::Dedup { call, .. }) => paths
                .extend(call.selection.against().iter().map(|it| listing::expand_home(it).into())),
            _ => {}
        }
        let LogicalPlan::TableScan(scan) = node else { return Ok(TreeNodeRecursion::Continue) };
        if let Some(table) = scan.source.downcast_ref::<FileTable>() {
            paths.extend(table.files.iter().map(|file| file.path.clone()));
        } else if let Ok(provider) = source_as_provider(&scan.source)
            && let Some(table) = provider.downcast_ref::<ListingTable>()
        {
            paths.extend(
                table.table_paths().iter().filter_map(|url| url.get_url().to_file_path().ok()),
            );
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(paths)
}
