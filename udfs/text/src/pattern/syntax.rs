//! Translates a pattern of Python's `regex` module into the syntax of the Rust crates.
//!
//! The output carries no flags from one item to the next and has no group names, so it means the
//! same to `regex-automata` and to `fancy-regex`.

use super::reader::Reader;

/// Matches no character. It stands in for surrogates, which Rust's strings cannot hold.
const NOTHING: &str = r"[^\x{0}-\x{10ffff}]";
const ASCII_WORD: &str = "[0-9A-Za-z_]";

/// The capturing groups of a pattern.
#[derive(Default)]
pub struct Groups(Vec<Option<String>>);

impl Groups {
    /// So many groups without names.
    pub fn unnamed(count: usize) -> Self {
        Self(vec![None; count])
    }

    /// The number of the group with this name or number.
    pub fn find(&self, name: &str) -> Result<usize, String> {
        let named = || Some(self.0.iter().position(|own| own.as_deref() == Some(name))? + 1);
        let number = name.parse().ok().filter(|&number| number <= self.0.len());
        number.or_else(named).ok_or(format!("the pattern has no group `{name}`"))
    }
}

/// A pattern in Rust's syntax.
#[derive(Default)]
pub struct Translation {
    /// The pattern.
    pub exact: String,
    /// The pattern for texts that do not end in a line feed, where `$` needs no look-ahead.
    pub simplified: String,
    /// Its groups.
    pub groups: Groups,
    /// Whether it has more than regular expressions can say, apart from `$`.
    pub backtracks: bool,
    /// Whether it has an alternative or a lazy repeat, and so might prefer an empty match.
    pub may_prefer_empty: bool,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ascii: bool,
    dot_all: bool,
    ignore_case: bool,
    multi_line: bool,
    verbose: bool,
}

/// What an escape or a member of a set stands for.
enum Item {
    Code(u32),
    Class(String),
}

struct Translator<'a> {
    reader: Reader<'a>,
    flags: Flags,
    /// For each open group, the flags to restore when it closes.
    open: Vec<Flags>,
    /// Whether a quantifier may come next.
    repeatable: bool,
    output: Translation,
}

/// Translates `pattern`, with `DOTALL` on.
pub fn translate(pattern: &str) -> Result<Translation, String> {
    let mut translator = Translator {
        reader: Reader(pattern),
        flags: Flags { dot_all: true, ..Flags::default() },
        open: Vec::new(),
        repeatable: false,
        output: Translation::default(),
    };
    while let Some(character) = translator.reader.next() {
        translator.item(character)?;
    }
    if translator.open.is_empty() {
        Ok(translator.output)
    } else {
        Err("a `)` is missing".to_owned())
    }
}

