//! `dj-sql ops` and `dj-sql devices`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::common::plan_datafusion_err;
use dj_sql_core::{Accelerator, Definition, Kind, Values, did_you_mean};
use dj_sql_python::Entry;
use serde_json::{Value, json};

use super::args::Format;
use super::failure::Failure;
use super::messages::say;
use super::output::{Printer, View, print, print_jsonl};
use super::{reference, screen, table};
use crate::device::{self, DeviceInfo, Survey};
use crate::operators::{Foreign, Registry};
use crate::size;

fn first_sentence(definition: &Definition) -> &str {
    definition.help.split_inclusive(". ").next().unwrap_or_default().trim_end()
}

/// The operators by kind, in lines of at most `room` columns.
fn overview(definitions: &[Arc<Definition>], room: usize) -> String {
    use Kind::*;
    let section = |kind: Kind| {
        let line = |definition: &Arc<Definition>| {
            let device = if definition.accelerator == Accelerator::Cuda { " (GPU)" } else { "" };
            let name = format!("{}{device}", definition.name);
            table::shortened(&format!("  {name:30}  {}", first_sentence(definition)), room) + "\n"
        };
        let lines: String = definitions.iter().filter(|it| it.kind == kind).map(line).collect();
        format!("{kind:?}s\n{lines}")
    };
    [Mapper, Filter, Deduplicator, Selector, Grouper, Aggregator, Function].map(section).join("\n")
}

pub fn operators(registry: &Registry, name: Option<&str>, format: Format) -> Result<(), Failure> {
    let for_people = matches!(format, Format::Table | Format::Line);
    let table_function = reference::table_functions().into_iter().find(|it| Some(it.name) == name);
    if let Some(function) = table_function.filter(|_| for_people) {
        return print(reference::wrapped(function.help));
    }
    let foreign =
        Vec::from_iter(registry.foreign().filter(|it| name.is_none_or(|name| it.0.name == name)));
    if let (Some(name), [only], true) = (name, &foreign[..], for_people) {
        let Entry { kind, accelerator, .. } = only.0;
        return print(format!(
            "{name} ({kind}, {accelerator}, {})\n\n{}\n",
            only.support(),
            only.reason()
        ));
    }
    let chosen = name.filter(|_| foreign.is_empty()).map(|name| {
        registry.function(name).ok_or_else(|| {
            let tables = reference::table_functions().map(|it| it.name);
            let names = (registry.functions().iter().map(|function| function.name))
                .chain(registry.foreign().map(|it| it.0.name))
                .chain(tables.into_iter().filter(|_| for_people));
            let advice = did_you_mean(name, names);
            plan_datafusion_err!("unknown operator `{name}`.{advice}")
        })
    });
    let definitions = match chosen.transpose()? {
        Some(function) if for_people => {
            return print(reference::help(&function.definition, registry));
        }
        Some(function) => std::slice::from_ref(&function.definition),
        None if name.is_some() => &[],
        None => registry.definitions(),
    };
    if let Some(room) = screen::Stream::Out.width().filter(|_| format == Format::Table) {
        let titles = [
            ("native", "Lists of steps"),
            ("bridged", "Bridged: these run in your Data-Juicer"),
            ("unsupported", "Unsupported: `ops NAME` says why"),
        ];
        let rest = titles.map(|(support, title)| {
            let names = foreign.iter().filter(|it| it.support() == support).map(|it| it.0.name);
            reference::wrapped(&format!("{title}\n  {}", Vec::from_iter(names).join(", ")))
        });
        return print(format!("{}\n{}", overview(definitions, room), rest.join("\n")));
    }
    if format == Format::Table {
        let row = |definition: &Arc<Definition>| {
            let Definition { name, kind, accelerator, .. } = &**definition;
            let sentence = first_sentence(definition).to_owned();
            vec![
                name.to_string(),
                kind.to_string(),
                accelerator.to_string(),
                "native".into(),
                sentence,
            ]
        };
        let other = |it: &Foreign| {
            [it.0.name, it.0.kind, it.0.accelerator, it.support(), &it.reason()]
                .map(String::from)
                .into()
        };
        return print(table::render(
            &["name", "kind", "accelerator", "support", "description"],
            definitions.iter().map(row).chain(foreign.iter().map(other)).collect(),
        ));
    }
    let row = |definition: &Arc<Definition>| {
        // A filter's common arguments are Data-Juicer's, but a deduplicator's are found nowhere else.
        let common = match definition.kind {
            Kind::Deduplicator => definition.common_arguments(),
            _ => Vec::new(),
        };
        let defaults = definition
            .arguments
            .iter()
            .chain(&common)
            .map(|argument| (argument.name.clone(), argument.default.clone()));
        json!({
            "name": definition.name,
            "kind": definition.kind.to_string(),
            "accelerator": definition.accelerator.to_string(),
            "native": true,
            "support": "native",
            "reason": null,
            "arguments": defaults.collect::<Values>(),
        })
    };
    let other = |it: &Foreign| {
        json!({
            "name": it.0.name,
            "kind": it.0.kind,
            "accelerator": it.0.accelerator,
            "native": it.is_wrapper(),
            "support": it.support(),
            "reason": it.reason(),
            "arguments": {},
        })
    };
    records(definitions.iter().map(row).chain(foreign.iter().map(other)).collect(), format)
}

pub fn devices(format: Format) -> Result<(), Failure> {
    let survey = Survey::take();
    let outdated = survey.outdated_driver().filter(|_| !survey.gpus.is_empty());
    for note in survey.problems.iter().chain(&survey.hidden).chain(&outdated) {
        say(&format!("note: {note}"));
    }
    let devices = survey.gpus.into_iter().chain([device::cpu()]);
    if format == Format::Table {
        let row = |DeviceInfo { device, uuid, name, memory }| {
            let [free, total, source] = memory
                .map_or(["unknown", "unknown", ""].map(String::from), |it| {
                    [size::display(it.free), size::display(it.total), it.source.to_owned()]
                });
            vec![device.to_string(), name, free, total, source, uuid.unwrap_or_default()]
        };
        return print(table::render(
            &["device", "name", "free", "total", "according to", "uuid"],
            devices.map(row).collect(),
        ));
    }
    records(devices.map(|device| device.record()).collect(), format)
}

/// Prints objects that all have the same keys, in any format.
pub fn records(rows: Vec<Value>, format: Format) -> Result<(), Failure> {
    if rows.is_empty() {
        return Ok(());
    } else if format == Format::Jsonl {
        return print_jsonl(rows.iter().map(|row| format!("{row}\n")).collect::<String>());
    }
    let cell = |value: &Value| {
        (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let column = |key: &String| {
        Arc::new(rows.iter().map(|row| cell(&row[key])).collect::<StringArray>()) as ArrayRef
    };
    let keys = rows.first().and_then(Value::as_object).into_iter().flat_map(Values::keys);
    let batch = RecordBatch::try_from_iter(keys.map(|key| (key, column(key))))?;
    let mut printer = Printer::new(format, batch.schema()).viewing(View::ALL);
    printer.batch(&batch)?;
    printer.finish()
}
