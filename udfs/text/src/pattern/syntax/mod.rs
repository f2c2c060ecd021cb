//! Parses a pattern of either dialect.

mod escapes;
mod groups;

use super::Dialect;
use super::classes::{self, Word};
use super::reader::Reader;
use super::tree::{Anchor, Case, Counts, Groups, Node};

#[derive(Clone, Copy, Default)]
struct Flags {
    ascii: bool,
    dot_all: bool,
    ignore_case: bool,
    multi_line: bool,
    verbose: bool,
}

struct Parser<'a> {
    reader: Reader<'a>,
    dialect: Dialect,
    flags: Flags,
    /// The groups so far.
    groups: Groups,
    /// All the groups, once a first pass has found them: a reference can come before its group.
    all_groups: Option<Groups>,
    /// The capturing groups that are not closed yet.
    open: Vec<usize>,
    /// The parentheses that are not closed yet.
    depth: usize,
    /// Whether nothing but flags and comments has come so far.
    is_at_start: bool,
}

/// The tree and the groups of `pattern`.
pub fn parse(pattern: &str, dialect: Dialect) -> Result<(Node, Groups), String> {
    let pass = |all_groups| {
        let mut parser = Parser {
            reader: Reader(pattern),
            dialect,
            flags: Flags::default(),
            groups: Groups::default(),
            all_groups,
            open: Vec::new(),
            depth: 0,
            is_at_start: true,
        };
        let tree = parser.choice()?;
        if parser.reader.eat(")") {
            return Err("a `)` closes no group".to_owned());
        }
        Ok((tree, parser.groups))
    };
    pass(Some(pass(None)?.1))
}

impl Parser<'_> {
    fn is_re(&self) -> bool {
        self.dialect == Dialect::Re
    }

    fn case(&self) -> Case {
        match (self.flags.ignore_case, self.flags.ascii) {
            (false, _) => Case::Exact,
            (true, true) => Case::IgnoredInAscii,
            (true, false) => Case::Ignored,
        }
    }

    fn word(&self) -> Word {
        if self.flags.ascii { Word::Ascii } else { Word::Of(self.dialect) }
    }

    /// Up to a `)` or the end.
    fn choice(&mut self) -> Result<Node, String> {
        let mut alternatives = vec![self.sequence()?];
        while self.reader.eat("|") {
            self.is_at_start = false;
            alternatives.push(self.sequence()?);
        }
        Ok(if alternatives.len() == 1 {
            alternatives.remove(0)
        } else {
            Node::Choice(alternatives)
        })
    }

    /// Up to a `|`, a `)` or the end.
    fn sequence(&mut self) -> Result<Node, String> {
        let mut nodes = Vec::new();
        let mut is_repeatable = false;
        loop {
            self.skip_layout();
            if self.reader.0.starts_with(['|', ')']) {
                break;
            }
            let Some(character) = self.reader.next() else { break };
            if let Some((min, max)) = self.counts(character)? {
                let node = nodes.pop().filter(|_| is_repeatable);
                let node = node.ok_or_else(|| format!("`{character}` has nothing to repeat"))?;
                nodes.push(self.repeat(node, min, max));
                is_repeatable = false;
            } else if let Some(node) = self.item(character)? {
                is_repeatable =
                    !(self.is_re() && character != '(' && matches!(node, Node::Anchor(_)));
                self.is_at_start = false;
                nodes.push(node);
            }
        }
        Ok(if nodes.len() == 1 { nodes.remove(0) } else { Node::Sequence(nodes) })
    }

    /// Passes over the whitespace and the comments of a verbose pattern.
    fn skip_layout(&mut self) {
        let is_re = self.is_re();
        let is_layout = |c: char| c.is_whitespace() && (c.is_ascii() || !is_re);
        while self.flags.verbose {
            self.reader.0 = self.reader.0.trim_start_matches(is_layout);
            if !self.reader.eat("#") {
                return;
            }
            while self.reader.next().is_some_and(|character| character != '\n') {}
        }
    }

    /// What starts with `character`. Flags and comments give no node.
    fn item(&mut self, character: char) -> Result<Option<Node>, String> {
        Ok(Some(match character {
            '(' => return self.parenthesis(),
            '\\' => self.escape()?,
            '[' => Node::Set(self.set()?),
            '.' if self.flags.dot_all => Node::Set(classes::of_ranges(&[(0, 0x10_ffff)])),
            '.' => Node::Set(classes::of_ranges(&[(0, 0x09), (0x0b, 0x10_ffff)])),
            '^' if self.flags.multi_line => Node::Anchor(Anchor::LineStart),
            '^' => Node::Anchor(Anchor::TextStart),
            '$' if self.flags.multi_line => Node::Anchor(Anchor::LineEnd),
            '$' => Node::Anchor(Anchor::LastLineEnd),
            _ => Node::Set(self.literal(character.into())),
        }))
    }

    /// The counts of the quantifier that starts with `character`, if one does.
    fn counts(&mut self, character: char) -> Result<Option<(u32, Option<u32>)>, String> {
        match character {
            '*' => return Ok(Some((0, None))),
            '+' => return Ok(Some((1, None))),
            '?' => return Ok(Some((0, Some(1)))),
            '{' => {}
            _ => return Ok(None),
        }
        let mut ahead = self.reader;
        let Ok(mut inside) = ahead.until('}').map(str::to_owned) else { return Ok(None) };
        if self.flags.verbose && !self.is_re() {
            inside.retain(|character| !character.is_whitespace());
        }
        let only = |text: &str, others: &str| {
            text.chars().all(|character| character.is_ascii_digit() || others.contains(character))
        };
        let is_fuzzy = matches!(&*inside, "d" | "e" | "i" | "s")
            || inside.contains('<') && only(&inside, "deis<=,+");
        if is_fuzzy && !self.is_re() {
            return Err(format!("fuzzy matching (`{{{inside}}}`) is not supported"));
        }
        let (min, max) = inside.split_once(',').unwrap_or((&inside, &inside));
        if inside.is_empty() || !only(min, "") || !only(max, "") {
            return Ok(None);
        }
        self.reader = ahead;
        let number = |digits: &str| {
            let number = (!digits.is_empty()).then(|| digits.parse::<u32>()).transpose();
            number.map_err(|_| format!("the count in `{{{inside}}}` is too large"))
        };
        match (number(min)?.unwrap_or(0), number(max)?) {
            (min, Some(max)) if min > max => Err(format!("`{{{inside}}}` runs backwards")),
            counts => Ok(Some(counts)),
        }
    }

    /// After a quantifier's counts.
    fn repeat(&mut self, node: Node, min: u32, max: Option<u32>) -> Node {
        if !self.is_re() {
            self.skip_layout();
        }
        let is_greedy = !self.reader.eat("?");
        let is_possessive = is_greedy && self.reader.eat("+");
        // The `regex` module drops `{1}` with whatever follows it.
        if (min, max) == (1, Some(1)) && !self.is_re() {
            return node;
        }
        // In `re`, each turn of a possessive repeat is final too.
        let has_final_turns = is_possessive && self.is_re() && !matches!(node, Node::Set(_));
        let node = if has_final_turns { Node::Atomic(Box::new(node)) } else { node };
        let repeat = Node::Repeat(Box::new(node), Counts { min, max, is_greedy });
        if is_possessive { Node::Atomic(Box::new(repeat)) } else { repeat }
    }
}
