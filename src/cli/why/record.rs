//! A row's story as JSON.

use serde_json::{Value, json};

use crate::insight::story::Story;
use crate::insight::way::{Outcome, Stop};

pub fn line(story: &Story) -> String {
    let Story { origin, fate, row, drops, rejections, way, .. } = story;
    let rejections: Vec<_> =
        rejections.iter().map(|it| json!({"op": it.op, "reason": it.reason})).collect();
    let record = json!({
        "file": origin.file.to_string_lossy(),
        "position": origin.position,
        "line": origin.line,
        "fate": fate,
        "dropped": Vec::from_iter(drops.iter().map(|(entry, _)| entry)),
        "rejected": rejections,
        "steps": Vec::from_iter(way.iter().map(stop)),
    });
    let (mut line, row) =
        (record.to_string(), row.as_ref().map_or_else(|| "null".to_owned(), |row| row.json()));
    line.pop();
    format!("{line},\"row\":{row}}}\n")
}

fn stop(Stop { step, op, outcome, values, .. }: &Stop) -> Value {
    let mut record = json!({"step": step, "op": op, "outcome": outcome.word(), "values": values});
    if let Outcome::Changed { before, after } = outcome {
        (record["before"], record["after"]) = (before.as_str().into(), after.as_str().into());
    }
    record
}
