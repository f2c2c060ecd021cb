//! Parses what stands in parentheses.

use super::Parser;
use crate::pattern::tree::{Node, Test};

/// Every pass over the tree recurses, so its depth has a limit.
const MAX_DEPTH: usize = 64;

impl Parser<'_> {
    /// After `(`. Flags and comments give no node.
    pub(super) fn parenthesis(&mut self) -> Result<Option<Node>, String> {
        if self.reader.eat("?#") {
            return self.comment().map(|()| None);
        }
        let outer = self.flags;
        let is_flags = |rest: &str| {
            let rest = rest.strip_prefix('-').unwrap_or(rest);
            rest.starts_with(|c: char| c == ':' || c.is_ascii_lowercase() || "LV".contains(c))
        };
        let has_flags = self.reader.0.strip_prefix('?').is_some_and(is_flags);
        if has_flags && self.inline_flags()? == ')' {
            if self.is_re() && !self.is_at_start {
                return Err("flags for the whole pattern must stand at its start".to_owned());
            }
            return Ok(None);
        }
        self.is_at_start = false;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} groups"));
        }
        let node = if has_flags { self.choice()? } else { self.inside()? };
        self.close()?;
        self.depth -= 1;
        self.flags = outer;
        Ok(Some(node))
    }

    fn close(&mut self) -> Result<(), String> {
        if self.reader.eat(")") { Ok(()) } else { Err("a `)` is missing".to_owned()) }
    }

    fn comment(&mut self) -> Result<(), String> {
        while !self.reader.0.starts_with(')') && !self.reader.0.is_empty() {
            self.reader.eat("\\");
            self.reader.next();
        }
        self.close()
    }

    /// Before `?`: applies flags, and gives the `:` or `)` that ends them.
    fn inline_flags(&mut self) -> Result<char, String> {
        self.reader.next();
        let mut on = true;
        loop {
            match self.reader.next().ok_or("a `)` is missing")? {
                ')' if !on && self.is_re() => return Err("a `:` must follow these flags".into()),
                end @ (':' | ')') => return Ok(end),
                '-' => on = false,
                'a' => self.flags.ascii = on,
                'u' => self.flags.ascii = false,
                'i' => self.flags.ignore_case = on,
                'm' => self.flags.multi_line = on,
                's' => self.flags.dot_all = on,
                'x' => self.flags.verbose = on,
                'V' if !self.is_re() && self.reader.eat("0") => {}
                other => return Err(format!("the flag `{other}` is not supported")),
            }
        }
    }

    /// After `(`, up to its `)`.
    fn inside(&mut self) -> Result<Node, String> {
        if let Some((test, holds)) = self.look_around()? {
            return Ok(conditional(test, holds, [Node::EMPTY, Node::FAIL]));
        }
        let is_regex = !self.is_re();
        let reader = &mut self.reader;
        if is_regex && reader.0.starts_with('*') {
            match self.reader.before(')')? {
                "*F" | "*FAIL" => Ok(Node::FAIL),
                verb => Err(format!("`({verb})` is not supported")),
            }
        } else if !reader.eat("?") {
            self.capture(None)
        } else if reader.eat("P<") || is_regex && reader.eat("<") {
            let name = reader.until('>')?;
            self.capture(Some(name))
        } else if reader.eat(">") {
            Ok(Node::Atomic(Box::new(self.choice()?)))
        } else if reader.eat("(") {
            self.condition()
        } else if reader.eat("P=") {
            let name = reader.before(')')?;
            self.reference(name)
        } else if !is_regex {
            Err("the `re` module has no such group after `(?`".to_owned())
        } else if reader.eat("|") {
            self.branch_reset()
        } else {
            self.call()
        }
    }

    /// After `(`: a look-around up to its `)`, and whether it is positive.
    fn look_around(&mut self) -> Result<Option<(Test, bool)>, String> {
        let kinds = ["?=", "?!", "?<=", "?<!"];
        let Some(kind) = kinds.into_iter().find(|kind| self.reader.eat(kind)) else {
            return Ok(None);
        };
        let node = Box::new(self.choice()?);
        let test = if kind.contains('<') { Test::Behind(node) } else { Test::Ahead(node) };
        Ok(Some((test, kind.ends_with('='))))
    }

    fn capture(&mut self, name: Option<&str>) -> Result<Node, String> {
        let earlier = name.and_then(|name| self.groups.find(name).ok());
        if let Some(name) = name {
            let is_name = name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            if !is_name || earlier.is_some() && self.is_re() {
                return Err(format!("the group name `{name}` is not valid, or is used twice"));
            }
        }
        let group = earlier.unwrap_or_else(|| {
            self.groups.count += 1;
            self.groups.names.extend(name.map(|name| (name.to_owned(), self.groups.count)));
            self.groups.count
        });
        self.open.push(group);
        let node = self.choice()?;
        self.open.pop();
        Ok(Node::Group(group, Box::new(node)))
    }

    /// After `(?(`.
    fn condition(&mut self) -> Result<Node, String> {
        let look_around = if self.is_re() { None } else { self.look_around()? };
        let (test, holds) = match look_around {
            Some(test) => test,
            None => match self.reader.before(')')? {
                // Group 0 has not matched while the pattern runs.
                "DEFINE" if !self.is_re() => (Test::HasMatched(0), true),
                name => (Test::HasMatched(self.group(name)?), true),
            },
        };
        self.close()?;
        let yes = self.sequence()?;
        let no = if self.reader.eat("|") { self.sequence()? } else { Node::EMPTY };
        Ok(conditional(test, holds, [yes, no]))
    }

    /// After `(?|`: alternatives whose groups share their numbers.
    fn branch_reset(&mut self) -> Result<Node, String> {
        let (first, mut last) = (self.groups.count, 0);
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.reader.eat("|") {
            self.groups.count = first;
            alternatives.push(self.sequence()?);
            last = last.max(self.groups.count);
        }
        self.groups.count = last;
        Ok(Node::Choice(alternatives))
    }

    /// After `(?`.
    fn call(&mut self) -> Result<Node, String> {
        let inside = self.reader.before(')')?;
        let name = ["P>", "P&", "&"].iter().find_map(|prefix| inside.strip_prefix(prefix));
        let count = self.groups.count as i64;
        let name = match (name, inside.parse::<i32>().map(i64::from)) {
            (Some(name), _) => name.to_owned(),
            _ if matches!(inside, "R" | "0") => return Ok(Node::Call(0)),
            (_, Ok(offset)) if inside.starts_with('+') => (count + offset).to_string(),
            (_, Ok(offset)) if inside.starts_with('-') => (count + offset + 1).to_string(),
            (_, Ok(number)) => number.to_string(),
            _ => return Err(format!("`(?{inside})` is not a known kind of group")),
        };
        self.group(&name).map(Node::Call)
    }

    /// A back-reference to the group with this name or number.
    pub(super) fn reference(&self, name: &str) -> Result<Node, String> {
        let group = if self.is_re() { self.groups.find(name)? } else { self.group(name)? };
        if self.open.contains(&group) {
            return Err(format!("the group `{name}` refers back to itself"));
        }
        Ok(Node::Reference(group, self.case()))
    }

    fn group(&self, name: &str) -> Result<usize, String> {
        match self.all_groups.as_ref().map(|groups| groups.find(name)) {
            Some(Ok(0)) => Err("a pattern cannot refer back to group 0".to_owned()),
            found => found.unwrap_or(Ok(0)),
        }
    }
}

fn conditional(test: Test, holds: bool, [yes, no]: [Node; 2]) -> Node {
    Node::If(test, Box::new(if holds { [yes, no] } else { [no, yes] }))
}
