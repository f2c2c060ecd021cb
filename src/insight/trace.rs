//! Data-Juicer's trace files: the first rows that each step has changed or dropped.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use datafusion::common::Result;
use datafusion::prelude::DataFrame;
use dj_sql_core::Kind;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::Origin;
use super::rows::{self, Row};
use super::way::{Outcome, Stop, Ways};
use crate::exec::export::STATS;
use crate::frontend::recipe::{Recipe, Tracing};
use crate::io::output::{Staged, publish};
use crate::lock;
use crate::operators::Call;
use crate::plan::file_tables;
use crate::report::Listener;
use crate::resources::Example;
use crate::resources::Resources;

const FOLDER: &str = "trace";
const OF_SAMPLES: &str = "sample_trace-";
const OF_DUPLICATES: &str = "duplicate-";

/// Removes the traces of an earlier job, which would be taken for this one's.
pub fn clear(run_folder: &Path) {
    let folder = run_folder.join(FOLDER);
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".jsonl")
            && [OF_SAMPLES, OF_DUPLICATES].iter().any(|it| name.starts_with(it))
        {
            _ = std::fs::remove_file(entry.path());
        }
    }
    _ = std::fs::remove_dir(folder);
}

/// Names the mappers that will have no trace, which would look as if they had changed nothing.
pub fn tell_of_gaps(recipe: &Recipe, listener: &Listener) {
    let Some(tracing) = recipe.tracing() else { return };
    let mappers = recipe.calls().filter(|call| call.function.definition.kind == Kind::Mapper);
    let names = mappers.filter(|call| !call.rewrites()).map(Call::operator);
    let names: IndexSet<&str> = names.filter(|name| tracing.covers(name)).collect();
    if !names.is_empty() {
        listener.notice(&format!(
            "the tracer shows only what a mapper rewrites in place, so not the work of {}. \
             `dj-sql why` shows that for a row.",
            Vec::from_iter(names).join(", ")
        ));
    }
}

/// For `job`, which has just ended.
pub async fn write(
    job: &DataFrame,
    tracing: &Tracing,
    run_folder: &Path,
    resources: &Resources,
) -> Result<()> {
    let examples = std::mem::take(&mut *lock(&resources.last_examples));
    let origin = |(file, id): &(std::path::PathBuf, _)| Origin::new(file, *id);
    let origins: Vec<Origin> =
        examples.iter().flat_map(|it| it.stayer.iter().chain([&it.row])).map(origin).collect();
    let rows = rows::fetch(&file_tables(job.logical_plan(), false)?, &origins, resources).await?;
    let ways = Ways::follow(job, Origin::picks(&origins), resources).await?.stops;
    let (mut files, mut told): (IndexMap<String, Vec<String>>, HashMap<_, usize>) =
        Default::default();
    for Example { step, row, stayer } in &examples {
        let (row, stayer) = (origin(row), stayer.as_ref().map(origin));
        let at_step = |origin: &Origin| {
            Some(as_it_reaches(*step, rows.get(origin)?, ways.get(origin)?).json())
        };
        // The parts of a row that has been split come in their order.
        let earlier = *told.entry((*step, row.clone())).and_modify(|it| *it += 1).or_default();
        let mut stops = ways.get(&row).into_iter().flatten().filter(|stop| stop.step == *step);
        let Some(op) = stops.clone().next().map(|stop| &stop.op).filter(|op| tracing.covers(op))
        else {
            continue;
        };
        let is_traced =
            |stop: &&Stop| matches!(stop.outcome, Outcome::Changed { .. } | Outcome::Dropped);
        let (prefix, line) = match (
            &stayer,
            stops.by_ref().filter(is_traced).nth(earlier).map(|stop| &stop.outcome),
        ) {
            (Some(stayer), _) => {
                let pair = at_step(stayer).zip(at_step(&row));
                (
                    OF_DUPLICATES,
                    pair.map(|(first, second)| format!(r#"{{"dup1":{first},"dup2":{second}}}"#)),
                )
            }
            (None, Some(Outcome::Changed { before, after })) => (
                OF_SAMPLES,
                rows.get(&row).map(|row| change(row, &tracing.keys, before, after).json()),
            ),
            (None, Some(_)) => (OF_SAMPLES, at_step(&row)),
            // As in Data-Juicer, selectors have no trace.
            (None, None) => continue,
        };
        files.entry(format!("{prefix}{op}.jsonl")).or_default().extend(line);
    }
    let staged = files.iter().map(|(name, lines)| {
        let fill = |out: &mut dyn io::Write| {
            lines.iter().take(tracing.rows as usize).try_for_each(|it| writeln!(out, "{it}"))
        };
        Staged::filled(&run_folder.join(FOLDER).join(name), &resources.storage, fill)
    });
    publish(staged.collect::<Result<_>>()?, &resources.storage, &Default::default()).await
}

fn change(row: &Row, keys: &[String], before: &str, after: &str) -> Row {
    let keys =
        keys.iter().map(|key| (key.clone(), row.get(key).unwrap_or_else(|| "null".to_owned())));
    let texts = [("original_text", before), ("processed_text", after)];
    Row(keys
        .chain(texts.map(|(key, text)| (key.to_owned(), Value::from(text).to_string())))
        .collect())
}

/// `row` with what the steps up to this one have rewritten, and what its filters have measured.
fn as_it_reaches(step: usize, row: &Row, way: &[Stop]) -> Row {
    let mut row = row.clone();
    let mut stats: Map<String, Value> =
        row.0.get(STATS).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    for stop in way.iter().filter(|stop| stop.step <= step) {
        if stop.judges {
            stats.extend(stop.values.clone());
        }
        let Outcome::Changed { before, after } = &stop.outcome else { continue };
        // A step does not say which field it has read, but what that held.
        let mut fields = Vec::from_iter(row.0.iter_mut());
        fields.sort_by_key(|(name, _)| *name != "text");
        for (_, json) in fields {
            if let Ok(mut value) = serde_json::from_str(json)
                && replace(&mut value, before, after)
            {
                *json = value.to_string();
                break;
            }
        }
    }
    row.0.extend((!stats.is_empty()).then(|| (STATS.to_owned(), Value::from(stats).to_string())));
    row
}

/// Whether it has found `before`, which is a text or JSON.
fn replace(value: &mut Value, before: &str, after: &str) -> bool {
    match value {
        Value::String(text) if text == before => *value = after.into(),
        Value::Array(_) | Value::Object(_) if *value.to_string() == *before => {
            *value = serde_json::from_str(after).unwrap_or_default();
        }
        Value::Object(members) => return members.values_mut().any(|it| replace(it, before, after)),
        _ => return false,
    }
    true
}
