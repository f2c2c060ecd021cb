//! `COPY ... TO`, which the engine plans itself: DataFusion's is neither atomic nor exact.

use std::num::NonZeroU64;
use std::path::PathBuf;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast;
use dj_sql_core::did_you_mean;
use serde_json::Value;

use super::constants::literal;
use super::{select_all, table};
use crate::exec::export::{Destination, RECORDED};
use crate::io::input_file::Format;
use crate::io::jsonl::Layout;
use crate::io::listing;
use crate::io::output::{Output, OutputFormat};
use crate::plan::{Export, Node, Op};
use crate::size;

pub const STATS_PATH: &str = "stats_path";
pub const KEEP_STATS: &str = "keep_stats";
pub const RUN_FOLDER: &str = "run_folder";
pub const SHARD_SIZE: &str = "shard_size";

/// The table function that writes a table on the side.
pub const TEE: &str = "tee";

#[derive(Debug)]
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

    /// A file that is written on the side.
    pub fn tee(target: &str, format: Option<&str>) -> Result<Self> {
        Ok(Self {
            destination: Destination::File { output: output(target, format)?, run_folder: None },
            ..Self::lines()
        })
    }

    fn of(copy: &CopyToStatement) -> Result<Self> {
        let refuse = |why: &str| plan_datafusion_err!("cannot write {}: {why}", copy.target);
        let mut output = output(&copy.target, copy.stored_as.as_deref())?;
        if !copy.partitioned_by.is_empty() {
            return Err(refuse("PARTITIONED BY is not supported"));
        }
        let (mut run_folder, mut stats_path, mut keep_stats) =
            (listing::run_folder(&output.path), None, true);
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
                (SHARD_SIZE, Some(size)) if let Ok(bytes) = size::of_value(&size, 1) => {
                    output.shard_size = NonZeroU64::new(bytes);
                }
                (STATS_PATH | RUN_FOLDER | KEEP_STATS | SHARD_SIZE, _) => {
                    return plan_err!("option {key} cannot be {value}");
                }
                _ => {
                    let advice =
                        did_you_mean(key, [STATS_PATH, KEEP_STATS, RUN_FOLDER, SHARD_SIZE]);
                    return plan_err!("COPY has no option `{key}`.{advice}");
                }
            }
        }
        if let Some(file) = run_folder.ancestors().find(|folder| folder.is_file()) {
            return Err(refuse(&format!("{} is a file, not a folder", file.display())));
        }
        let destination = Destination::File { output, run_folder: Some(run_folder) };
        Ok(Self { destination, stats_path, keep_stats })
    }

    /// The plan that writes the rows of `query` here.
    pub fn export(&self, query: LogicalPlan, takes_all_fields: bool) -> Result<LogicalPlan> {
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

fn output(target: &str, format: Option<&str>) -> Result<Output> {
    let path = PathBuf::from(listing::expand_home(target));
    let why = match OutputFormat::of(&path, format) {
        _ if target.contains("://") => "only local files are supported",
        _ if target.ends_with('/') || path.is_dir() => "it is a folder. Name a file in it.",
        _ if Format::of(&path).is_some_and(|(_, it)| it.is_compressed()) => {
            "an output cannot be compressed"
        }
        Some(format) => return Ok(Output::whole(path, format)),
        None => "the output must be .jsonl, .json or .parquet",
    };
    plan_err!("cannot write {target}: {why}")
}
