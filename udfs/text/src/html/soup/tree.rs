//! Nests elements as Beautiful Soup does: only an end tag closes one, with all that it holds.
//!
//! What the tables hold is written to one string, in which each table and each cell is a range.

use std::ops::Range;

use foldhash::HashMap;

use super::start_tag::{StartTag, escape};
use crate::python;

#[rustfmt::skip]
const VOID: &[&str] = &[
    "area", "base", "basefont", "bgsound", "br", "col", "command", "embed", "frame", "hr", "image",
    "img", "input", "isindex", "keygen", "link", "menuitem", "meta", "nextid", "param", "source",
    "spacer", "track", "wbr",
];

/// A node that is neither an element nor plain text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Comment,
    CharacterData,
    Declaration,
    Doctype,
    Instruction,
}

/// A `table` element.
pub struct Table {
    pub content: Range<usize>,
    /// Those of nested tables too.
    pub rows: Range<usize>,
}

/// A `tr` element.
#[derive(Default)]
pub struct Row {
    /// The content of the `td` and `th` elements directly in it.
    pub cells: Vec<Range<usize>>,
    pub has_header: bool,
}

/// The elements of one name.
struct Kind {
    name: String,
    is_void: bool,
    open: usize,
    /// How many void elements have been closed without an end tag. So many are ignored.
    unended: usize,
}

#[derive(Clone, Copy, Default)]
struct Element {
    kind: usize,
    /// Its index in the tables or the rows. A cell has that of its row.
    index: Option<usize>,
    is_in_table: bool,
    keeps_space: bool,
    hides_text: bool,
}

/// The tables of a document, so far.
#[derive(Default)]
pub struct Tree {
    /// Whether `content` is HTML. If not, it is text, of which each node is stripped.
    is_html: bool,
    pub content: String,
    pub tables: Vec<Table>,
    pub rows: Vec<Row>,
    kinds: Vec<Kind>,
    kind_of: HashMap<String, usize>,
    open: Vec<Element>,
    /// The text since the last node.
    pending: String,
}

impl Tree {
    /// An empty tree, that collects HTML or else text.
    pub fn new(is_html: bool) -> Self {
        Self { is_html, ..Self::default() }
    }

    fn current(&self) -> Element {
        self.open.last().copied().unwrap_or_default()
    }

    fn is_in(&self, name: &str) -> bool {
        self.open.last().is_some_and(|element| self.kinds[element.kind].name == name)
    }

    /// Adds text.
    pub fn data(&mut self, text: &str) {
        if self.current().is_in_table {
            self.pending.push_str(text);
        }
    }

    /// Text that is all space becomes one character.
    fn squeezed<'a>(&self, text: &'a str) -> &'a str {
        if self.current().keeps_space || !text.trim_ascii_start().is_empty() {
            return text;
        }
        if text.contains('\n') { "\n" } else { " " }
    }

    fn end_data(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let text = self.squeezed(&self.pending);
        match self.is_html {
            false if self.current().hides_text => {}
            false => self.content.push_str(python::strip(text)),
            true if self.is_in("script") || self.is_in("style") => self.content.push_str(text),
            true => escape(text, &mut self.content),
        }
        self.pending.clear();
    }

    /// Adds a node.
    pub fn node(&mut self, node: Node, text: &str) {
        self.end_data();
        let (prefix, suffix) = match node {
            Node::Comment => ("<!--", "-->"),
            Node::CharacterData => ("<![CDATA[", "]]>"),
            Node::Declaration => ("<?", "?>"),
            Node::Doctype => ("<!DOCTYPE ", ">\n"),
            Node::Instruction => ("<?", ">"),
        };
        if self.is_html {
            self.content.extend([prefix, self.squeezed(text), suffix]);
        } else if node == Node::CharacterData {
            self.content.push_str(python::strip(text));
        }
    }

    /// Opens an element.
    pub fn start(&mut self, tag: &StartTag<'_>) {
        self.end_data();
        let name = &*tag.name;
        let kind = self.kind_of.get(name).copied().unwrap_or_else(|| {
            let is_void = VOID.contains(&name);
            self.kinds.push(Kind { name: name.to_owned(), is_void, open: 0, unended: 0 });
            self.kind_of.insert(name.to_owned(), self.kinds.len() - 1);
            self.kinds.len() - 1
        });
        let (parent, here) = (self.current(), self.content.len());
        let mut element = Element { kind, index: None, ..parent };
        match name {
            "table" => {
                (element.index, element.is_in_table) = (Some(self.tables.len()), true);
                let rows = self.rows.len()..self.rows.len();
                self.tables.push(Table { content: here..here, rows });
            }
            "tr" => {
                element.index = Some(self.rows.len());
                self.rows.push(Row::default());
            }
            "td" | "th" => {
                element.index = parent.index.filter(|_| self.is_in("tr"));
                if let Some(index) = element.index {
                    self.rows[index].cells.push(here..here);
                    self.rows[index].has_header |= name == "th";
                }
            }
            "pre" | "textarea" => element.keeps_space = true,
            "rt" | "rp" | "script" | "style" | "template" => element.hides_text = true,
            _ => {}
        }
        let kind = &mut self.kinds[kind];
        if self.is_html && element.is_in_table {
            tag.write(&mut self.content);
            self.content.push_str(if kind.is_void { "/>" } else { ">" });
        }
        if kind.is_void {
            kind.unended += usize::from(!tag.closes_itself);
            return;
        }
        kind.open += 1;
        self.open.push(element);
        if tag.closes_itself {
            self.pop();
        }
    }

    /// Closes the last element with this name, if one is open.
    pub fn end(&mut self, name: &str) {
        let Some(&kind) = self.kind_of.get(name) else { return self.end_data() };
        if self.kinds[kind].unended > 0 {
            self.kinds[kind].unended -= 1;
            return;
        }
        self.end_data();
        if self.kinds[kind].open > 0 {
            while self.pop().is_some_and(|closed| closed != kind) {}
        }
    }

    /// Closes all that is open.
    pub fn finish(&mut self) {
        self.end_data();
        while self.pop().is_some() {}
    }

    fn pop(&mut self) -> Option<usize> {
        let element = self.open.pop()?;
        let kind = &mut self.kinds[element.kind];
        kind.open -= 1;
        if self.is_html && element.is_in_table {
            self.content.extend(["</", &kind.name, ">"]);
        }
        match (kind.name.as_str(), element.index) {
            ("table", Some(index)) => {
                self.tables[index].content.end = self.content.len();
                self.tables[index].rows.end = self.rows.len();
            }
            ("td" | "th", Some(row)) => self.rows[row].cells.last_mut()?.end = self.content.len(),
            _ => {}
        }
        Some(element.kind)
    }
}
