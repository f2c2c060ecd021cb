//! `COPY ... TO`, which the engine plans itself: DataFusion's is neither atomic nor exact.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast;
use dj_sql_core::did_you_mean;
use dj_sql_store::Stores;
use serde_json::Value;

use super::constants::literal;
use super::{select_all, table};
use crate::exec::export::{Contents, Destination, RECORDED};
use crate::io::compression::Compression;
use crate::io::json::holds_json;
use crate::io::jsonl::Layout;
use crate::io::output::{Output, OutputFormat};
use crate::io::storage::{STDIN, address, expand_home};
use crate::io::write_error;
use crate::plan::{Export, Node, Op};
use crate::size;

pub const STATS_PATH: &str = "stats_path";
pub const KEEP_STATS: &str = "keep_stats";
pub const RUN_FOLDER: &str = "run_folder";
pub const SHARD_SIZE: &str = "shard_size";
const ESCAPE_FORMULAS: &str = "escape_formulas";
const OPTIONS: [&str; 5] = [STATS_PATH, KEEP_STATS, RUN_FOLDER, SHARD_SIZE, ESCAPE_FORMULAS];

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
            destination: Destination::File {
                output: output(target, format, &[])?,
                run_folder: None,
            },
            ..Self::lines()
        })
    }

    fn of(copy: &CopyToStatement) -> Result<Self> {
        let refuse = |why: &str| write_error(copy.target.as_ref(), why);
        let mut output = output(&copy.target, copy.stored_as.as_deref(), &copy.partitioned_by)?;
        let (mut run_folder, mut stats_path, mut keep_stats) = (output.run_folder(), None, true);
        for (key, value) in &copy.options {
            match (key.to_lowercase().as_str(), literal(value)) {
                (STATS_PATH, Some(Value::String(path))) => {
                    stats_path = Some(expand_home(&path).into())
                }
                (RUN_FOLDER, Some(Value::String(path))) => run_folder = expand_home(&path).into(),
                (KEEP_STATS, Some(Value::String(word)))
                    if let Ok(flag) = word.to_lowercase().parse() =>
                {
                    keep_stats = flag
                }
                (ESCAPE_FORMULAS, Some(Value::String(word)))
                    if let Ok(flag) = word.to_lowercase().parse() =>
                {
                    output.escapes_formulas = flag
                }
                (SHARD_SIZE, Some(size)) if let Ok(bytes) = size::of_value(&size, 1) => {
                    output.shard_size = NonZeroU64::new(bytes);
                }
                (known, _) if OPTIONS.contains(&known) => {
                    return plan_err!("option {key} cannot be {value}");
                }
                _ => {
                    let advice = did_you_mean(key, OPTIONS);
                    return plan_err!("COPY has no option `{key}`.{advice}");
                }
            }
        }
        if output.escapes_formulas
            && !matches!(output.format, OutputFormat::Csv | OutputFormat::Tsv)
        {
            return Err(refuse(&format!("{ESCAPE_FORMULAS} is for CSV and TSV")));
        } else if stats_path.is_some() && output.is_partitioned() {
            return Err(refuse(&format!(
                "the rows of {STATS_PATH} could not be matched with those of partitions"
            )));
        }
        stats_path.iter().chain([&run_folder]).try_for_each(|path| check_address(path))?;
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
        let keys = match &self.destination {
            Destination::File { output, .. } => &output.partitioned_by[..],
            Destination::Lines => &[],
        };
        let keys =
            keys.iter().map(|key| take_key(&mut layout, key, &query)).collect::<Result<_>>()?;
        if layout.columns.is_empty() {
            return plan_err!("the query has no columns to write");
        }
        let contents = Contents { layout, stats, keys };
        let (destination, columns) =
            (self.destination.clone(), columns.into_iter().map(Expr::Column).collect());
        Node::plan(
            Op::Export(Box::new(Export {
                destination,
                columns,
                row_id: None,
                contents,
                takes_all_fields,
            })),
            query,
        )
    }
}

/// Takes a column that names partitions out of what is written, and gives its index.
fn take_key(layout: &mut Layout, key: &str, query: &LogicalPlan) -> Result<usize> {
    let Some((_, index)) = layout.computed().find(|(name, _)| *name == key) else {
        let advice = did_you_mean(key, layout.computed().map(|(name, _)| name));
        return plan_err!("PARTITIONED BY: the query has no column `{key}`.{advice}");
    };
    let field = query.schema().field(index);
    let kind = match field.data_type() {
        DataType::Dictionary(_, values) => values,
        kind => kind,
    };
    if holds_json(field)
        || !(kind.is_string()
            || kind.is_integer()
            || matches!(kind, DataType::Boolean | DataType::Date32 | DataType::Null))
    {
        return plan_err!(
            "PARTITIONED BY: `{key}` must be text, an integer, a boolean or a date. Cast it."
        );
    }
    layout.columns.retain(|column| column.name != key);
    Ok(index)
}

fn check_address(path: &Path) -> Result<()> {
    match address(path) {
        Some(address) => {
            Stores::default().check_writable(address).map_err(|it| write_error(path, it))
        }
        None if let Some((scheme, _)) = path.to_string_lossy().split_once("://") => {
            plan_err!("cannot write to {scheme}://: the stores are s3, gs and az")
        }
        None => Ok(()),
    }
}

fn output(target: &str, format: Option<&str>, keys: &[String]) -> Result<Output> {
    let (expanded, is_folder) = (expand_home(target), !keys.is_empty());
    let path = PathBuf::from(if is_folder { expanded.trim_end_matches('/') } else { &expanded });
    check_address(&path)?;
    // The parser leaves a name as it was typed.
    let unquoted = |key: &String| match key.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(name) => name.replace("\"\"", "\""),
        None => key.to_lowercase(),
    };
    let why = match OutputFormat::of(&path, format).map(|it| Output::whole(path.clone(), it)) {
        _ if !is_folder && (target.ends_with('/') || path.is_dir()) => {
            "it is a folder. Name a file in it."
        }
        _ if target == STDIN => {
            "for standard output, run the query itself with --format csv or jsonl"
        }
        _ if is_folder && path.is_file() => "it is a file, and partitions need a folder",
        _ if path.file_name().is_none()
            || address(&path).is_some_and(|_| path.iter().count() < 3) =>
        {
            "it needs a name of its own, below that folder"
        }
        Some(output) if output.compression.is_some() && !output.format.is_stream() => {
            "only JSON, CSV and tar can be compressed as a whole"
        }
        // Pieces that are compressed in parallel make several streams.
        Some(Output {
            format: OutputFormat::Tar,
            compression: Some(Compression::Bzip2 | Compression::Xz),
            ..
        }) => "WebDataset's readers would stop after its first piece. Use .tar.gz or .tar.zst.",
        Some(output) => {
            return Ok(Output { partitioned_by: keys.iter().map(unquoted).collect(), ..output });
        }
        None => {
            "the output must be .jsonl, .json, .csv, .tsv, .tar, .parquet or .arrow, or STORED AS one of them"
        }
    };
    Err(write_error(&path, why))
}
