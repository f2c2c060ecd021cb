//! The JSON that tells the page about steps and texts. `page/types.d.ts` has its shape.

use serde_json::{Value, json};

use dj_sql_terminal::escape::printable;

use super::plan::{Planned, Scale};
use crate::wording::clipped;
use crate::{Change, End, Spot, Statistic, Texts, Values, Work, changes};

const MOST_CHARACTERS: usize = 800;
/// A row's list is shown up to so many values.
const MOST_VALUES: usize = 8;

/// JSON that cannot end the script element that it is in, or open a comment there.
pub(super) fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

pub(super) fn name(text: &str) -> String {
    printable(&clipped(text, 120))
}

/// JSON has no infinity, so such a number is text that JavaScript's `Number` reads.
fn number(number: f64) -> Value {
    match number {
        f64::INFINITY => json!("Infinity"),
        f64::NEG_INFINITY => json!("-Infinity"),
        _ if number.is_nan() => json!("NaN"),
        _ if number.fract() == 0.0 && number.abs() < 1e15 => json!(number as i64),
        _ => json!(number),
    }
}

fn numbers(numbers: &[f64]) -> Value {
    numbers.iter().copied().map(number).collect()
}

pub(super) fn step(planned: &Planned<'_>) -> Value {
    let kind = match planned.step.work {
        Work::Maps { .. } => "maps",
        Work::Filters { .. } => "filters",
        Work::Chooses { .. } => "chooses",
        Work::Reshapes => "reshapes",
    };
    let end = |end: &End| {
        json!({
            "argument": end.argument.as_deref().map(name),
            "isInteger": end.is_integer,
            "value": number(end.value),
            "isClosed": end.is_closed,
        })
    };
    let ranges = planned.ranged().map(|(_, range, _)| {
        json!({"ends": range.ends().map(end), "isReversed": range.is_reversed, "needsAll": range.needs_all})
    });
    json!({
        "section": planned.section,
        "number": planned.step.number,
        "op": name(&planned.step.op),
        "kind": kind,
        "ranges": ranges.collect::<Value>(),
        "quota": planned.step.quota.map(|it| json!({"ratio": it.ratio, "count": it.count})),
        "charts": planned.charts.iter().map(|(statistic, scale)| chart(statistic, scale)).collect::<Value>(),
    })
}

fn chart(statistic: &Statistic, scale: &Scale<'_>) -> Value {
    let is_list = matches!(statistic.values, Values::Lists(_));
    let (labels, axis) = match scale {
        Scale::Labels(labels) => {
            (labels.iter().map(|label| name(&clipped(label, 40))).collect(), Value::Null)
        }
        Scale::Numbers(axis) => {
            let edges: Vec<u32> = axis.edges.iter().map(|edge| axis.code(*edge) / 2 - 1).collect();
            let axis = json!({
                "stops": numbers(&axis.stops),
                "edges": edges,
                "ticks": numbers(&axis.ticks),
                "knee": axis.knee,
            });
            (Vec::new(), axis)
        }
    };
    json!({"name": name(&statistic.name), "isList": is_list, "labels": labels, "axis": axis})
}

/// A row with its text in at most so many bytes, or `null` if there is no text or no room.
pub(super) fn example(planned: &Planned<'_>, row: u32, texts: &Texts, bytes: usize) -> Value {
    let spot = Spot { section: planned.section, step: planned.index, row };
    let of_pictures = texts.pictures.contains_key(&spot).then_some("");
    let Some(text) = texts.at.get(&spot).map(String::as_str).or(of_pictures) else {
        return Value::Null;
    };
    let changes = match (&planned.step.work, texts.after.get(&spot)) {
        (Work::Maps { .. }, Some(after)) => changes(text, after),
        _ => Vec::new(),
    };
    let values = planned.ranged().map(|(values, ..)| values.of(row as usize).unwrap_or_default());
    let values: Value = values.map(|list| numbers(&list[..list.len().min(MOST_VALUES)])).collect();
    // The end of a path tells most.
    let origin = texts.origins.get(&(spot.section, row)).map(|origin| {
        let start = origin.floor_char_boundary(origin.len().saturating_sub(80));
        format!("{}{}", if start > 0 { "…" } else { "" }, printable(&origin[start..]))
    });
    let length = text.chars().count();
    let mut characters = if changes.is_empty() { MOST_CHARACTERS } else { 4 * MOST_CHARACTERS };
    while characters > 0 {
        let pieces = if changes.is_empty() {
            let head: String = text.chars().take(characters).collect();
            pieces(
                &[Change::Same(head), Change::Skipped(length.saturating_sub(characters))],
                characters,
            )
        } else {
            pieces(&changes, characters)
        };
        let example = json!({
            "origin": origin,
            "values": values,
            "pieces": pieces,
        });
        let size = embedded(&example).len();
        if size <= bytes {
            return example;
        }
        characters = (characters * bytes / size).min(characters * 7 / 8);
    }
    Value::Null
}

/// The first so many characters of the changes, each after a sign for its kind.
fn pieces(changes: &[Change], mut characters: usize) -> Vec<Value> {
    let (mut pieces, mut skipped) = (Vec::new(), 0);
    for change in changes {
        let (sign, text) = match change {
            Change::Same(text) => ('=', text),
            Change::Removed(text) => ('-', text),
            Change::Added(text) => ('+', text),
            Change::Skipped(count) => {
                skipped += count;
                continue;
            }
        };
        let length = text.chars().count();
        let shown = length.min(characters);
        if shown > 0 {
            pieces.extend((skipped > 0).then(|| json!(std::mem::take(&mut skipped))));
            pieces.push(json!(
                [sign].into_iter().chain(text.chars().take(shown)).collect::<String>()
            ));
        }
        characters -= shown;
        skipped += length - shown;
    }
    pieces.extend((skipped > 0).then(|| json!(skipped)));
    pieces
}