impl Translator<'_> {
    fn emit(&mut self, text: &str, repeatable: bool) {
        self.output.exact.push_str(text);
        self.output.simplified.push_str(text);
        self.repeatable = repeatable;
    }

    fn emit_backtracking(&mut self, text: &str, repeatable: bool) {
        self.output.backtracks = true;
        self.emit(text, repeatable);
    }

    fn emit_with_case(&mut self, text: &str) {
        let flag = if self.flags.ignore_case { "i" } else { "" };
        self.emit(&format!("(?{flag}:{text})"), true);
    }

    fn item(&mut self, character: char) -> Result<(), String> {
        match character {
            '#' if self.flags.verbose => while self.reader.next().is_some_and(|c| c != '\n') {},
            _ if self.flags.verbose && character.is_whitespace() => {}
            '\\' => self.escape()?,
            '[' => self.set()?,
            '(' => self.group()?,
            ')' => {
                self.flags = self.open.pop().ok_or("a `)` closes no group")?;
                self.emit(")", true);
            }
            '|' => {
                self.output.may_prefer_empty = true;
                self.emit("|", false);
            }
            '*' | '+' | '?' => self.quantifier(&character.to_string())?,
            '{' => match self.counts()? {
                Some(counts) => self.quantifier(&counts)?,
                None => self.single(Item::Code('{'.into())),
            },
            '.' => self.emit(if self.flags.dot_all { "(?s:.)" } else { "." }, true),
            '^' => self.emit(if self.flags.multi_line { "(?m:^)" } else { r"\A" }, true),
            '$' if self.flags.multi_line => self.emit("(?m:$)", true),
            '$' => {
                self.output.exact.push_str(r"(?=\n?\z)");
                self.output.simplified.push_str(r"\z");
                self.repeatable = true;
            }
            _ => self.single(Item::Code(character.into())),
        }
        Ok(())
    }

    fn single(&mut self, item: Item) {
        match item {
            Item::Code(code) => self.emit_with_case(&format!("[{}]", self.range(code, code))),
            Item::Class(class) => self.emit_with_case(&class),
        }
    }

    fn quantifier(&mut self, quantifier: &str) -> Result<(), String> {
        if !self.repeatable {
            return Err(format!("`{quantifier}` has nothing to repeat"));
        }
        self.emit(quantifier, false);
        if self.reader.eat("?") {
            self.output.may_prefer_empty = true;
            self.emit("?", false);
        } else if self.reader.eat("+") {
            self.emit_backtracking("+", false);
        }
        Ok(())
    }

    /// After `{`: the counted quantifier, or `None` if the brace is literal.
    fn counts(&mut self) -> Result<Option<String>, String> {
        let mut ahead = self.reader;
        let Ok(inside) = ahead.until('}') else { return Ok(None) };
        let only =
            |allowed: &str| inside.chars().all(|c| c.is_ascii_digit() || allowed.contains(c));
        if matches!(inside, "d" | "e" | "i" | "s") || (inside.contains('<') && only("deis<=,+")) {
            return Err(format!("fuzzy matching (`{{{inside}}}`) is not supported"));
        }
        if inside.is_empty() || !only(",") || inside.matches(',').count() > 1 {
            return Ok(None);
        }
        self.reader = ahead;
        Ok(Some(format!("{{{}{inside}}}", if inside.starts_with(',') { "0" } else { "" })))
    }

    /// After `(`.
    fn group(&mut self) -> Result<(), String> {
        let outer = self.flags;
        let reader = &mut self.reader;
        if !reader.eat("?") {
            self.output.groups.0.push(None);
            self.emit("(", false);
        } else if let Some(kind) = ["=", "!", "<=", "<!", ">"].iter().find(|kind| reader.eat(kind))
        {
            self.emit_backtracking(&format!("(?{kind}"), false);
        } else if reader.eat("P<") || reader.eat("<") {
            let name = reader.until('>')?;
            let is_name = name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            if !is_name || self.output.groups.find(name).is_ok() {
                return Err(format!("the group name `{name}` is not valid, or is used twice"));
            }
            self.output.groups.0.push(Some(name.to_owned()));
            self.emit("(", false);
        } else if reader.eat("(") {
            let group = self.output.groups.find(reader.until(')')?)?;
            self.emit_backtracking(&format!("(?({group})"), false);
        } else if reader.eat("#") {
            return reader.until(')').map(drop);
        } else if reader.eat("P=") {
            let group = self.output.groups.find(reader.until(')')?)?;
            return self.back_reference(group);
        } else if reader.eat("P>")
            || reader.eat("&")
            || reader.0.starts_with(|c: char| c == 'R' || c.is_ascii_digit())
        {
            let name = reader.until(')')?;
            let group = if name == "R" { 0 } else { self.output.groups.find(name)? };
            self.emit_backtracking(&format!(r"\g<{group}>"), true);
            return Ok(());
        } else if self.inline_flags()? == ':' {
            self.emit("(?:", false);
        } else {
            return Ok(());
        }
        self.open.push(outer);
        Ok(())
    }

    /// After `(?`: applies flags, and gives the `:` or `)` that ends them.
    fn inline_flags(&mut self) -> Result<char, String> {
        let mut on = true;
        loop {
            match self.reader.next().ok_or("a `)` is missing")? {
                end @ (':' | ')') => return Ok(end),
                '-' => on = false,
                'a' => self.flags.ascii = on,
                'u' => self.flags.ascii = false,
                'i' => self.flags.ignore_case = on,
                'm' => self.flags.multi_line = on,
                's' => self.flags.dot_all = on,
                'x' => self.flags.verbose = on,
                'V' if self.reader.eat("0") => {}
                other => return Err(format!("`{other}` after `(?` is not supported")),
            }
        }
    }

    fn back_reference(&mut self, group: usize) -> Result<(), String> {
        if group == 0 {
            return Err("a pattern cannot refer back to group 0".to_owned());
        }
        self.output.backtracks = true;
        self.emit_with_case(&format!(r"\k<{group}>"));
        Ok(())
    }

    /// After a backslash outside a set.
    fn escape(&mut self) -> Result<(), String> {
        if let Some(group) = self.reader.group_number() {
            return self.back_reference(group);
        }
        if self.reader.eat("g<") {
            let group = self.output.groups.find(self.reader.until('>')?)?;
            return self.back_reference(group);
        }
        let mut ahead = self.reader;
        match ahead.next() {
            Some('A') => self.emit(r"\A", true),
            Some('Z' | 'z') => self.emit(r"\z", true),
            Some('R') => self.emit_backtracking(r"(?>\r\n|[\n-\r\x{85}\x{2028}\x{2029}])", true),
            Some(letter @ ('b' | 'B' | 'm' | 'M')) => self.boundary(letter),
            _ => return self.escaped_item().map(|item| self.single(item)),
        }
        self.reader = ahead;
        Ok(())
    }

    fn boundary(&mut self, letter: char) {
        if !self.flags.ascii {
            let boundary = match letter {
                'm' => r"\b{start}",
                'M' => r"\b{end}",
                'b' => r"\b",
                _ => r"\B",
            };
            return self.emit(boundary, true);
        }
        // fancy-regex has no ASCII boundaries, so they are spelled out.
        let start = format!("(?<!{ASCII_WORD})(?={ASCII_WORD})");
        let end = format!("(?<={ASCII_WORD})(?!{ASCII_WORD})");
        let spelled = match letter {
            'm' => format!("(?:{start})"),
            'M' => format!("(?:{end})"),
            'b' => format!("(?:{start}|{end})"),
            _ => format!("(?!{start}|{end})"),
        };
        self.emit_backtracking(&spelled, true);
    }

    /// After a backslash: an escape that is valid in a set too.
    fn escaped_item(&mut self) -> Result<Item, String> {
        let mut ahead = self.reader;
        let letter = ahead.next().unwrap_or_default();
        let mut negated = letter.is_ascii_uppercase();
        let members = match (letter.to_ascii_lowercase(), self.flags.ascii) {
            ('d', true) => "0-9".to_owned(),
            ('s', true) => r"\t-\r\x20".to_owned(),
            ('w', true) => ASCII_WORD.to_owned(),
            (class @ ('d' | 's' | 'w'), false) => format!(r"\{class}"),
            ('h', _) if !negated => r"\t\p{Zs}".to_owned(),
            ('p', _) if ahead.eat("{") => {
                negated ^= ahead.eat("^");
                format!(r"\p{{{}}}", ahead.until('}')?)
            }
            ('p', _) => format!(r"\p{{{}}}", ahead.next().ok_or(r"`\p` needs a property")?),
            _ => {
                let code = self.reader.code_point()?.or_else(|| self.reader.next().map(u32::from));
                return Ok(Item::Code(code.unwrap_or_default()));
            }
        };
        self.reader = ahead;
        Ok(Item::Class(class(negated, &members)))
    }

    /// After `[`.
    fn set(&mut self) -> Result<(), String> {
        let negated = self.reader.eat("^");
        let mut members = String::new();
        while members.is_empty() || !self.reader.eat("]") {
            let first = self.set_item()?;
            let is_range = matches!(first, Item::Code(_))
                && !self.reader.0.starts_with("-]")
                && self.reader.eat("-");
            let last = if is_range { Some(self.set_item()?) } else { None };
            members += &match (first, last) {
                (Item::Code(first), Some(Item::Code(last))) if first > last => {
                    return Err("a range in a set runs backwards".to_owned());
                }
                (Item::Code(first), Some(Item::Code(last))) => self.range(first, last),
                (Item::Code(code), Some(Item::Class(class))) => {
                    format!(r"{}\-{class}", self.range(code, code))
                }
                (Item::Code(code), None) => self.range(code, code),
                (Item::Class(class), _) => class,
            };
        }
        self.emit_with_case(&class(negated, &members));
        Ok(())
    }

    fn set_item(&mut self) -> Result<Item, String> {
        if let Some((name, rest)) =
            self.reader.0.strip_prefix("[:").and_then(|s| s.split_once(":]"))
            && let Some(members) = posix_class(name.strip_prefix('^').unwrap_or(name))
        {
            self.reader.0 = rest;
            return Ok(Item::Class(class(name.starts_with('^'), members)));
        }
        match self.reader.next().ok_or("a `]` is missing")? {
            '\\' => self.escaped_item(),
            character => Ok(Item::Code(character.into())),
        }
    }

    /// The members of a set that match `first..=last`.
    fn range(&self, first: u32, last: u32) -> String {
        let is_surrogate = |code| char::from_u32(code).is_none();
        let first = if is_surrogate(first) { 0xe000 } else { first };
        let last = if is_surrogate(last) { 0xd7ff } else { last };
        if first > last {
            return NOTHING.to_owned();
        }
        let mut members = format!(r"\x{{{first:x}}}-\x{{{last:x}}}");
        // Python pairs these Turkish letters, and Rust does not.
        for (ascii, turkish) in [('i', 'İ'), ('I', 'ı')] {
            if self.flags.ignore_case && !self.flags.ascii && (first..=last).contains(&ascii.into())
            {
                members.push(turkish);
            }
        }
        members
    }
}

fn class(negated: bool, members: &str) -> String {
    format!("[{}{members}]", if negated { "^" } else { "" })
}

/// The members of `[:name:]`, which reach beyond ASCII in Python.
fn posix_class(name: &str) -> Option<&'static str> {
    Some(match name {
        "alnum" => r"\p{Alphabetic}0-9",
        "alpha" => r"\p{Alphabetic}",
        "ascii" => r"\x00-\x7f",
        "blank" => r"\t\p{Zs}",
        "cntrl" => r"\p{Cc}",
        "digit" => "0-9",
        "graph" => r"[^\s\p{Cc}\p{Cn}]",
        "lower" => r"\p{Lowercase}",
        "print" => r"[^\s\p{Cc}\p{Cn}]\p{Zs}",
        "punct" => r"[\p{P}\p{S}--\p{Alphabetic}]",
        "space" => r"\s",
        "upper" => r"\p{Uppercase}",
        "word" => r"\w",
        "xdigit" => "0-9A-Fa-f",
        _ => return None,
    })
}
