//! What a statement that is half typed expects at the cursor.

use std::collections::BTreeMap;

use super::{Function, Source};
use crate::lexer::{Kind, Token, is_keyword, significant, tokens};

/// The keywords after which a comma starts something else than a table.
const CLAUSES: &[&str] =
    &["SELECT", "WHERE", "GROUP", "ORDER", "HAVING", "QUALIFY", "LIMIT", "SET"];
const BEFORE_TABLES: &[&str] =
    &["FROM", "JOIN", "DESCRIBE", "COPY", "INTO", "UPDATE", "TABLE", "VIEW", "TO"];
/// The keywords that only another can follow.
const BEFORE_KEYWORDS: &[&str] = &[
    "ASC",
    "CREATE",
    "CROSS",
    "DELETE",
    "DESC",
    "DROP",
    "END",
    "FALSE",
    "FULL",
    "GROUP",
    "INNER",
    "INSERT",
    "LEFT",
    "NULL",
    "ORDER",
    "OUTER",
    "PARTITION",
    "PARTITIONED",
    "RIGHT",
    "SHOW",
    "STORED",
    "TRUE",
];

#[derive(Debug, PartialEq, Eq)]
pub enum Position {
    Nowhere,
    Statement,
    Keyword,
    Table,
    Value,
    /// After these names and a dot.
    Member(Vec<String>),
    /// After this much of a setting's name.
    Setting(String),
}

/// A call that is open.
#[derive(Debug, Clone, Default)]
pub struct Call {
    pub function: String,
    /// Which argument has been reached, whether any of it has, and its name.
    pub index: usize,
    pub is_at_start: bool,
    pub argument: Option<String>,
    pub given: Vec<String>,
}

/// What lies within one pair of brackets.
#[derive(Default)]
struct Level {
    call: Option<Call>,
    /// Whether its items are tables: it is a `FROM`, or the arguments of a table function.
    lists_tables: bool,
}

/// Follows a statement from its start.
#[derive(Default)]
struct Walk<'a> {
    level: Level,
    outer: Vec<Level>,
    seen: Vec<Token<'a>>,
}

impl<'a> Walk<'a> {
    fn back(&self, steps: usize) -> Option<&Token<'a>> {
        self.seen.iter().nth_back(steps)
    }

    fn expects_table(&self) -> bool {
        self.back(0).is_some_and(|last| {
            last.is_any(BEFORE_TABLES) || (self.level.lists_tables && last.is_any(&[",", "(", "["]))
        })
    }

    fn step(&mut self, token: Token<'a>, functions: &BTreeMap<String, Function>) {
        let name = self.back(0).filter(|it| it.kind == Kind::Word).map(Token::value);
        let opens_table = self.expects_table();
        if let Some(call) = &mut self.level.call {
            call.is_at_start = token.is(",");
            if token.is(",") {
                (call.index, call.argument) = (call.index + 1, None);
            } else if token.is("=>") {
                call.given.extend(name.clone());
                call.argument = name.clone();
            }
        }
        if token.is_any(&["(", "[", "{"]) {
            let known = name.filter(|_| token.is("(")).and_then(|it| functions.get_key_value(&it));
            let is_in_from =
                self.level.lists_tables || self.back(1).is_some_and(|it| it.is("FROM"));
            let level = Level {
                lists_tables: opens_table
                    || (is_in_from && known.is_some_and(|it| it.1.gives_table)),
                call: known.map(|it| Call {
                    function: it.0.clone(),
                    is_at_start: true,
                    ..Call::default()
                }),
            };
            self.outer.push(std::mem::replace(&mut self.level, level));
        } else if token.is_any(&[")", "]", "}"]) {
            self.level = self.outer.pop().unwrap_or_default();
        } else if token.is("FROM") || token.is_any(CLAUSES) {
            self.level.lists_tables = token.is("FROM");
        }
        self.seen.push(token);
    }

    fn position(&self) -> Position {
        let Some(last) = self.back(0) else { return Position::Statement };
        let is_wildcard =
            || self.back(1).is_some_and(|it| it.is_any(&["SELECT", "DISTINCT", ",", "."]));
        if self.seen[0].is_any(&["SET", "RESET"]) {
            let before: String = self.seen[1..].iter().map(|token| token.value()).collect();
            return Position::Setting(before);
        }
        match last.kind {
            _ if self.expects_table() => Position::Table,
            _ if last.is(".") => {
                let pairs =
                    self.seen.rchunks_exact(2).take_while(|it| it[1].is(".") && it[0].is_name());
                let mut path: Vec<_> = pairs.map(|pair| pair[0].value()).collect();
                path.reverse();
                Position::Member(path)
            }
            _ if last.is_any(&["EXPLAIN", "ANALYZE"]) => Position::Statement,
            _ if last.is("AS")
                && self.seen[0].is("CREATE")
                && !self.seen.iter().any(|it| it.is("SELECT")) =>
            {
                Position::Statement
            }
            _ if last.is_any(&["AS", "=>", "LIMIT", "OFFSET", "WITH"]) => Position::Nowhere,
            Kind::Word if is_keyword(last.text) && !last.is_any(BEFORE_KEYWORDS) => Position::Value,
            Kind::Symbol if !(last.is_any(&[")", "]", "}"]) || (last.is("*") && is_wildcard())) => {
                Position::Value
            }
            _ => Position::Keyword,
        }
    }
}

