//! Reads and plans a call of `decontaminate`.

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use dj_sql_core::{Input, did_you_mean};

use super::constants::Arguments;
use super::relations::{find_column, with_columns};
use crate::exec::decontaminate::DECONTAMINATE;
use crate::io::json::holds_json;
use crate::plan::{Decontamination, Node, Op};

/// For `dj-sql ops`.
pub const HELP: &str = "decontaminate (table function)

Drops the rows that share a run of words with an item of a benchmark.

In SQL: FROM decontaminate(table, benchmark, ngram => 13, text_key => 'text', benchmark_key => 'text')

With flag => true it drops nothing, and adds is_contaminated, matched_text and benchmark_item, which \
is the item's column id_key.

Example:
  SELECT * FROM decontaminate('docs.jsonl', 'benchmark.jsonl', ngram => 8);
";

pub const NAMES: [&str; 5] = ["ngram", "flag", "text_key", "benchmark_key", "id_key"];
/// As in the GPT-3 paper.
const NGRAM: u64 = 13;

#[derive(Debug)]
pub struct DecontaminateCall {
    ngram: NonZeroUsize,
    flags: bool,
    pub text_key: String,
    pub benchmark_key: String,
    id_key: Option<String>,
}

fn error(message: impl Display) -> DataFusionError {
    plan_datafusion_err!("{DECONTAMINATE}: {message}")
}

impl DecontaminateCall {
    /// From the arguments that follow the two tables.
    pub fn read(mut arguments: Arguments) -> Result<Self> {
        let positive =
            |value: serde_json::Value| value.as_u64().filter(|it| (1..=1000).contains(it));
        let ngram = arguments.take_constant("ngram", "an integer from 1 to 1000", positive)?;
        let call = Self {
            ngram: NonZeroUsize::MIN.saturating_add(ngram.unwrap_or(NGRAM) as usize - 1),
            flags: arguments.take_flag("flag")?,
            text_key: arguments.take_column("text_key")?.unwrap_or_else(|| "text".to_owned()),
            benchmark_key: arguments
                .take_column("benchmark_key")?
                .unwrap_or_else(|| "text".to_owned()),
            id_key: arguments.take_column("id_key")?,
        };
        match arguments.first_left() {
            Some(left) => {
                let (advice, names) = (did_you_mean(&left, NAMES), NAMES.join(", "));
                Err(error(format!("unknown argument `{left}`.{advice} By name, it takes {names}.")))
            }
            None => Ok(call),
        }
    }

    pub fn plan(&self, input: LogicalPlan, benchmark: LogicalPlan) -> Result<LogicalPlan> {
        let find_text = |table, name: &str, argument| {
            let (column, field) = find_column(table, name, argument).map_err(error)?;
            match holds_json(&field) || !Input::Text.accepts(field.data_type()) {
                true => Err(error(format!("`{name}` must be text"))),
                false => Ok(column),
            }
        };
        let text = find_text(&input, &self.text_key, "text_key")?;
        let item = find_text(&benchmark, &self.benchmark_key, "benchmark_key")?;
        let id = match &self.id_key {
            Some(name) => Some(find_column(&benchmark, name, "id_key").map_err(error)?),
            None => find_column(&benchmark, "id", "id_key").ok(),
        };
        let (id, id_field) = id.filter(|_| self.flags).unzip();
        let id_field = id_field.map_or(Field::new("", DataType::Int64, true), Arc::unwrap_or_clone);
        let mut added = vec![
            Field::new("is_contaminated", DataType::Boolean, true),
            id_field.with_name("benchmark_item").with_nullable(true),
            Field::new("matched_text", DataType::Utf8, true),
        ];
        added.retain(|_| self.flags);
        let columns = [item.alias("text")].into_iter().chain(id.map(|id| id.alias("id")));
        let benchmark = LogicalPlanBuilder::new(benchmark).project(columns)?.build()?;
        with_columns(input, added, None, |outputs, input| {
            let check = Decontamination { text, benchmark, ngram: self.ngram, outputs };
            Node::plan(Op::Decontaminate(Box::new(check)), input)
        })
    }
}
