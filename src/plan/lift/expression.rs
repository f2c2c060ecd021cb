//! Replaces the calls in an expression by columns, and adds the nodes that compute them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::Field;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, Operator};

use super::relation::{Computed, Names, Relation};
use crate::exec::operands::Operands;
use crate::operators::Role;
use crate::plan::describe::describe;
use crate::plan::markers::Marker;
use crate::plan::udf::CallSite;
use crate::plan::{Node, Op, OperatorUdf};

pub fn contains(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).unwrap_or(false)
}

pub fn has_call(expr: &Expr) -> bool {
    contains(expr, |part| match part {
        Expr::ScalarFunction(function) if OperatorUdf::of(function).is_some() => true,
        _ => matches!(Marker::of(part), Some((Marker::RequireText, _))),
    })
}

/// Whether DataFusion must turn it into a join, which it does only in its own nodes.
pub fn needs_join(expr: &Expr) -> bool {
    contains(expr, |part| match part {
        Expr::ScalarSubquery(subquery) => !subquery.outer_ref_columns.is_empty(),
        Expr::Exists(_)
        | Expr::InSubquery(_)
        | Expr::SetComparison(_)
        | Expr::OuterReferenceColumn(..) => true,
        _ => false,
    })
}

fn with(guards: &[Expr], guard: Expr) -> Vec<Expr> {
    guards.iter().cloned().chain([guard]).collect()
}

pub struct Rewriter<'a> {
    relation: &'a mut Relation,
    names: &'a mut Names,
}

impl<'a> Rewriter<'a> {
    pub fn new(relation: &'a mut Relation, names: &'a mut Names) -> Self {
        Self { relation, names }
    }

    /// [`Self::rewrite`] for an expression after which a column is named. It keeps that name.
    pub fn rewrite_named(&mut self, expr: Expr) -> Result<Expr> {
        if matches!(expr, Expr::GroupingSet(_)) {
            return expr.map_children(|key| self.rewrite_named(key).map(Transformed::yes)).data();
        }
        let name = NamePreserver::new_for_projection().save(&expr);
        Ok(name.restore(self.rewrite(expr, &[])?))
    }

