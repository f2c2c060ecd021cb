//! Takes documents through several operators while they are in the CPU's cache.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::logical_expr::Operator;
use dj_sql_core::{AnalyzeKernel, Bounds, Kernel, OperatorError};

use super::passage::Passage;
use super::registers::{Cell, Register, Registers};
use crate::exec::dropped::{Gauge, Measured};
use crate::exec::ledger::Cause;
use crate::exec::operands::{Operands, Physical};
use crate::io::batch;
use crate::operators::{Call, keeps};

/// Whether a statistic passes.
pub enum Test {
    /// By an analyzer, whose results are JSON.
    Judged(Arc<dyn AnalyzeKernel>),
    Within(Bounds),
    /// A SQL comparison with a constant.
    Compare(Operator, f64),
}

impl Test {
    fn passes(&self, cell: Cell, registers: &Registers<'_>) -> bool {
        let value = match (self, cell) {
            (Self::Judged(kernel), Cell::Text(index)) => {
                return keeps(&**kernel, registers.document(index).text());
            }
            (_, Cell::Number(number)) => number.as_f64(),
            _ => return false,
        };
        match self {
            Self::Judged(_) => false,
            Self::Within(bounds) => bounds.keeps(value),
            Self::Compare(operator, constant) => {
                // SQL's order, in which NaN is the largest number and the two zeros are equal.
                let order = (value + 0.0).total_cmp(&(constant + 0.0));
                match operator {
                    Operator::Lt => order.is_lt(),
                    Operator::LtEq => order.is_le(),
                    Operator::Gt => order.is_gt(),
                    Operator::GtEq => order.is_ge(),
                    Operator::Eq => order.is_eq(),
                    _ => order.is_ne(),
                }
            }
        }
    }
}

pub enum Instruction {
    Apply { call: Arc<Call>, operands: Operands<Register>, output: usize, step: usize },
    Keep { value: usize, test: Test, gauge: Option<Arc<Gauge>>, step: usize },
    Require { input: Register, row_id: Option<Register>, reason: String },
}

pub struct Program {
    /// Operands of the first call that are not plain columns. Their values follow the batch's.
    computed: Option<(Arc<Call>, Operands<Physical>, DataType)>,
    instructions: Vec<Instruction>,
    values: usize,
    /// Where each column of the current schema is.
    columns: Vec<Register>,
    schema: SchemaRef,
}

impl Program {
    pub fn new(schema: SchemaRef) -> Self {
        let columns = (0..schema.fields().len()).map(Register::Input).collect();
        Self { computed: None, instructions: Vec::new(), values: 0, columns, schema }
    }

    pub fn register(&self, column: usize) -> Register {
        self.columns[column]
    }

    pub fn select(&mut self, columns: &[usize]) {
        self.columns = columns.iter().map(|column| self.columns[*column]).collect();
    }

    pub fn push(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
    }

    pub fn apply(&mut self, call: Arc<Call>, input: usize, row_id: Option<usize>, step: usize) {
        let (input, row_id) = (self.columns[input], row_id.map(|column| self.columns[column]));
        self.push_call(
            call,
            Operands { input, second: None, guards: Vec::new(), known: None, row_id },
            step,
        );
    }

    /// Starts the program with a call whose operands can be any expressions.
    pub fn apply_first(
        &mut self,
        call: Arc<Call>,
        operands: Operands<Physical>,
        value_type: DataType,
        step: usize,
    ) {
        let mut next = (self.columns.len()..).map(Register::Input);
        let mut next = || next.next().expect("the range has no end");
        let registers = Operands {
            input: next(),
            second: None,
            guards: operands.guards.iter().take(1).map(|_| next()).collect(),
            known: operands.known.as_ref().map(|_| next()),
            row_id: operands.row_id.as_ref().map(|_| next()),
        };
        self.computed = Some((call.clone(), operands, value_type));
        self.push_call(call, registers, step);
    }

    fn push_call(&mut self, call: Arc<Call>, operands: Operands<Register>, step: usize) {
        self.push(Instruction::Apply { call, operands, output: self.values, step });
        self.columns.push(Register::Value(self.values));
        self.values += 1;
    }

    /// The finished program, whose columns have this schema.
    pub fn giving(self, schema: SchemaRef) -> Self {
        Self { schema, ..self }
    }

