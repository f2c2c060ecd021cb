use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use dj_sql_core::{Document, Mapper, OperatorError};
use foldhash::HashMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::splice::Splice;

/// The bytes that expansion may write, counting those that it expands further: this many, and
/// [`GROWTH`] for each byte of the text.
const BASE_BYTES: usize = if cfg!(test) { 1 << 20 } else { 64 << 20 };
const GROWTH: usize = 16;

/// Expands the macros without arguments that a LaTeX document defines with `\newcommand` or `\def`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ExpandMacro {}

static DEFINITIONS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"(?m)\\newcommand\*?\{\\[a-zA-Z0-9]+\}\{.*\}$", r"(?m)\\def\s*\\[a-zA-Z0-9]+\s*\{.*\}$"]
        .map(|pattern| Regex::new(pattern).expect("the pattern is a constant"))
});

impl Mapper for ExpandMacro {
    const NAME: &str = "expand_macro_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        let mut macros = Macros::of(text);
        let mut splice = Splice::new(text);
        let mut from = if macros.by_name.is_empty() { text.len() } else { 0 };
        while let Some((run, found)) = macros.next_use(text, from, 0) {
            from = run.end;
            macros.expand(&text[run.clone()], found, splice.cut(run))?;
        }
        Ok(splice.finish())
    }
}

#[derive(Clone, Copy)]
struct Macro<'a> {
    turn: usize,
    name: &'a str,
    value: &'a str,
}

/// Data-Juicer gives each macro one turn over the whole text, so a value's own macros are expanded
/// only if their turn is later. That is quadratic. But a run of commands that touch each other,
/// with the character after it, changes regardless of the rest, so here each run takes its turns
/// alone.
struct Macros<'a> {
    by_name: HashMap<&'a str, Macro<'a>>,
    bytes_left: usize,
}

impl<'a> Macros<'a> {
    /// A macro that is defined twice has its first turn and its last value.
    fn of(text: &'a str) -> Self {
        let mut by_name = HashMap::default();
        for definition in DEFINITIONS.iter().flat_map(|pattern| pattern.find_iter(text)) {
            let rest = definition.as_str()[1..].split_once('\\').unwrap_or_default().1;
            let name = name_at(rest);
            let value = rest[..rest.len() - 1].split_once('{').unwrap_or_default().1;
            let turn = by_name.len();
            by_name.entry(name).or_insert(Macro { turn, name, value }).value = value;
        }
        Self { by_name, bytes_left: BASE_BYTES + GROWTH * text.len() }
    }

    /// The next run that uses a macro whose turn is `turn` or later, and the earliest such macro.
    fn next_use(
        &self,
        text: &str,
        mut at: usize,
        turn: usize,
    ) -> Option<(Range<usize>, Macro<'a>)> {
        loop {
            let start = at + memchr::memchr(b'\\', &text.as_bytes()[at..])?;
            let mut earliest: Option<Macro<'a>> = None;
            at = start;
            while let Some(name) = text[at..].strip_prefix('\\').map(name_at) {
                at += 1 + name.len();
                let used = self.by_name.get(name).filter(|it| it.turn >= turn && at < text.len());
                earliest = earliest.into_iter().chain(used.copied()).min_by_key(|it| it.turn);
            }
            if let Some(found) = earliest {
                return Some((start..text.ceil_char_boundary(at + 1), found));
            }
        }
    }

    /// Appends what `run` becomes from the turn of `first` on.
    fn expand(
        &mut self,
        run: &str,
        first: Macro<'a>,
        output: &mut String,
    ) -> Result<(), OperatorError> {
        // Texts that are partly written out: each with its place, and the next turn.
        let mut pending = vec![(self.take_turn(run, first)?, 0, first.turn + 1)];
        while let Some((text, from, turn)) = pending.last_mut() {
            if let Some((run, found)) = self.next_use(text, *from, *turn) {
                output.push_str(&text[*from..run.start]);
                *from = run.end;
                let replaced = self.take_turn(&text[run], found)?;
                pending.push((replaced, 0, found.turn + 1));
            } else {
                output.push_str(&text[*from..]);
                pending.pop();
            }
        }
        Ok(())
    }

    /// A use takes the character after it along, so of `\a\a` only the first is replaced.
    fn take_turn(&mut self, run: &str, used: Macro<'_>) -> Result<String, OperatorError> {
        self.spend(run.len())?;
        let mut replaced = String::with_capacity(run.len() + used.value.len());
        let (mut rest, mut is_taken) = (run, false);
        while let Some(name) = rest.strip_prefix('\\').map(name_at) {
            let command;
            (command, rest) = rest.split_at(1 + name.len());
            is_taken = !is_taken && name == used.name && !rest.is_empty();
            let new = if is_taken { used.value } else { command };
            self.spend(new.len())?;
            replaced.push_str(new);
        }
        Ok(replaced + rest)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), OperatorError> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| {
            OperatorError::new(format!(
                "its macros expand to more than {} MiB and {GROWTH} times the text. \
                 They probably repeat each other.",
                BASE_BYTES >> 20
            ))
        })?;
        Ok(())
    }
}

/// The letters and digits that `text` starts with.
fn name_at(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_alphanumeric).count()]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{for_texts, map};

    #[test]
    fn expands_in_the_order_of_the_definitions() {
        let text = "\\def\\b {é\\a}\n\\newcommand*{\\a}{\\b\\1}\n\\a, \\ab \\b";
        let expanded = "\\defé\\a {éé\\a\\1}\n\\newcommand*{é\\a\\1}{é\\a\\1}\né\\a\\1, \\ab \\b";
        assert_eq!(map::<ExpandMacro>(json!({}), text), expanded);
    }

    #[test]
    fn an_explosion_rejects_the_text() {
        let definition = |n| format!("\\def\\m{n}{{\\m{0} \\m{0} }}\n", n + 1);
        let text: String = (0..60).map(definition).collect();
        let error = ExpandMacro {}.map(&Document::new(&text)).unwrap_err();
        assert!(error.to_string().starts_with("its macros expand to more than"));
    }

    #[test]
    fn gives_what_whole_turns_give() {
        const PIECES: &[&str] = &[
            "\\def\\a{",
            "\\def\\b{",
            "\n\\newcommand{\\ab}{",
            "}\n",
            "}\n",
            "\\a",
            "\\b",
            "\\ab",
            "\\",
            "a",
            "b",
            "é",
        ];
        let uses = ["a", "b", "ab"].map(|name| (name, format!(r"\\{name}([^a-zA-Z0-9])")));
        let uses = HashMap::from_iter(uses.map(|(name, it)| (name, Regex::new(&it).unwrap())));
        for_texts(PIECES, 24, |text| {
            let mut macros: Vec<_> = Macros::of(text).by_name.into_values().collect();
            macros.sort_by_key(|it| it.turn);
            let plain = macros.iter().fold(text.to_owned(), |text, it| {
                uses[it.name].replace_all(&text, format!("{}${{1}}", it.value)).into_owned()
            });
            assert_eq!(ExpandMacro {}.map(&Document::new(text)).unwrap(), plain);
        });
    }
}
