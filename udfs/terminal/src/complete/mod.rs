//! What Tab offers.

mod context;
mod paths;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use context::{Context, Position};

use crate::escape::is_active;
use crate::lexer::{AFTER_VALUES, BEFORE_VALUES, Kind, STATEMENTS, is_keyword};

/// A function of SQL.
#[derive(Debug, Default)]
pub struct Function {
    /// Whether it can follow `FROM`.
    pub gives_table: bool,
    /// Whether it can stand for a value.
    pub gives_value: bool,
    /// How many arguments come before the named ones.
    pub inputs: usize,
    /// Its named arguments, each with a line about it.
    pub arguments: Vec<(String, String)>,
}

/// What a statement reads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// A table or a view.
    Table(String),
    /// A file, a folder or a glob.
    Path(String),
}

/// A column, or a member of a struct.
#[derive(Debug, Clone)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its members, if it is a struct.
    pub members: Vec<Field>,
}

/// The names that a session knows.
pub trait Catalogue {
    /// The functions, by their names in lower case.
    fn functions(&self) -> &BTreeMap<String, Function>;
    /// The tables and views.
    fn tables(&self) -> Vec<String>;
    /// The columns, or none if they cannot be had at once.
    fn columns(&self, source: &Source) -> Vec<Field>;
    /// What `SET` takes.
    fn settings(&self) -> Vec<String>;
}

/// One way to go on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    /// What a list shows.
    pub label: String,
    /// What takes the place of what has been typed.
    pub text: String,
}

fn starts_with(name: &str, typed: &str) -> bool {
    // The editor would echo an active character, and SQL has no other way to write it in a name.
    name.to_lowercase().starts_with(&typed.to_lowercase()) && !name.contains(is_active)
}

/// Those of `names` that start with what has been `typed`, each as `write` has it.
pub fn matching(
    names: impl IntoIterator<Item = impl AsRef<str>>,
    typed: &str,
    write: impl Fn(&str) -> String,
) -> Vec<Candidate> {
    let names = names.into_iter().filter(|name| starts_with(name.as_ref(), typed));
    let text = names.map(|name| write(name.as_ref()));
    text.map(|text| Candidate { label: text.trim_end().to_owned(), text }).collect()
}

/// The files and folders whose paths start with `typed`, written as they are.
pub fn files(typed: &str) -> Vec<Candidate> {
    paths::matching(typed, |path, _| path.to_owned())
}

fn identifier(name: &str) -> String {
    let is_plain =
        name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_')
            && name.starts_with(|it: char| !it.is_ascii_digit())
            && !is_keyword(name)
            && !["user", "current_date", "current_time", "current_timestamp"].contains(&name);
    if is_plain { name.to_owned() } else { quoted(name) }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

struct Completer<'a> {
    context: Context<'a>,
    catalogue: &'a dyn Catalogue,
    typed: String,
}

