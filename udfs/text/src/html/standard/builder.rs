//! Takes each token to the rules of the current insertion mode.

use super::formatting::Active;
use super::names::{Name, Names, Role, Role::*};
use super::output::{Output, Place};
use super::raw_text;
use super::stack::{Space, Stack};
use super::tokens::{self, Tag, Token};
use crate::entities;
use crate::html::starts_with;

/// The insertion modes that do not follow from the stack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    BeforeHead,
    InHead,
    InNoscript,
    AfterHead,
    InBody,
    Frames,
}

/// The state of the standard's tree construction, without the tree.
pub struct Builder<'a> {
    rest: &'a str,
    names: Names,
    has_nul: bool,
    /// The mark at the end of the head, where a late `title` or `script` goes.
    head_end: Option<u32>,
    pub phase: Phase,
    pub stack: Stack,
    pub output: Output,
    pub body_mark: u32,
    /// The position of each table in the stack, and the mark before it. Closed ones may follow.
    pub tables: Vec<(u32, u32)>,
    pub active: Vec<Active<'a>>,
    /// Indices in `active`.
    pub markers: Vec<usize>,
    pub has_doctype: bool,
    pub has_form: bool,
    /// Whether a `frameset` can still take the place of the body.
    pub allows_frames: bool,
    pub skips_newline: bool,
}

impl<'a> Builder<'a> {
    /// A builder for `html`, whose lines end in LF.
    pub fn new(html: &'a str, has_nul: bool) -> Self {
        Self {
            rest: html,
            names: Names::default(),
            has_nul,
            head_end: None,
            phase: Phase::BeforeHead,
            stack: Stack::new(),
            output: Output::with_capacity(html.len()),
            body_mark: 0,
            tables: Vec::new(),
            active: Vec::new(),
            markers: Vec::new(),
            has_doctype: starts_with(html.trim_ascii_start(), "<!doctype html"),
            has_form: false,
            allows_frames: true,
            skips_newline: false,
        }
    }

    /// The document's text.
    pub fn run(mut self) -> String {
        let mut decoded = String::new();
        loop {
            let is_foreign = self.stack.top().space != Space::Html;
            let skips_newline = std::mem::take(&mut self.skips_newline);
            match tokens::next(&mut self.rest, is_foreign) {
                Some(Token::Text(mut text, is_encoded)) => {
                    if is_encoded {
                        decoded.clear();
                        tokens::decode(text, &mut decoded);
                        text = &decoded;
                    }
                    self.text(text.strip_prefix('\n').filter(|_| skips_newline).unwrap_or(text));
                }
                Some(Token::Literal(text)) => self.text(text),
                Some(Token::Start(tag)) => self.start(&tag),
                Some(Token::End(tag)) => self.end(&tag),
                Some(Token::Comment) => {}
                None => return self.output.finish(),
            }
        }
    }

    /// Whether the body has yet to start. A template is parsed like a body wherever it is.
    fn is_before_body(&self) -> bool {
        self.phase < Phase::InBody && self.stack.depth() == 0
    }

    fn enter_body(&mut self) {
        self.phase = Phase::InBody;
        self.body_mark = self.output.mark();
    }

    fn text(&mut self, mut text: &str) {
        if self.phase == Phase::Frames {
            let spaces: String = text.chars().filter(char::is_ascii_whitespace).collect();
            return self.output.push(Place::End, &spaces);
        }
        if self.is_before_body() || self.mode() == Columns {
            let (spaces, rest) = text.split_at(text.len() - text.trim_ascii_start().len());
            if self.phase != Phase::BeforeHead {
                self.output.push(self.stack.top().place, spaces);
            }
            text = rest;
            match (text, self.mode()) {
                ("", _) => return,
                (_, Columns) => self.close_part(),
                _ => self.enter_body(),
            }
        }
        let is_blank = || text.bytes().all(|byte| byte == 0 || byte.is_ascii_whitespace());
        self.allows_frames = self.allows_frames && is_blank();
        let top = self.stack.top();
        if !self.takes_html() {
            self.emit(top.place, text, "\u{fffd}");
        } else if matches!(top.role(), Table | Section | Row) && is_blank() {
            self.emit(top.place, text, "");
        } else if text.bytes().any(|byte| byte != 0) {
            self.reopen();
            self.emit(self.place(), text, "");
        }
    }

    #[inline]
    fn emit(&mut self, place: Place, text: &str, for_nul: &str) {
        if self.has_nul {
            self.output.push(place, &text.replace('\0', for_nul));
        } else {
            self.output.push(place, text);
        }
    }

    /// Reads the content and the end tag of an element in which tags are text.
    pub fn raw_text(&mut self, role: Role, tag: &Tag<'_>, place: Place) {
        let text;
        (text, self.rest) = self.rest.split_at(match role {
            Script => raw_text::script_end(self.rest),
            Plaintext => self.rest.len(),
            _ => raw_text::end(self.rest, tag.name),
        });
        if matches!(role, Title | Textarea) {
            let mut decoded = String::new();
            entities::decode(text, |code| Some(entities::numbered(code)), &mut decoded);
            let trimmed = decoded.strip_prefix('\n').filter(|_| role == Textarea);
            self.emit(place, trimmed.unwrap_or(&decoded), "\u{fffd}");
        } else {
            self.emit(place, text, "\u{fffd}");
        }
        if tokens::next(&mut self.rest, false).is_none() {
            self.rest = "";
        }
    }

    fn start(&mut self, tag: &Tag<'a>) {
        let name = self.names.get(tag.name);
        if self.phase == Phase::Frames {
            if name.role == Noframes {
                self.raw_text(Noframes, tag, Place::End);
            }
        } else if !(self.is_before_body() && self.start_before_body(name, tag)
            || self.start_foreign(name, tag)
            || self.start_in_table(name, tag))
        {
            self.start_in_body(name, tag);
        }
    }

    /// Handles a start tag, unless the rules for the body apply to it.
    fn start_before_body(&mut self, name: Name, tag: &Tag<'a>) -> bool {
        if name.role == Html {
            return true;
        }
        let stays_in_noscript = matches!(name.role, Head | Noscript | Style | Noframes | Metadata);
        if self.phase == Phase::BeforeHead || self.phase == Phase::InNoscript && !stays_in_noscript
        {
            self.phase = Phase::InHead;
        }
        match name.role {
            Head | Metadata => {}
            Noscript if self.phase != Phase::AfterHead => self.phase = Phase::InNoscript,
            Title | Style | Noframes | Script => {
                self.raw_text(name.role, tag, self.head_end.map_or(Place::End, Place::Mark));
            }
            Frameset => self.phase = Phase::Frames,
            Template => return false,
            _ => {
                self.enter_body();
                return false;
            }
        }
        true
    }

    fn end(&mut self, tag: &Tag<'a>) {
        let name = self.names.get(tag.name);
        if self.is_before_body() {
            match (self.phase, name.role) {
                (Phase::InNoscript, Noscript) => self.phase = Phase::InHead,
                (Phase::InNoscript, Head | Body | Html) => {}
                (Phase::BeforeHead | Phase::InHead, Head) => {
                    self.phase = Phase::AfterHead;
                    self.head_end = Some(self.output.mark());
                }
                (_, Body | Html | Break) => self.enter_body(),
                _ => {}
            }
        }
        let is_in_content = self.phase != Phase::Frames && !self.is_before_body();
        if is_in_content && !self.end_foreign(name) && !self.end_in_table(name) {
            self.end_in_body(name);
        }
    }
}
