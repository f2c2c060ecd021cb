//! Puts a chain together from its links, bottom first.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::Result;
use datafusion::physical_expr::expressions::Column;
use dj_sql_core::{Input, Kernel};

use super::program::{Instruction, Program, Test};
use super::registers::Register;
use super::{Chain, Segment, Sieve, Signing, SituatedCall};
use crate::exec::dropped::Gauge;
use crate::exec::job::Job;
use crate::exec::ledger::{Ledger, Nature, Step};
use crate::exec::media::Folders;
use crate::exec::operands::{Operands, Physical};
use crate::operators::Call;

/// One conjunct of a `WHERE`.
pub struct Predicate {
    pub expr: Physical,
    /// As the user might have written it.
    pub sql: String,
    /// If it compares one column with constants: the column, and the same as a test of a number.
    pub test: Option<(usize, Test)>,
    /// What it measures, and its bounds.
    pub gauge: Option<(Physical, Gauge)>,
    /// The filter whose statistic it judges, if any.
    pub filter: Option<&'static str>,
    /// Whether that filter's step is the one just before, and so takes the rows that this drops.
    pub continues: bool,
}

pub struct Builder {
    job: Arc<Job>,
    segments: Vec<Segment>,
    /// The segment that operators are being added to.
    open: Option<Program>,
    schema: SchemaRef,
    steps: Vec<Step>,
    description: Vec<String>,
    origins: Vec<Option<usize>>,
}

fn column_index(expr: &Physical) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

impl Builder {
    pub fn new(job: &Arc<Job>, schema: SchemaRef) -> Self {
        let (segments, steps, description) = Default::default();
        let origins = (0..schema.fields().len()).map(Some).collect();
        Self { job: job.clone(), segments, open: None, schema, steps, description, origins }
    }

    /// Replaces the columns. `planned` gives their names.
    pub fn project(&mut self, columns: Vec<Physical>, planned: &Schema) -> Result<()> {
        let field = |(column, planned): (&Physical, &FieldRef)| -> Result<FieldRef> {
            Ok(Arc::new(
                column.return_field(&self.schema)?.as_ref().clone().with_name(planned.name()),
            ))
        };
        let fields = columns.iter().zip(planned.fields()).map(field).collect::<Result<Vec<_>>>()?;
        let schema = Arc::new(Schema::new_with_metadata(fields, planned.metadata().clone()));
        self.origins = columns.iter().map(|column| self.origins[column_index(column)?]).collect();
        let renamed: Option<Vec<usize>> = columns.iter().map(column_index).collect();
        match (&mut self.open, renamed) {
            (Some(program), Some(indices)) => program.select(&indices),
            _ => self.push(Segment::Project { columns, schema: schema.clone() }),
        }
        self.schema = schema;
        Ok(())
    }

    pub fn filter(&mut self, predicate: Predicate) {
        let Predicate { expr, sql, test, gauge, filter, continues } = predicate;
        let op = filter.map_or_else(|| format!("WHERE {sql}"), str::to_owned);
        let (subject, gauge) = gauge.map(|(subject, gauge)| (subject, Arc::new(gauge))).unzip();
        let step =
            self.step(Step { gauge: gauge.clone(), ..Step::new(op, Nature::Judges, continues) });
        self.description.push(format!("keep {sql}"));
        if let (Some(program), Some((column, test))) = (&mut self.open, test)
            && let Register::Value(value) = program.register(column)
        {
            program.push(Instruction::Keep { value, test, gauge, step });
        } else {
            self.push(Segment::Filter(Sieve { predicate: expr, subject, step }));
        }
    }

    /// Adds the call's value as a last column, `output`.
    pub fn apply(
        &mut self,
        call: &Arc<Call>,
        operands: Operands<Physical>,
        output: FieldRef,
        sql: String,
        folders: Folders,
    ) {
        let step = self.step(Step::of(call));
        self.description.push(sql);
        let fields = self.schema.fields().iter().chain([&output]).cloned().collect::<Vec<_>>();
        let schema = Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()));
        let (input, row_id) =
            (column_index(&operands.input), operands.row_id.as_ref().map(column_index));
        let is_text = call.function.definition.input.kind != Input::Value;
        let (is_plain, call) =
            (is_text && operands.guards.is_empty() && operands.known.is_none(), call.clone());
        let watch = self.job.watches(&call).then(|| Segment::Watch {
            call: call.clone(),
            operands: operands.clone(),
            folders: folders.clone(),
            step,
        });
        match (call.kernel.clone(), input, row_id) {
            (Kernel::Sign(signer), ..) => {
                self.push(Segment::Sign(Signing {
                    call,
                    signer,
                    operands,
                    schema: schema.clone(),
                    step,
                }));
            }
            (Kernel::Analyze(kernel), ..) if call.is_situated() => {
                self.push(Segment::Situated(SituatedCall {
                    call,
                    kernel,
                    operands,
                    folders,
                    schema: schema.clone(),
                    step,
                }));
            }
            (_, Some(input), None | Some(Some(_))) if is_plain => {
                self.program().apply(call, input, row_id.flatten(), step);
            }
            _ => {
                self.close();
                self.program().apply_first(call, operands, output.data_type().clone(), step);
            }
        }
        self.schema = schema;
        self.origins.push(None);
        watch.into_iter().for_each(|watch| self.push(watch));
    }

    /// Rejects the rows in which the column with index `column` is null.
    pub fn require(&mut self, column: usize, row_id: Option<usize>, name: &str) {
        self.description.push(format!("require {name}"));
        let program = self.program();
        let (input, row_id) =
            (program.register(column), row_id.map(|column| program.register(column)));
        program.push(Instruction::Require {
            input,
            row_id,
            reason: format!("`{name}` is null or missing"),
        });
    }

    pub fn finish(mut self) -> (Chain, SchemaRef) {
        self.close();
        let Self { job, segments, description, steps, schema, origins, .. } = self;
        (Chain { segments, description, origins, ledger: Ledger::new(&job, steps) }, schema)
    }

    fn step(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn program(&mut self) -> &mut Program {
        self.open.get_or_insert_with(|| Program::new(self.schema.clone()))
    }

    fn push(&mut self, segment: Segment) {
        self.close();
        self.segments.push(segment);
    }

    fn close(&mut self) {
        if let Some(program) = self.open.take() {
            self.segments.push(Segment::Rows(program.giving(self.schema.clone())));
        }
    }
}
