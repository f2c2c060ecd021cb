//! Compiles the links of a chain, and decides which step each dropped row is counted under.

use std::collections::HashMap;

use arrow::datatypes::SchemaRef;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use dj_sql_core::{Kernel, Kind};

use super::{Compiler, column_index};
use crate::exec::chain::{Builder, Predicate, Test};
use crate::plan::describe::describe;
use crate::plan::markers::Marker;
use crate::plan::{Node, Op};

/// A statistic that has just been computed for every row. Until another step comes, a predicate
/// on it counts as part of its filter.
struct Statistic<'a> {
    column: &'a str,
    filter: &'static str,
    /// Whether the filter itself has judged it. A second one is a step of its own.
    is_judged: bool,
}

impl<'a> Statistic<'a> {
    fn of(plan: &'a LogicalPlan) -> Option<Self> {
        let Node { op, input, .. } = Node::of(plan)?;
        let (call, operands, output) = match op {
            Op::Apply { call, operands, output, .. } => (call, operands, output),
            // The rows may be written out between a filter's measuring and its judging.
            Op::Export(_) => return Self::of(input),
            Op::Chain(links) => {
                return Self::of(links.iter().rfind(|it| Node::of(it).is_some()).unwrap_or(input));
            }
            _ => return None,
        };
        let is_whole = call.function.definition.kind == Kind::Filter && operands.guards.is_empty();
        is_whole.then(|| Self { column: output.name(), filter: call.operator(), is_judged: false })
    }
}

struct Chain<'a> {
    builder: Builder,
    compiler: Compiler<'a>,
    latest: Option<Statistic<'a>>,
}

/// `lifted` holds the call behind each hidden column, and gains those of these links.
pub fn build<'a>(
    links: &'a [LogicalPlan],
    input: &'a LogicalPlan,
    schema: SchemaRef,
    compiler: Compiler<'a>,
    lifted: &mut HashMap<String, String>,
) -> Result<Builder> {
    let mut chain = Chain { builder: Builder::new(schema), compiler, latest: Statistic::of(input) };
    for link in links {
        let columns = link.inputs()[0].schema();
        let compile = |expr| compiler.compile(expr, columns);
        match (link, Node::of(link).map(|node| &node.op)) {
            (LogicalPlan::Projection(projection), _) => {
                let exprs = projection.expr.iter().map(compile).collect::<Result<_>>()?;
                chain.builder.project(exprs, projection.schema.as_arrow())?;
                for expr in &projection.expr {
                    if let Expr::Alias(alias) = expr
                        && alias.name.starts_with("__common_expr")
                    {
                        lifted.insert(alias.name.clone(), describe(&alias.expr, lifted)?);
                    }
                }
            }
            (LogicalPlan::Filter(filter), _) => {
                for conjunct in split_conjunction(&filter.predicate) {
                    chain.filter(conjunct, describe(conjunct, lifted)?, columns)?;
                }
            }
            (_, Some(Op::Keep { predicate, sql })) => {
                chain.filter(predicate, sql.clone(), columns)?
            }
            (_, Some(Op::Apply { call, operands, output, sql })) => {
                chain.builder.apply(call, operands.try_map(compile)?, output.clone(), sql.clone());
                chain.latest = Statistic::of(link);
                lifted.insert(output.name().clone(), sql.clone());
            }
            (_, Some(Op::Require { column, row_id, name })) => {
                let row_id =
                    row_id.as_ref().map(|row_id| column_index(row_id, columns)).transpose()?;
                chain.builder.require(column_index(column, columns)?, row_id, name);
            }
            _ => {}
        }
    }
    Ok(chain.builder)
}

impl Chain<'_> {
    fn filter(&mut self, predicate: &Expr, sql: String, columns: &DFSchema) -> Result<()> {
        let verdict = match Marker::of(predicate) {
            Some((Marker::Verdict(call), statistic)) => Some((call, statistic)),
            _ => None,
        };
        self.latest = self.latest.take().filter(|latest| {
            let reads_it =
                predicate.column_refs().iter().any(|column| column.name == latest.column);
            reads_it && !(latest.is_judged && verdict.is_some())
        });
        if let Some(latest) = &mut self.latest {
            latest.is_judged |= verdict.is_some();
        }
        let test = match verdict {
            Some((call, statistic)) => match &call.kernel {
                Kernel::Analyze(kernel) => Some((statistic, Test::Judged(kernel.clone()))),
                _ => call.bounds.map(|bounds| (statistic, Test::Within(bounds))),
            },
            None => comparison(predicate),
        };
        self.builder.filter(Predicate {
            expr: self.compiler.compile(predicate, columns)?,
            sql,
            test: test.and_then(|(column, test)| Some((column_index(column, columns).ok()?, test))),
            filter: self
                .latest
                .as_ref()
                .map(|latest| latest.filter)
                .or(verdict.map(|(call, _)| call.operator())),
            continues: self.latest.is_some(),
        });
        Ok(())
    }
}

fn comparison(predicate: &Expr) -> Option<(&Expr, Test)> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Gt | GtEq | Eq | NotEq), right }) =
        predicate
    else {
        return None;
    };
    let constant = match right.as_literal()? {
        ScalarValue::Float64(Some(constant)) => *constant,
        ScalarValue::Int64(Some(constant)) if constant.unsigned_abs() < 1 << 53 => *constant as f64,
        _ => return None,
    };
    Some((left, Test::Compare(*op, constant)))
}
