//! An operator's help, for `dj-sql ops NAME` and for the manual's reference.

use dj_sql_core::{Argument, Definition, Effect, Kind};

use super::table;
use crate::operators::{Registry, Role};
use crate::quoting;

const HEADINGS: [&str; 4] = ["argument", "type", "default", "meaning"];

/// The ways to call it in SQL.
fn calls(definition: &Definition, registry: &Registry) -> Vec<String> {
    let functions = registry.functions().iter().filter(|it| it.definition.name == definition.name);
    let calls = functions.map(|function| match function.role {
        Role::Table if definition.kind == Kind::Deduplicator => {
            format!("FROM {}(table, text_key => 'text', ...)", function.name)
        }
        Role::Table => format!("FROM {}(table, ...)", function.name),
        _ => format!("{}({}, ...)", function.name, function.input_names()),
    });
    let split = definition.alias.filter(|_| definition.effect == Some(Effect::Split));
    calls.chain(split.map(|name| format!("FROM {name}(table, text_key => 'text', ...)"))).collect()
}

fn row(Argument { name, type_name, default, help, .. }: Argument) -> Vec<String> {
    let is_unbounded = default.as_f64().is_some_and(|number| number.abs() >= i64::MAX as f64);
    let default = if is_unbounded { "no limit".to_owned() } else { quoting::literal(&default) };
    vec![name, type_name, default, help]
}

pub fn help(definition: &Definition, registry: &Registry) -> String {
    let Definition { name, kind, accelerator, help, .. } = definition;
    let calls = calls(definition, registry).join(" or ");
    let mut text = format!("{name} ({kind}, {accelerator})\n\n{help}\n\nIn SQL: {calls}\n");
    let arguments = definition.arguments.iter().cloned().chain(definition.common_arguments());
    let rows: Vec<_> = arguments.map(row).collect();
    if !rows.is_empty() {
        text += &format!("\n{}", table::render(&HEADINGS, rows));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/operators.md");
    const UPDATE: &str = "UPDATE_DOCS=1 cargo test --lib reference";

    fn section(definition: &Definition, registry: &Registry) -> String {
        let Definition { name, accelerator, help, .. } = definition;
        let calls = calls(definition, registry).join("`, `");
        let device =
            if *accelerator == dj_sql_core::Accelerator::Cpu { "" } else { " It uses GPUs." };
        let mut text = format!("\n### {name}\n\n{help}{device}\n\n`{calls}`\n");
        if !definition.arguments.is_empty() {
            text += "\n| Argument | Type | Default | Meaning |\n| --- | --- | --- | --- |\n";
        }
        for cells in definition.arguments.iter().cloned().map(row) {
            let cells = cells.iter().map(|it| it.replace('|', "\\|").replace('\n', "\\n"));
            let [name, type_name, default, help] = &cells.collect::<Vec<_>>()[..] else {
                unreachable!()
            };
            text += &format!("| `{name}` | {type_name} | `{default}` | {help} |\n");
        }
        text
    }

    #[test]
    fn the_manual_s_reference_is_up_to_date() {
        let registry = Registry::new(Vec::new()).unwrap();
        let mut page = format!(
            "# Operators\n\nThis page is generated from the operators' definitions by `{UPDATE}`.\n\
             They also take [the common arguments](sql.md#operators).\n"
        );
        use Kind::*;
        for kind in [Mapper, Filter, Deduplicator, Selector, Grouper, Function] {
            page += &format!("\n## {kind:?}s\n");
            let definitions = registry.definitions().iter().filter(|it| it.kind == kind);
            page.extend(definitions.map(|definition| section(definition, &registry)));
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(PATH, &page).unwrap();
        }
        assert!(std::fs::read_to_string(PATH).unwrap() == page, "it is stale: run `{UPDATE}`");
    }
}
