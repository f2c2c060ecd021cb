//! A row's story for people.

use std::cmp::Ordering;

use dj_sql_report::{Change, changes};
use serde_json::Value;

use crate::cli::table::{printable, shortened};
use crate::insight::rows::Row;
use crate::insight::run::Entry;
use crate::insight::story::{Fate, Story};
use crate::insight::way::{Outcome, Stop};

/// How much of a row is shown. JSONL has all of it.
const FIELDS: usize = 12;
const FIELD_WIDTH: usize = 300;
const VALUE_WIDTH: usize = 100;
/// The most lines for the parts of a row that has been split.
const PARTS: usize = 10;

/// With `step`, its way is cut down to that one.
pub fn tell(story: &Story, step: Option<usize>) -> String {
    let Story { origin, fate, row, drops, rejections, way, doubt } = story;
    let mut lines = vec![match (fate, drops.first(), rejections.first()) {
        (Fate::Dropped, Some((entry, _)), _) => format!("{origin}: {}", drop(entry)),
        (Fate::Rejected, _, Some(it)) => {
            format!(
                "{origin}: rejected{}: {}",
                it.op.as_ref().map(|op| format!(" by {op}")).unwrap_or_default(),
                it.reason
            )
        }
        (Fate::Kept, ..) => format!("{origin}: kept"),
        (Fate::Split, ..) => format!(
            "{origin}: the job has made several rows of it, and {} of them went",
            drops.len() + rejections.len()
        ),
        _ => format!("{origin}: {}", doubt.as_deref().unwrap_or_default()),
    }];
    lines.extend(row.iter().flat_map(|row| fields(row, 2)));
    if *fate == Fate::Split {
        lines.extend(
            drops.iter().take(PARTS).map(|(entry, _)| format!("  one was {}", drop(entry))),
        );
    }
    let shown = |stop: &&Stop| {
        step.is_none_or(|step| stop.step == step && stop.outcome != Outcome::Dropped)
    };
    let way: Vec<&Stop> = way.iter().filter(shown).collect();
    let width =
        way.iter().map(|stop| stop.op.chars().count()).filter(|it| *it < 48).max().unwrap_or(0);
    for Stop { step, op, outcome, values, .. } in
        way.chunk_by(|a, b| a.step == b.step).flat_map(|it| it.iter().take(PARTS))
    {
        let values: Vec<_> =
            values.iter().map(|(name, it)| format!("{name} = {}", value(it))).collect();
        let values = shortened(&values.join(", "), VALUE_WIDTH);
        lines.push(format!("  {step:>2}  {op:<width$}  {:<9}  {values}", outcome.word()));
        if let Outcome::Changed { before, after } = outcome {
            lines.push(format!("        {}", difference(before, after)));
        }
    }
    if let [(_, Some(stayer))] = &drops[..] {
        lines.push("  the row that stayed:".to_owned());
        lines.extend(fields(stayer, 4));
    }
    lines.iter().map(|line| printable(line.trim_end_matches(' ')) + "\n").collect()
}

fn drop(entry: &Entry) -> String {
    let Entry { step, op, statistic, value, bound, rule, .. } = entry;
    let measured = value.map(|it| {
        format!("{} is {}", statistic.as_deref().unwrap_or("its value"), number(it, *bound))
    });
    let broken = match (rule, bound) {
        (Some(rule), Some(bound)) if rule.starts_with(char::is_alphabetic) => {
            let remark = match value.map(|it| it.total_cmp(bound)) {
                Some(Ordering::Equal) => ", which is itself left out",
                Some(Ordering::Greater) if rule.contains("min_") => ", with reversed_range",
                Some(Ordering::Less) if rule.contains("max_") => ", with reversed_range",
                _ => "",
            };
            Some(format!("{rule} is {bound}{remark}"))
        }
        (Some(rule), Some(bound)) => Some(format!("it must be {rule} {bound}")),
        (Some(rule), None) => Some(format!("it fails `{rule}`")),
        (None, bound) => bound.map(|bound| format!("the bound is {bound}")),
    };
    let reasons = [measured, broken, entry.stayer().map(|it| format!("it repeats {it}"))];
    let reasons = Vec::from_iter(reasons.into_iter().flatten()).join(", and ");
    let (step, colon) = (
        step.map(|it| format!("step {it}, ")).unwrap_or_default(),
        if reasons.is_empty() { "" } else { ": " },
    );
    format!("dropped by {step}{op}{colon}{reasons}")
}

/// With as many digits as it takes to tell it from `other`.
fn number(it: f64, other: Option<f64>) -> String {
    let rounded = |digits: usize| format!("{it:.digits$e}").parse().unwrap_or(it);
    let side = |number: f64| other.map(|other| number.total_cmp(&other));
    let short = (3..16).map(rounded).find(|short| side(*short) == side(it));
    short
        .filter(|_| it.abs() < 1000.0)
        .unwrap_or_else(|| if it.abs() < 1000.0 { it } else { (it * 1e3).round() / 1e3 })
        .to_string()
}

fn value(value: &Value) -> String {
    match value {
        Value::Number(it) if it.is_f64() => {
            it.as_f64().map(|it| number(it, None)).unwrap_or_default()
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(self::value).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn fields(row: &Row, indent: usize) -> impl Iterator<Item = String> {
    let field = move |(name, json): (&String, &String)| {
        let text = serde_json::from_str::<String>(json);
        format!(
            "{:indent$}{}: {}",
            "",
            shortened(name, 40),
            shortened(text.as_ref().unwrap_or(json), FIELD_WIDTH)
        )
    };
    let more = row
        .0
        .len()
        .checked_sub(FIELDS + 1)
        .map(|more| format!("{:indent$}and {} more", "", more + 1));
    row.0.iter().take(FIELDS).map(field).chain(more)
}

/// As `git diff --word-diff` has it.
fn difference(before: &str, after: &str) -> String {
    let piece = |change| match change {
        Change::Same(text) => text,
        Change::Removed(text) => format!("[-{text}-]"),
        Change::Added(text) => format!("{{+{text}+}}"),
        Change::Skipped(_) => "…".to_owned(),
    };
    shortened(&changes(before, after).into_iter().map(piece).collect::<String>(), 2 * FIELD_WIDTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_never_rounded_onto_its_bound() {
        assert_eq!(number(0.123456, Some(0.5)), "0.1235");
        assert_eq!(number(0.6499999, Some(0.65)), "0.6499999");
        assert_eq!(number(123456.0, None), "123456");
    }
}
