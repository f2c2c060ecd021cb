//! `dj-sql assets`.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::exec_datafusion_err;
use dj_sql_core::Asset;
use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::args::{AssetAction, Format};
use super::catalogue::records;
use super::failure::Failure;
use super::messages::say;
use super::monitor::{Monitor, Reporter};
use super::output::print;
use super::{screen, table};
use crate::frontend::recipe::Recipe;
use crate::operators::assets;
use crate::report::Listener;

/// An asset, and the operators that need it.
type Needed<'a> = (&'a dyn Asset, IndexSet<&'static str>);

pub fn run(action: AssetAction, recipe: &Recipe, format: Format) -> Result<(), Failure> {
    let mut needed: IndexMap<(String, PathBuf), Needed<'_>> = IndexMap::new();
    for (operator, asset) in assets(recipe.calls()) {
        needed
            .entry((asset.name(), asset.path()))
            .or_insert((asset, IndexSet::new()))
            .1
            .insert(operator);
    }
    if needed.is_empty() {
        say("note: the recipe needs no assets");
        return Ok(());
    }
    let reporter = Reporter::default();
    let _shown = (Monitor::start(reporter.clone(), || None), screen::Work::begin());
    let listener = Listener(Arc::new(move |event| reporter.tell(event)));
    let wanted =
        needed.values().filter(|(asset, _)| action == AssetAction::Fetch && !asset.is_present());
    // One that cannot be had does not keep the others from arriving.
    let problems = wanted.filter_map(|(asset, _)| asset.fetch(&listener).err());
    let problems: Vec<String> = problems.map(|error| error.to_string()).collect();
    list(needed.values(), format)?;
    match problems.join("\n") {
        none if none.is_empty() => Ok(()),
        all => Err(exec_datafusion_err!("{all}").into()),
    }
}

fn list<'a>(needed: impl Iterator<Item = &'a Needed<'a>>, format: Format) -> Result<(), Failure> {
    if format == Format::Table {
        let rows = needed.map(|(asset, _)| {
            let state = if asset.is_present() { "present" } else { "missing" };
            let path = asset.path().display().to_string();
            vec![asset.name(), state.to_owned(), path, asset.address().unwrap_or_default()]
        });
        return print(table::render(&["asset", "state", "path", "address"], rows.collect()));
    }
    let rows = needed.map(|(asset, operators)| {
        json!({
            "name": asset.name(),
            "present": asset.is_present(),
            "path": asset.path().to_string_lossy(),
            "address": asset.address(),
            "operators": Vec::from_iter(operators),
        })
    });
    records(rows.collect(), format)
}
