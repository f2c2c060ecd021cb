//! Compiles the links of a chain, and decides which step each dropped row is counted under.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::physical_expr::expressions::Column;
use dj_sql_core::{Kernel, Kind};

use super::{Compiler, column_index, gauge, origin};
use crate::exec::chain::{Builder, Predicate, Test};
use crate::exec::dropped::Gauge;
use crate::exec::operands::Physical;
use crate::plan::describe::describe;
use crate::plan::lift::has_call;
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
    /// What the call behind each hidden column reads.
    fields: HashMap<&'a str, &'a Expr>,
}

pub fn all_columns(schema: &Schema) -> Vec<Physical> {
    let fields = schema.fields().iter().enumerate();
    fields.map(|(index, field)| Arc::new(Column::new(field.name(), index)) as Physical).collect()
}

/// `lifted` holds the call behind each hidden column, and gains those of these links.
pub fn build<'a>(
    links: &'a [LogicalPlan],
    input: &'a LogicalPlan,
    builder: Builder,
    compiler: Compiler<'a>,
    lifted: &mut HashMap<String, String>,
) -> Result<Builder> {
    let mut chain =
        Chain { builder, compiler, latest: Statistic::of(input), fields: HashMap::new() };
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
                    chain.filter(conjunct, describe(conjunct, lifted)?, columns, lifted)?;
                }
            }
            (_, Some(Op::Keep { predicate, sql })) => {
                chain.filter(predicate, sql.clone(), columns, lifted)?
            }
            (_, Some(Op::Apply { call, operands, output, sql })) => {
                let folders = origin::folders(call, operands, link.inputs()[0]);
                chain.builder.apply(
                    call,
                    operands.try_map(compile)?,
                    output.clone(),
                    sql.clone(),
                    folders,
                );
                chain.latest = Statistic::of(link);
                chain.fields.insert(output.name(), &operands.input);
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
    /// What `predicate` measures, unless finding that out again could cost more than a cheap look.
    fn gauge<'e>(
        &self,
        predicate: &'e Expr,
        lifted: &HashMap<String, String>,
    ) -> Result<Option<(&'e Expr, Gauge)>> {
        let judged = if let Expr::IsNotFalse(inner) | Expr::IsTrue(inner) = predicate {
            inner
        } else {
            predicate
        };
        if let Some((Marker::Verdict(call), statistic)) = Marker::of(judged) {
            let field = statistic.try_as_col().and_then(|column| self.fields.get(&*column.name));
            let field = field.map(|field| describe(field, lifted)).transpose()?;
            return Ok(Some((
                statistic,
                Gauge::of_filter(call, field.filter(|_| call.fields().is_empty())),
            )));
        }
        let found =
            gauge::of_comparison(predicate).filter(|(it, _)| !it.is_volatile() && !has_call(it));
        let Some((subject, gauge)) = found else { return Ok(None) };
        Ok(Some((subject, Gauge { statistic: Some(describe(subject, lifted)?), ..gauge })))
    }

    fn filter(
        &mut self,
        predicate: &Expr,
        sql: String,
        columns: &DFSchema,
        lifted: &HashMap<String, String>,
    ) -> Result<()> {
        let gauge = match self.gauge(predicate, lifted)? {
            Some((subject, gauge)) => Some((self.compiler.compile(subject, columns)?, gauge)),
            None => None,
        };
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
            gauge,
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
