use std::collections::HashSet;

use dj_sql_core::{Analyzer, Document, Effect, Fields, Operand, OperatorError, Written};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::python::{either, float, int, is_true, items};
use crate::row::{self, count_field, wrong_kind};

const COUNTS: [&str; 3] = ["prompt_tokens", "completion_tokens", "total_tokens"];
/// With [`COUNTS`], all that [`Usage::of`] reads.
const OTHER_KEYS: [&str; 4] = ["usage", "usage_metadata", "input_tokens", "output_tokens"];

/// Labels a row with the sums of the prompt and completion tokens that its responses report. The
/// total is the first that is reported, or else the sum of both.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct UsageCounter {
    /// The field with the list of choices. Each may report its usage, and so may its message.
    choices_key: String,
    /// The field with the usage. Where it is null, the row's own fields are read as one.
    usage_key: String,
    /// The field with the response's metadata.
    response_metadata_key: String,
    /// Whether reports with the same counts are counted once.
    dedupe_identical_usage: bool,
}

impl Default for UsageCounter {
    fn default() -> Self {
        Self {
            choices_key: "choices".into(),
            usage_key: "usage".into(),
            response_metadata_key: "response_metadata".into(),
            dedupe_identical_usage: true,
        }
    }
}

/// One report.
struct Usage {
    prompt: i64,
    completion: i64,
    total: Option<i64>,
}

impl Usage {
    /// What `holder` reports, in a member or by itself.
    fn of(holder: &Value) -> Result<Self, OperatorError> {
        let has_counts = |it: &Value| COUNTS[..2].iter().any(|key| !it[*key].is_null());
        let member = either(holder, &["usage", "usage_metadata"]);
        let usage = if !has_counts(member) && has_counts(holder) { holder } else { member };
        let count = |keys: [&str; 2]| match either(usage, &keys) {
            value if is_true(value) => whole(value, keys[0]),
            _ => Ok(0),
        };
        let total = Some(&usage["total_tokens"]).filter(|total| !total.is_null());
        Ok(Self {
            prompt: count(["prompt_tokens", "input_tokens"])?,
            completion: count(["completion_tokens", "output_tokens"])?,
            total: total.map(|total| whole(total, "total_tokens")).transpose()?,
        })
    }

    fn identity(&self) -> [i64; 3] {
        let sum = self.prompt.saturating_add(self.completion);
        [self.prompt, self.completion, self.total.unwrap_or(sum)]
    }
}

fn whole(value: &Value, key: &str) -> Result<i64, OperatorError> {
    let count = int(value).filter(|count| float(value) == Some(*count as f64));
    count.ok_or_else(|| wrong_kind(key, "a whole number"))
}

fn sum(counts: impl IntoIterator<Item = i64>) -> Result<i64, OperatorError> {
    let sum = counts.into_iter().try_fold(0, i64::checked_add);
    sum.ok_or_else(|| OperatorError::new("the counts of tokens are too large to add up"))
}

impl Analyzer for UsageCounter {
    const NAME: &str = "usage_counter_mapper";
    const EFFECT: Effect = Effect::Edit;
    const INPUT: Operand = Operand::ROW;

    fn fields(&self) -> Fields {
        let named = [&self.choices_key, &self.usage_key, &self.response_metadata_key];
        row::together(named.map(String::as_str).into_iter().chain(COUNTS).chain(OTHER_KEYS))
    }

    fn writes(&self) -> Vec<Written> {
        COUNTS.map(count_field).map(Written::label).into()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let row = row::read(document, &self.choices_key)?;
        let own = row.get(&self.usage_key).map(|it| if it.is_object() { it } else { &row });
        // Absent metadata is a report of nothing, which a later total of 0 would repeat.
        let nothing = json!({});
        let metadata = Some(&row[&self.response_metadata_key]).filter(|it| is_true(it));
        let choices = items(&row[&self.choices_key]).iter();
        let holders = own.into_iter().chain([metadata.unwrap_or(&nothing)]);
        let holders = holders.chain(choices.flat_map(|it| [it, either(it, &["message", "delta"])]));
        let reports = holders.filter(|it| it.is_object()).map(Usage::of);
        let mut reports = reports.collect::<Result<Vec<_>, _>>()?;
        if self.dedupe_identical_usage {
            let mut seen = HashSet::new();
            reports.retain(|report| seen.insert(report.identity()));
        }
        let prompt = sum(reports.iter().map(|report| report.prompt))?;
        let completion = sum(reports.iter().map(|report| report.completion))?;
        let total = match reports.iter().find_map(|report| report.total) {
            None if prompt != 0 || completion != 0 => Some(sum([prompt, completion])?),
            total => total,
        };
        Ok(json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}))
    }
}