impl Completer<'_> {
    fn keywords(&self, keywords: &[&str]) -> Vec<Candidate> {
        let is_lower = self.typed.starts_with(char::is_lowercase);
        let write = |it: &str| (if is_lower { it.to_lowercase() } else { it.to_owned() }) + " ";
        matching(keywords, &self.typed, write)
    }

    fn names(&self, names: Vec<String>) -> Vec<Candidate> {
        let is_quoted = self.context.word.is_some_and(|it| it.kind == Kind::QuotedName);
        matching(names, &self.typed, if is_quoted { quoted } else { identifier })
    }

    fn functions(&self, is_wanted: fn(&Function) -> bool) -> Vec<Candidate> {
        let all = self.catalogue.functions().iter().filter(|(_, function)| is_wanted(function));
        matching(all.map(|(name, _)| name), &self.typed, |name| format!("{name}("))
    }

    /// The columns in the statement, or those within the table and structs of `path`.
    fn columns(&self, path: &[String]) -> Vec<String> {
        let Context { sources, aliases, .. } = &self.context;
        let is_named = |alias: &String| path.first() == Some(alias);
        let has_table = sources.iter().any(|(_, alias)| is_named(alias));
        let chosen = sources.iter().filter(|(_, alias)| !has_table || is_named(alias));
        let mut fields: Vec<_> = chosen.flat_map(|(it, _)| self.catalogue.columns(it)).collect();
        // What is no column stands for a CTE or a subquery, which may have any of them.
        let has_table =
            has_table || (!path.is_empty() && !fields.iter().any(|it| is_named(&it.name)));
        let members = &path[usize::from(has_table)..];
        for member in members {
            let named = fields.into_iter().filter(|field| field.name == *member);
            fields = named.flat_map(|field| field.members).collect();
        }
        let aliases = aliases.iter().filter(|_| path.is_empty()).cloned();
        fields.into_iter().map(|field| field.name).chain(aliases).collect()
    }

    /// The named arguments that the call around the cursor has not been given.
    fn arguments(&self) -> Option<Vec<Candidate>> {
        let call = self.context.call.as_ref().filter(|call| call.is_at_start)?;
        let function = self.catalogue.functions().get(&call.function)?;
        let names = function.arguments.iter().map(|(name, _)| name);
        let names = names.filter(|name| !call.given.contains(name));
        (call.index >= function.inputs && !function.arguments.is_empty())
            .then(|| matching(names, &self.typed, |name| format!("{name} => ")))
    }

    fn paths(&self, closes: bool, opening: &str) -> Vec<Candidate> {
        paths::matching(&self.typed, |path, is_folder| {
            let closing = if closes && !is_folder { "'" } else { "" };
            format!("{opening}{}{closing}", path.replace('\'', "''"))
        })
    }

    fn string(&self, is_open: bool) -> Vec<Candidate> {
        let argument = self.context.call.as_ref().and_then(|call| call.argument.as_deref());
        if !argument.is_some_and(|it| it.ends_with("_key") || it.starts_with("keep_m")) {
            return self.paths(is_open, "'");
        }
        let write =
            |it: &str| format!("'{}{}", it.replace('\'', "''"), if is_open { "'" } else { "" });
        matching(self.columns(&[]), &self.typed, write)
    }

    fn candidates(&self) -> Vec<Candidate> {
        let (context, kind) = (&self.context, self.context.word.map(|word| word.kind));
        let is_bare = kind != Some(Kind::QuotedName);
        if kind == Some(Kind::String) {
            return self.string(context.word.is_some_and(|word| word.is_open));
        }
        if let Some(arguments) = self.arguments() {
            return arguments;
        }
        match &context.position {
            Position::Nowhere => Vec::new(),
            Position::Statement => self.keywords(STATEMENTS),
            Position::Keyword => self.keywords(AFTER_VALUES),
            Position::Setting(before) => {
                let settings = self.catalogue.settings();
                let rests = settings.iter().filter_map(|name| name.strip_prefix(before));
                let parts = rests.filter_map(|rest| rest.split_inclusive('.').next());
                matching(parts, &self.typed, str::to_owned)
            }
            Position::Member(path) => self.names(self.columns(path)),
            Position::Table => {
                let mut found =
                    self.names([self.catalogue.tables(), context.ctes.clone()].concat());
                if is_bare && !self.typed.is_empty() {
                    found.extend(self.functions(|function| function.gives_table));
                    found.extend(
                        self.keywords(&["SELECT"]).into_iter().filter(|_| context.follows_bracket),
                    );
                }
                if is_bare && (found.is_empty() || self.typed.is_empty()) {
                    found.extend(self.paths(true, "'"));
                }
                found
            }
            Position::Value => {
                let mut found = self.names(self.columns(&[]));
                // With nothing typed, hundreds of functions would bury the columns.
                if is_bare && (found.is_empty() || !self.typed.is_empty()) {
                    found.extend(self.functions(|function| function.gives_value));
                    found.extend(self.keywords(BEFORE_VALUES));
                }
                found
            }
        }
    }
}

/// Where the word before the `cursor` starts, and what it may become.
pub fn complete(sql: &str, cursor: usize, catalogue: &dyn Catalogue) -> (usize, Vec<Candidate>) {
    let context = Context::new(sql, cursor, catalogue.functions());
    let (start, typed) = (context.word.map_or(cursor, |word| word.start), context.typed.clone());
    let mut candidates = Completer { context, catalogue, typed }.candidates();
    candidates.sort();
    candidates.dedup();
    (start, candidates)
}

/// The line about the named argument whose value is to be typed at the end of `sql`.
pub fn hint<'a>(sql: &str, functions: &'a BTreeMap<String, Function>) -> Option<&'a str> {
    sql.strip_suffix("=> ")?;
    let call = Context::new(sql, sql.len(), functions).call?;
    let mut arguments = functions.get(&call.function)?.arguments.iter();
    arguments.find(|(name, _)| Some(name) == call.argument.as_ref()).map(|(_, line)| &**line)
}