    /// `expr` without calls, given that it is evaluated only where all `guards` are true.
    #[recursive::recursive]
    pub fn rewrite(&mut self, expr: Expr, guards: &[Expr]) -> Result<Expr> {
        if !has_call(&expr) {
            return Ok(expr);
        }
        match expr {
            // Its body runs once for each element, not once a row.
            Expr::Lambda(_) => Ok(expr),
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::And | Operator::Or),
                right,
            }) => {
                let left = self.condition(*left, guards)?;
                let undecided = if op == Operator::And {
                    left.clone().is_not_false()
                } else {
                    left.clone().is_not_true()
                };
                let right = self.rewrite(*right, &with(guards, undecided))?;
                Ok(Expr::BinaryExpr(BinaryExpr::new(Box::new(left), op, Box::new(right))))
            }
            Expr::Case(case) => self.case(case, guards),
            Expr::ScalarFunction(function) => self.function(function, guards),
            Expr::AggregateFunction(mut aggregate) if aggregate.params.filter.is_some() => {
                let filter = aggregate
                    .params
                    .filter
                    .take()
                    .map(|filter| self.condition(*filter, guards))
                    .transpose()?;
                let guards: Vec<Expr> = guards.iter().chain(&filter).cloned().collect();
                let mut rewritten = self.children(Expr::AggregateFunction(aggregate), &guards)?;
                if let Expr::AggregateFunction(aggregate) = &mut rewritten {
                    aggregate.params.filter = filter.map(Box::new);
                }
                Ok(rewritten)
            }
            other => self.children(other, guards),
        }
    }

    fn children(&mut self, expr: Expr, guards: &[Expr]) -> Result<Expr> {
        expr.map_children(|child| self.rewrite(child, guards).map(Transformed::yes)).data()
    }

    /// Rewrites an expression that will also appear in a guard, and must have one value in both.
    fn condition(&mut self, expr: Expr, guards: &[Expr]) -> Result<Expr> {
        let expr = self.rewrite(expr, guards)?;
        if !expr.is_volatile() || needs_join(&expr) {
            return Ok(expr);
        }
        self.relation.as_column(expr, self.names)
    }

    fn case(&mut self, case: Case, guards: &[Expr]) -> Result<Expr> {
        let subject = case.expr.map(|subject| self.condition(*subject, guards)).transpose()?;
        let (mut undecided, mut branches) = (guards.to_vec(), Vec::new());
        for (when, then) in case.when_then_expr {
            let when = self.condition(*when, &undecided)?;
            let matches = subject.clone().map_or(when.clone(), |subject| subject.eq(when.clone()));
            let then = self.rewrite(*then, &with(&undecided, matches.clone()))?;
            undecided.push(matches.is_not_true());
            branches.push((Box::new(when), Box::new(then)));
        }
        let otherwise =
            case.else_expr.map(|otherwise| self.rewrite(*otherwise, &undecided)).transpose()?;
        Ok(Expr::Case(Case::new(subject.map(Box::new), branches, otherwise.map(Box::new))))
    }

    fn function(&mut self, mut function: ScalarFunction, guards: &[Expr]) -> Result<Expr> {
        if let Some(udf) = OperatorUdf::of(&function) {
            let site = udf.site(&function.args)?;
            return self.call(site, Expr::ScalarFunction(function), guards);
        }
        if !function.func.short_circuits() {
            return self.children(Expr::ScalarFunction(function), guards);
        }
        let mut args: Vec<Expr> = Vec::new();
        for arg in std::mem::take(&mut function.args) {
            let reached: Vec<Expr> = match (function.name(), &args[..]) {
                ("nvl2", [test]) => vec![test.clone().is_not_null()],
                ("nvl2", [test, _]) => vec![test.clone().is_null()],
                ("coalesce" | "nvl", earlier) => {
                    earlier.iter().cloned().map(Expr::is_null).collect()
                }
                _ => Vec::new(),
            };
            args.push(self.condition(arg, &[guards, &reached].concat())?);
        }
        Ok(Expr::ScalarFunction(ScalarFunction { args, ..function }))
    }

    fn call(&mut self, site: CallSite, original: Expr, guards: &[Expr]) -> Result<Expr> {
        if needs_join(&original) || self.relation.is_correlated()? {
            return Ok(original);
        }
        let CallSite { call, input, second, known } = site;
        let schema = self.relation.plan.schema();
        for (operand, expr) in
            call.function.definition.operands().zip([&input].into_iter().chain(&second))
        {
            call.function.check_input(operand, &expr.to_field(schema)?.1)?;
        }
        let unwraps = call.function.unwraps(&input.get_type(schema)?);
        let is_nested =
            matches!(&input, Expr::ScalarFunction(inner) if OperatorUdf::of(inner).is_some());
        let mut inputs =
            if is_nested { "..".to_owned() } else { describe(&input, &HashMap::new())? };
        if let Some(second) = &second {
            inputs = format!("{inputs}, {}", describe(second, &HashMap::new())?);
        }
        let sql = call.value_sql(inputs);
        let input = self.rewrite(input, guards)?.unalias();
        let second =
            second.map(|second| self.rewrite(second, guards).map(Expr::unalias)).transpose()?;
        let mut known = known.map(|known| self.rewrite(known, guards)).transpose()?;
        // Without such a guard the call runs on more rows, and the result is the same.
        let mut guards: Vec<Expr> =
            guards.iter().filter(|guard| !needs_join(guard)).cloned().collect();

        let mut identify = |expr: &Expr| self.relation.identify(expr, self.names);
        let key = (
            call.computation.clone(),
            [&input].into_iter().chain(&second).map(&mut identify).collect::<Result<_>>()?,
            known.as_ref().map(&mut identify).transpose()?,
        );
        let guard_ids = guards.iter().map(identify).collect::<Result<Vec<_>>>()?;
        let earlier =
            || self.relation.hidden.results.iter().rev().filter(|computed| computed.key == key);
        let covering =
            earlier().find(|computed| computed.guards.iter().all(|id| guard_ids.contains(id)));
        let rewritten = call.analysis().filter(|it| it.rewrites()).map(|_| input.clone());
        let column = match covering {
            Some(computed) => computed.column.clone(),
            None => {
                // The same call under other guards has already run on some of these rows.
                if let Some(partial) = earlier().next().filter(|_| known.is_none()) {
                    let partial = self.relation.column(&partial.column)?;
                    guards.push(partial.clone().is_null());
                    known = Some(partial);
                }
                let column = self.names.column();
                let output = Arc::new(Field::new(&column, call.value_type()?, true));
                let operands = Box::new(Operands {
                    input,
                    second,
                    guards,
                    known,
                    row_id: self.relation.row_id()?,
                });
                self.relation.extend(|plan| {
                    Node::plan(Op::Apply { call: call.clone(), operands, output, sql }, plan)
                })?;
                self.relation.hidden.results.push(Computed {
                    key,
                    guards: guard_ids,
                    column: column.clone(),
                });
                column
            }
        };
        let value = self.relation.column(&column)?;
        Ok(match call.function.role {
            Role::Verdict => Marker::Verdict(call).udf().call(vec![value]),
            _ if call.analysis().is_some() => {
                let value = Marker::Analyzed(call)
                    .udf()
                    .call([value].into_iter().chain(rewritten).collect());
                if unwraps { Marker::Only.udf().call(vec![value]) } else { value }
            }
            _ if unwraps => Marker::Only.udf().call(vec![value]),
            _ => value,
        })
    }
}

/// Rewrites a join's condition. A part that reads one side only is computed on that side, once a
/// row and not once a pair.
pub fn rewrite_across(
    expr: Expr,
    sides: &mut [Relation; 2],
    names: &mut Names,
) -> Result<Transformed<Expr>> {
    expr.transform_down(|part| {
        let reads_only = |side: &&mut Relation| {
            part.column_refs().iter().all(|column| side.visible.has_column(column))
        };
        let is_conditional = match &part {
            Expr::ScalarFunction(function) => function.func.short_circuits(),
            other => matches!(other, Expr::Case(_) | Expr::Lambda(_)),
        };
        Ok(match sides.iter_mut().find(reads_only) {
            Some(side) => Transformed::new(
                Rewriter::new(side, names).rewrite(part, &[])?,
                true,
                TreeNodeRecursion::Jump,
            ),
            None if is_conditional => Transformed::new(part, false, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    })
}
