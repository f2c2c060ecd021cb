//! The names that users type.

use std::fs;

use dj_sql::datafusion::prelude::SessionContext;

use super::lists::{Names, assert_lists, promised};
use super::samples::inputs;
use crate::scratch::{Outcome, Scratch, parse_lines};

fn texts(scratch: &Scratch, sql: &str) -> Names {
    scratch.query(sql).iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

#[test]
fn operators_and_functions_stay() {
    let (scratch, mut operators) = (Scratch::new(), Names::new());
    let mut functions =
        texts(&scratch, "SELECT routine_name AS name FROM information_schema.routines");
    let stock = SessionContext::new().state();
    functions.retain(|name| {
        !(stock.scalar_functions().contains_key(name)
            || stock.higher_order_functions().contains_key(name)
            || stock.aggregate_functions().contains_key(name)
            || stock.window_functions().contains_key(name)
            || stock.table_functions().contains_key(name))
    });
    for operator in parse_lines(&scratch.run(&["ops", "--format", "jsonl"]).ok().stdout) {
        let name = operator["name"].as_str().unwrap();
        let arguments =
            Names::from_iter(operator["arguments"].as_object().unwrap().keys().cloned());
        // Only its own help has a deduplicator's other names.
        if operator["kind"] == "deduplicator" && operator["native"] == true {
            let help = scratch.run(&["ops", name]).ok().stdout;
            for line in help.lines().filter_map(|line| line.strip_prefix("  ")) {
                if let Some(call) = line.strip_prefix("FROM ") {
                    functions.extend(words(call).next().map(|it| format!("FROM {it}")));
                }
            }
        }
        operators.extend(arguments.iter().map(|argument| format!("{name}.{argument}")));
        operators.extend((operator["support"] != "unsupported").then(|| name.to_owned()));
    }
    assert_lists("operators", operators);
    assert_lists("functions", functions);
}

#[test]
fn statements_still_run() {
    let scratch = inputs();
    scratch.write("recipe.yaml", "process: [clean_links_mapper]");
    scratch.sql(&promised("statements").join(";\n")).ok();
}

#[test]
fn settings_stay() {
    let mut settings = texts(&Scratch::new(), "SHOW ALL");
    settings.retain(|name| name.starts_with("dj."));
    assert_lists("settings", settings);
}

/// Adds the flags and choices of `command`, and of those below it.
fn read_help(scratch: &Scratch, command: &[&str], names: &mut Names) {
    let help = scratch.run(&[command, &["-h"]].concat()).ok().stdout;
    let path = [&["dj-sql"], command].concat().join(" ");
    let mut entries = Vec::<String>::new();
    for line in help.lines().skip_while(|it| !["Arguments:", "Options:"].contains(it)) {
        match entries.last_mut() {
            Some(entry) if line.starts_with("        ") => *entry += &format!(" {}", line.trim()),
            _ => entries.extend(line.starts_with("  ").then(|| line.trim().to_owned())),
        }
    }
    for entry in entries {
        let flags = entry.split(' ').take_while(|it| it.starts_with('-'));
        let mut place = path.clone();
        for flag in flags {
            place = format!("{path} {}", flag.trim_end_matches(','));
            names.insert(place.clone());
        }
        if let Some((_, choices)) = entry.split_once("[possible values:") {
            let choices = words(choices.split(']').next().unwrap());
            names.extend(choices.map(|choice| format!("{place} {choice}")));
        }
    }
    let below = help.lines().skip_while(|it| *it != "Commands:").skip(1);
    for line in below.take_while(|it| !it.is_empty()).filter(|it| !it.starts_with("   ")) {
        if let Some(name) = line.split_whitespace().next().filter(|it| *it != "help") {
            read_help(scratch, &[command, &[name]].concat(), names);
        }
    }
    names.insert(path);
}

#[test]
fn commands_and_flags_stay() {
    let (scratch, mut names) = (Scratch::with("typed", ".help\n"), Names::new());
    read_help(&scratch, &[], &mut names);
    let typed = fs::File::open(scratch.path("typed")).unwrap();
    let help = Outcome::of(scratch.command(&[]).stdin(typed)).ok().stdout;
    let first_words = help.lines().filter_map(|line| line.split_whitespace().next());
    names.extend(first_words.filter(|it| it.starts_with('.')).map(str::to_owned));
    assert_lists("commands", names);
}

#[test]
fn recipe_keys_stay() {
    let (scratch, keys) = (inputs(), promised("recipe-keys"));
    let print = ["process", "--config", "recipe.yaml", "--print-sql"];
    let idle = promised("recipe-keys-without-effect");
    scratch.write("recipe.yaml", [&keys[..], &idle].concat().join("\n"));
    scratch.run(&print).ok();

    // `dataset_path` wins over `dataset`, which is then named in a notice, as an idle key is.
    let others = keys.iter().filter(|it| !it.starts_with("dataset_path:"));
    scratch.write("recipe.yaml", Vec::from_iter(others.cloned()).join("\n"));
    let notices = scratch.run(&print).ok().stderr;
    assert!(notices.lines().all(|it| it.contains("tracer's files")), "{notices}");

    let manual = fs::read_to_string("docs/recipes.md").unwrap();
    let table = manual.split("\n## ").find(|it| it.starts_with("Keys\n")).unwrap();
    for cell in table.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next()) {
        for key in cell.split(", and ").next().unwrap().split('`').step_by(2) {
            assert!(
                keys.iter().any(|line| line.starts_with(&format!("{key}:"))) || key.is_empty(),
                "add `{key}` with a value to tests/promises/recipe-keys.txt"
            );
        }
    }
}

#[test]
fn variables_stay() {
    let named_in = |patterns: &[&str]| {
        let paths = patterns.iter().flat_map(|it| glob::glob(it).unwrap().flatten());
        let text = String::from_iter(paths.filter_map(|path| fs::read_to_string(path).ok()));
        Names::from_iter(
            words(&text).filter(|it| it.starts_with(char::is_uppercase)).map(str::to_owned),
        )
    };
    let source = named_in(&["src/**/*.rs", "udfs/*/src/**/*.rs", "scripts/*"]);
    let (manual, promised) = (named_in(&["README.md", "docs/*.md"]), promised("variables"));
    let is_ours = |name: &&String| name.starts_with("DJ_") || promised.contains(name);
    assert_lists("variables", source.intersection(&manual).filter(is_ours).cloned().collect());
}

#[test]
fn a_variable_still_sets_a_recipe_s_key() {
    let scratch = Scratch::with("recipe.yaml", "dataset_path: in.jsonl");
    let mut command = scratch.command(&["process", "--config", "recipe.yaml", "--print-sql"]);
    let printed = Outcome::of(command.env("DJ_PROCESS_EXPORT_PATH", "set.jsonl")).ok().stdout;
    assert!(printed.contains("set.jsonl"), "{printed}");
}
