//! An operator's help, for `dj-sql ops NAME` and for the manual's reference.

use dj_sql_core::{Argument, Definition, Kind, Operand};
use dj_sql_terminal::text::paragraphs;
use indexmap::IndexSet;

use super::example::example;
use super::screen::Stream;
use super::table::printable;
use crate::exec::decontaminate::DECONTAMINATE;
use crate::frontend::recipe::RECIPE;
use crate::frontend::{TEE, decontaminate};
use crate::io::files::{FILES, Tag};
use crate::operators::{Registry, Role};
use crate::quoting;

/// Longer lines are hard to read, however wide the terminal.
const MOST_WIDTH: usize = 100;

const FILES_HELP: &str = "files (table function)

Reads several locations in their order. `suffixes` chooses among their files, and `format` reads \
them as that, whatever their names. Each `add_` argument adds a column that says where a row is from.

Example:
  SELECT * FROM files(['docs.jsonl', 'docs.jsonl'], add_source => true);
";
const RECIPE_HELP: &str = "recipe (table function)

Gives the rows of a table that a Data-Juicer recipe keeps. Without a table it reads the recipe's own \
data set.

Example:
  SELECT * FROM recipe('recipe.yaml', 'docs.jsonl');
";
const TEE_HELP: &str = "tee (table function)

Gives the rows of a table, and also writes them to a file, in the `format` of its suffix.

Example:
  SELECT count(*) FROM tee('docs.jsonl', 'copy.parquet');
";

/// A table function that is no operator.
pub struct TableFunction {
    pub name: &'static str,
    /// How many arguments come before the named ones.
    pub inputs: usize,
    pub arguments: Vec<&'static str>,
    pub help: &'static str,
}

pub fn table_functions() -> [TableFunction; 4] {
    let of_files =
        ["suffixes", "format"].into_iter().chain(IndexSet::from(Tag::ALL.map(Tag::argument)));
    [
        (DECONTAMINATE, 2, decontaminate::NAMES.to_vec(), decontaminate::HELP),
        (FILES, 1, of_files.collect(), FILES_HELP),
        (RECIPE, 2, Vec::new(), RECIPE_HELP),
        (TEE, 2, vec!["format"], TEE_HELP),
    ]
    .map(|(name, inputs, arguments, help)| TableFunction { name, inputs, arguments, help })
}

/// `text` in lines that fit the terminal, each as far indented as it was.
pub fn wrapped(text: &str) -> String {
    let room = Stream::Out.width().map_or(usize::MAX, |width| width.min(MOST_WIDTH));
    let wrap =
        |line: &str| paragraphs(line.trim_start(), line.len() - line.trim_start().len(), room);
    text.lines().map(wrap).collect()
}

/// The ways to call it in SQL.
fn calls(definition: &Definition, registry: &Registry) -> Vec<String> {
    let functions = registry.functions().iter().filter(|it| it.definition.name == definition.name);
    let Operand { key, name: column, .. } = definition.input;
    let of_table =
        |name| format!("FROM {name}(table, {} => '{column}', ...)", key.unwrap_or_default());
    let calls = functions.clone().map(|function| match function.role {
        Role::Table if definition.kind == Kind::Deduplicator => of_table(function.name),
        Role::Table => format!("FROM {}(table, ...)", function.name),
        _ => format!("{}({}, ...)", function.name, function.input_names()),
    });
    let edits = functions.clone().rfind(|it| it.edits() && it.role != Role::Table);
    calls
        .chain(definition.alias.filter(|_| functions.clone().any(|it| it.splits())).map(of_table))
        .chain(edits.map(|it| format!("FROM {}(table, ...)", it.name)))
        .collect()
}

pub fn is_unbounded(argument: &Argument) -> bool {
    argument.default.as_f64().is_some_and(|number| number.abs() >= i64::MAX as f64)
}

fn default(argument: &Argument) -> String {
    if is_unbounded(argument) { "no limit".to_owned() } else { quoting::literal(&argument.default) }
}

/// Its type and its default.
pub fn signature(argument: &Argument) -> String {
    format!("{}, default {}", argument.type_name, printable(&default(argument)))
}

pub fn help(definition: &Definition, registry: &Registry) -> String {
    let Definition { name, kind, accelerator, help, .. } = definition;
    let (calls, example) =
        (calls(definition, registry).join("\n  "), example(definition, registry));
    let mut text = format!("{name} ({kind}, {accelerator})\n\n{help}\n\nIn SQL:\n  {calls}\n");
    let common = definition.common_arguments();
    for (index, argument) in definition.arguments.iter().chain(&common).enumerate() {
        text += if index == 0 { "\nArguments:\n" } else { "" };
        text += &format!("  {}: {}\n      {}\n", argument.name, signature(argument), argument.help);
    }
    // Last, where a long list of arguments does not push it off the screen. Unwrapped, to be pasted.
    wrapped(&text) + &format!("\nExample:\n  {example}\n")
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
        for argument in &definition.arguments {
            let cells = [&argument.name, &argument.type_name, &default(argument), &argument.help];
            let [name, type_name, default, help] =
                cells.map(|it| it.replace('|', "\\|").replace('\n', "\\n"));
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
        for kind in [Mapper, Filter, Deduplicator, Selector, Grouper, Aggregator, Function] {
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