pub struct Context<'a> {
    /// The name or string that the cursor is in or just after, and its value as far as the cursor.
    pub word: Option<Token<'a>>,
    pub typed: String,
    pub position: Position,
    pub follows_bracket: bool,
    pub call: Option<Call>,
    /// What the whole statement reads, also after the cursor, each with the name that it goes by.
    pub sources: Vec<(Source, String)>,
    /// The names that it gives to columns, and to subqueries.
    pub aliases: Vec<String>,
    pub ctes: Vec<String>,
}

impl<'a> Context<'a> {
    pub fn new(sql: &'a str, cursor: usize, functions: &BTreeMap<String, Function>) -> Self {
        let all = significant(sql);
        let index = all.iter().filter(|it| it.is(";") && it.start < cursor).count();
        let statement = all.split(|token| token.is(";")).nth(index).unwrap_or_default();
        // Cut at the cursor, a quote that the cursor is within is open.
        let last = tokens(&sql[..cursor]).last();
        let word =
            last.filter(|it| it.kind == Kind::Word || (it.is_open && it.kind != Kind::Comment));
        let start = word.map_or(cursor, |word| word.start);
        let mut context = Self {
            word: word.and_then(|_| statement.iter().find(|it| it.start == start).copied()),
            typed: word
                .map(|word| if word.is_open { word.value() } else { word.text.to_owned() })
                .unwrap_or_default(),
            position: Position::Nowhere,
            follows_bracket: false,
            call: None,
            sources: Vec::new(),
            aliases: Vec::new(),
            ctes: Vec::new(),
        };
        let mut walk = Walk::default();
        statement.iter().take_while(|it| it.start < start).for_each(|it| walk.step(*it, functions));
        if word.is_some() || last.is_none_or(|it| matches!(it.kind, Kind::Space | Kind::Symbol)) {
            context.position = walk.position();
            context.follows_bracket = walk.back(0).is_some_and(|it| it.is("("));
            context.call = walk.level.call;
        }
        context.gather(statement, start, functions);
        context
    }

    /// Notes the sources and the names of the statement, but for the word at `typing`.
    fn gather(
        &mut self,
        statement: &[Token<'a>],
        typing: usize,
        functions: &BTreeMap<String, Function>,
    ) {
        let (mut walk, mut table_aliases) = (Walk::default(), Vec::new());
        for (at, token) in statement
            .iter()
            .enumerate()
            .filter(|(_, it)| it.start != typing || it.kind == Kind::Symbol || is_keyword(it.text))
        {
            let is_next =
                |ahead: usize, text| statement.get(at + ahead).is_some_and(|it| it.is(text));
            let follows = |text| walk.back(0).is_some_and(|it| it.is(text));
            let is_table =
                walk.expects_table() && !follows("TO") && !is_next(1, "(") && !is_next(1, "=>");
            let value = token.value();
            if is_table && (token.kind == Kind::String || token.is_name()) {
                let alias =
                    statement.get(at + 1 + usize::from(is_next(1, "AS"))).filter(|it| it.is_name());
                table_aliases.extend(alias.map(|it| it.start));
                let file = value.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or_default();
                let name = alias.map_or_else(|| stem.to_owned(), Token::value);
                let source =
                    if token.is_name() { Source::Table(value) } else { Source::Path(value) };
                self.sources.push((source, name));
            } else if token.is_name() && is_next(1, "AS") && is_next(2, "(") {
                self.ctes.push(value);
            } else if token.is_name() && follows("AS") && !table_aliases.contains(&token.start) {
                self.aliases.push(value);
            }
            walk.step(*token, functions);
        }
    }
}