    pub fn run(&self, batch: &RecordBatch, passage: &mut Passage) -> Result<RecordBatch> {
        if batch.num_rows() == 0 {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        let mut inputs: Vec<ArrayRef> = batch.columns().to_vec();
        if let Some((call, operands, value_type)) = &self.computed {
            inputs.extend(operands.evaluate(call, value_type, batch)?.iter().cloned());
        }
        let texts =
            Registers::texts(&inputs, self.instructions.iter().filter_map(Instruction::text))?;
        let mut registers =
            Registers::new(&inputs, &texts, self.values, &self.columns, &self.schema);
        let mut live = Vec::new();
        while registers.next_block(batch.num_rows(), &mut live) {
            let mut clock = Instant::now();
            for instruction in &self.instructions {
                let rows_in = live.len();
                if let Some(step) = instruction.run(&mut registers, &mut live, passage) {
                    let (now, counts) = (Instant::now(), &mut passage.tally.steps[step]);
                    counts.time += now - std::mem::replace(&mut clock, now);
                    if matches!(instruction, Instruction::Keep { .. }) {
                        counts.rows_in += rows_in as u64;
                        counts.dropped += (rows_in - live.len()) as u64;
                    }
                }
            }
            registers.emit(&live);
        }
        let (columns, kept) = registers.finish()?;
        passage.keep(&kept);
        batch::assemble(self.schema.clone(), columns, kept.true_count())
    }
}

impl Instruction {
    /// The input column that it reads as text, if any.
    fn text(&self) -> Option<usize> {
        match self {
            Self::Apply { operands: Operands { input: Register::Input(column), .. }, .. } => {
                Some(*column)
            }
            _ => None,
        }
    }

    /// Removes from `live` the rows that it drops or rejects, and gives its step.
    fn run(
        &self,
        registers: &mut Registers<'_>,
        live: &mut Vec<usize>,
        passage: &mut Passage,
    ) -> Option<usize> {
        let tally = &mut passage.tally;
        match self {
            Self::Apply { call, operands, output, step } => {
                let mask = operands.guards.first().and_then(|guard| registers.input(*guard));
                let mask = mask.map(|mask| mask.as_boolean());
                let known = operands.known.and_then(|known| registers.input(known));
                live.retain(|&row| {
                    let reaches = mask.is_none_or(|mask| mask.value(row));
                    tally.steps[*step].rows_in += u64::from(reaches);
                    let cell = match known.filter(|known| known.is_valid(row)) {
                        Some(known) => Ok(registers.load(known, row)),
                        None if reaches => compute(&call.kernel, registers, operands.input, row),
                        None => Ok(Cell::Null),
                    };
                    let reject = |error: OperatorError| {
                        let id = registers.row_id(operands.row_id, row);
                        tally.rejected.push((id, Cause::Step(*step), error.to_string()));
                    };
                    cell.map_err(reject).map(|cell| registers.set(*output, row, cell)).is_ok()
                });
                Some(*step)
            }
            Self::Keep { value, test, gauge, step } => {
                live.retain(|&row| {
                    let cell = registers.get(*value, row);
                    let passes = test.passes(cell, registers);
                    if !passes && passage.notes_drops() {
                        let measured = match cell {
                            Cell::Null => Measured::Nothing,
                            Cell::Text(index) => {
                                Measured::Json(registers.document(index).text().into())
                            }
                            Cell::Number(number) => Measured::Number(number.as_f64()),
                        };
                        passage.note(*step, row, gauge.as_deref(), &measured);
                    }
                    passes
                });
                Some(*step)
            }
            Self::Require { input, row_id, reason } => {
                live.retain(|&row| {
                    let is_null = registers.is_null(*input, row);
                    if is_null {
                        tally.rejected.push((
                            registers.row_id(*row_id, row),
                            Cause::NoText,
                            reason.clone(),
                        ));
                    }
                    !is_null
                });
                None
            }
        }
    }
}

fn compute(
    kernel: &Kernel,
    registers: &mut Registers<'_>,
    input: Register,
    row: usize,
) -> Result<Cell, OperatorError> {
    let Some(index) = registers.document_index(input, row) else { return Ok(Cell::Null) };
    let document = registers.document(index);
    Ok(match kernel {
        Kernel::Measure(kernel) => Cell::Number(kernel.run(document)?),

        Kernel::Map(kernel) => {
            let text = kernel.run(document)?;
            // An unchanged text keeps its document, and all that has been derived from it.
            if std::ptr::eq(&*text, document.text()) {
                Cell::Text(index)
            } else {
                let text = text.into_owned();
                registers.add_document(text)
            }
        }
        Kernel::Analyze(kernel) => {
            let result = kernel.run(document)?.to_string();
            registers.add_document(result)
        }
        Kernel::Sign(_) | Kernel::Device(_) | Kernel::Arrange(_) => {
            return Err(OperatorError::new("it takes whole batches"));
        }
    })
}
