//! The engine's logical plan nodes. Each has one input.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use datafusion::common::{DFSchema, DFSchemaRef, Result, internal_datafusion_err};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

use crate::exec::arrange::Reads;
use crate::exec::dedup::Columns;
use crate::exec::export::{Contents, Destination};
use crate::exec::operands::Operands;
use crate::operators::Call;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Op {
    /// Adds an operator's value as a last column, and rejects the rows on which it fails.
    /// The column's name is unique in the plan, because DataFusion holds predicates back by name.
    Apply {
        call: Arc<Call>,
        operands: Box<Operands<Expr>>,
        output: FieldRef,
        sql: String,
    },
    /// A predicate that stays where it was written.
    Keep {
        predicate: Expr,
        sql: String,
    },
    /// Rejects the rows in which a column is null.
    Require {
        column: Expr,
        row_id: Option<Expr>,
        name: String,
    },
    /// Removes repeated rows, or adds the `outputs` that say which they are or hold the new text.
    Dedup {
        call: Arc<Call>,
        columns: Box<Columns<Expr>>,
        outputs: Vec<FieldRef>,
    },
    Decontaminate(Box<Decontamination>),
    Arrange(Box<Rearrangement>),
    /// One use of a subquery that is used more than once.
    Shared {
        id: usize,
        name: String,
    },
    Export(Box<Export>),
    /// Nodes that run as one, bottom first.
    Chain(Vec<LogicalPlan>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Decontamination {
    pub text: Expr,
    /// A query of its own, which is planned and run apart.
    pub benchmark: LogicalPlan,
    pub ngram: NonZeroUsize,
    /// The columns that it adds. With none, it drops the rows that match.
    pub outputs: Vec<FieldRef>,
}

/// A selector, a grouper or a splitter.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Rearrangement {
    pub call: Arc<Call>,
    pub reads: Reads<Expr, Expr>,
    /// What the reshaped columns become.
    pub outputs: Vec<FieldRef>,
}

impl Op {
    /// The columns of `input` that it passes on.
    pub fn passed(&self, input: &DFSchema) -> Vec<usize> {
        let reshaped = if let Self::Arrange(it) = self { &it.reads.reshaped[..] } else { &[] };
        let reshaped =
            reshaped.iter().filter_map(|it| input.maybe_index_of_column(it.try_as_col()?));
        let reshaped: HashSet<usize> = reshaped.collect();
        (0..input.fields().len()).filter(|column| !reshaped.contains(column)).collect()
    }

    /// The columns that it adds after those.
    pub fn outputs(&self) -> &[FieldRef] {
        match self {
            Self::Apply { output, .. } => std::slice::from_ref(output),
            Self::Dedup { outputs, .. } => outputs,
            Self::Decontaminate(check) => &check.outputs,
            Self::Arrange(rearrangement) => &rearrangement.outputs,
            _ => &[],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Export {
    pub destination: Destination,
    /// The columns that are needed to write a row.
    pub columns: Vec<Expr>,
    /// Asking for it keeps the rows' ids in all nodes below, for the ledger.
    pub row_id: Option<Expr>,
    /// How they become the output.
    pub contents: Contents,
    /// Whether the query takes `*` throughout, and so also the fields that it has not heard of.
    pub takes_all_fields: bool,
}

impl Export {
    pub fn passes_rows(&self) -> bool {
        self.destination.passes_rows()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub input: LogicalPlan,
    schema: DFSchemaRef,
}

impl Node {
    pub fn plan(op: Op, input: LogicalPlan) -> Result<LogicalPlan> {
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(Self::new(op, input)?) }))
    }

    fn new(op: Op, input: LogicalPlan) -> Result<Self> {
        let schema = match &op {
            // Without the input's keys, which no longer hold.
            Op::Arrange(_) => {
                let passed = op
                    .passed(input.schema())
                    .into_iter()
                    .map(|it| input.schema().qualified_field(it));
                let passed = passed.map(|(table, field)| (table.cloned(), field.clone()));
                let fields = passed.chain(op.outputs().iter().map(|field| (None, field.clone())));
                Arc::new(DFSchema::new_with_metadata(
                    fields.collect(),
                    input.schema().metadata().clone(),
                )?)
            }
            _ if !op.outputs().is_empty() => Arc::new(
                input.schema().join(&DFSchema::try_from(Schema::new(op.outputs().to_vec()))?)?,
            ),
            Op::Export(export) if !export.passes_rows() => {
                Arc::new(DFSchema::try_from(export.destination.schema())?)
            }
            Op::Chain(links) => links.last().unwrap_or(&input).schema().clone(),
            _ => input.schema().clone(),
        };
        Ok(Self { op, input, schema })
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        match plan {
            LogicalPlan::Extension(extension) => extension.node.as_any().downcast_ref(),
            _ => None,
        }
    }

    pub fn writes_a_file(plan: &LogicalPlan) -> bool {
        matches!(Self::of(plan), Some(Self { op: Op::Export(export), .. }) if matches!(export.destination, Destination::File { run_folder: Some(_), .. }))
    }
}

impl PartialOrd for Node {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Node {
    fn name(&self) -> &str {
        match self.op {
            Op::Apply { .. } => "Apply",
            Op::Keep { .. } => "Keep",
            Op::Require { .. } => "Require",
            Op::Dedup { .. } => "Dedup",
            Op::Decontaminate(_) => "Decontaminate",
            Op::Arrange(_) => "Arrange",
            Op::Shared { .. } => "Shared",
            Op::Export(_) => "Export",
            Op::Chain(_) => "Chain",
        }
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    /// A call's operands, never the call: what the optimizer cannot see, it cannot copy.
    fn expressions(&self) -> Vec<Expr> {
        match &self.op {
            Op::Apply { operands, .. } => operands.iter().cloned().collect(),
            Op::Keep { predicate, .. } => vec![predicate.clone()],
            Op::Dedup { columns, .. } => columns.iter().cloned().collect(),
            Op::Decontaminate(check) => vec![check.text.clone()],
            Op::Arrange(it) => it.reads.fields.iter().chain(it.reads.columns()).cloned().collect(),
            Op::Require { column, row_id, .. } => {
                [column].into_iter().chain(row_id).cloned().collect()
            }
            Op::Shared { .. } => Vec::new(),
            Op::Export(export) => export.columns.iter().chain(&export.row_id).cloned().collect(),
            Op::Chain(links) => links.iter().flat_map(LogicalPlan::expressions).collect(),
        }
    }

    fn with_exprs_and_inputs(
        &self,
        exprs: Vec<Expr>,
        mut inputs: Vec<LogicalPlan>,
    ) -> Result<Self> {
        let missing =
            || internal_datafusion_err!("{} lacks an expression or its input", self.name());
        let mut exprs = exprs.into_iter();
        let mut next = || exprs.next().map(Expr::unalias).ok_or_else(missing);
        let mut op = self.op.clone();
        match &mut op {
            Op::Apply { operands, .. } => **operands = operands.try_map(|_| next())?,
            Op::Keep { predicate, .. } => *predicate = next()?,
            Op::Dedup { columns, .. } => **columns = columns.try_map(|_| next())?,
            Op::Decontaminate(check) => check.text = next()?,
            Op::Arrange(it) => {
                it.reads = it.reads.try_map(|_| next(), |old| Ok(old.clone()))?;
                it.reads = it.reads.try_map(|new| Ok(new.clone()), |_| next())?;
            }
            Op::Require { column, row_id, .. } => {
                [column]
                    .into_iter()
                    .chain(row_id)
                    .try_for_each(|expr| next().map(|new| *expr = new))?;
            }
            Op::Export(export) => export
                .columns
                .iter_mut()
                .chain(&mut export.row_id)
                .try_for_each(|expr| next().map(|new| *expr = new))?,
            Op::Shared { .. } | Op::Chain(_) => {}
        }
        Self::new(op, inputs.pop().ok_or_else(missing)?)
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        match &self.op {
            Op::Apply { .. } | Op::Keep { .. } | Op::Require { .. } | Op::Decontaminate(_) => {
                self.op.outputs().iter().map(|field| field.name().clone()).collect()
            }
            _ => self.schema.fields().iter().map(|field| field.name().clone()).collect(),
        }
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        let passed = self.op.passed(self.input.schema());
        match &self.op {
            // All uses read one checkpoint, so they must have the same columns.
            Op::Shared { .. } | Op::Chain(_) => None,
            Op::Export(export) if !export.passes_rows() => Some(vec![Vec::new()]),
            _ => Some(vec![
                output_columns.iter().filter_map(|it| passed.get(*it).copied()).collect(),
            ]),
        }
    }

    fn supports_limit_pushdown(&self) -> bool {
        matches!(self.op, Op::Apply { .. })
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: ", self.name())?;
        match &self.op {
            Op::Apply { sql, output, .. } => write!(f, "{sql} AS {}", output.name()),
            Op::Keep { sql: text, .. }
            | Op::Require { name: text, .. }
            | Op::Shared { name: text, .. } => f.write_str(text),
            Op::Dedup { call, columns, .. } => {
                write!(f, "{} on {}", call.operator(), columns.signature)
            }
            Op::Decontaminate(check) => write!(f, "{}-grams of {}", check.ngram, check.text),
            Op::Arrange(it) => f.write_str(it.call.operator()),
            Op::Export(export) => write!(f, "{}", export.destination),
            Op::Chain(links) => write!(f, "{} nodes, fused", links.len()),
        }
    }
}
