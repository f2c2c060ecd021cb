//! Parses escapes and sets.

use regex_syntax::hir::ClassUnicode;

use super::Parser;
use crate::pattern::classes::{self, negated_if};
use crate::pattern::tree::{Anchor, Case, Node};

/// What an escape or a member of a set stands for.
enum Member {
    Code(u32),
    Class(ClassUnicode),
}

impl Parser<'_> {
    /// After a backslash outside a set.
    pub(super) fn escape(&mut self) -> Result<Node, String> {
        if let Some(group) = self.reader.group_number() {
            return self.reference(&group.to_string());
        }
        if !self.is_re() && self.reader.eat("g<") {
            let name = self.reader.until('>')?;
            return self.reference(name);
        }
        let mut ahead = self.reader;
        let node = match (ahead.next(), self.is_re()) {
            (Some('A'), _) => Node::Anchor(Anchor::TextStart),
            (Some('Z'), _) | (Some('z'), false) => Node::Anchor(Anchor::TextEnd),
            (Some('b'), _) => Node::Anchor(Anchor::Boundary(self.word())),
            (Some('B'), _) => Node::Anchor(Anchor::NoBoundary(self.word())),
            (Some('m'), false) => Node::Anchor(Anchor::WordStart(self.word())),
            (Some('M'), false) => Node::Anchor(Anchor::WordEnd(self.word())),
            (Some('G'), false) => Node::Anchor(Anchor::SearchStart),
            (Some('K'), false) => Node::Restart,
            (Some('R'), false) => line_break(),
            _ => return self.escaped_member().map(|member| Node::Set(self.class_of(member))),
        };
        self.reader = ahead;
        Ok(node)
    }

    /// After a backslash: an escape that is valid in a set too.
    fn escaped_member(&mut self) -> Result<Member, String> {
        let mut ahead = self.reader;
        let letter = ahead.next().unwrap_or_default();
        let mut is_negated = letter.is_ascii_uppercase();
        let class = match (letter.to_ascii_lowercase(), self.is_re()) {
            (class @ ('d' | 's' | 'w'), _) => self.word().class(class),
            ('h', false) if !is_negated => self.property("h", classes::property)?,
            ('p', false) if ahead.eat("{") => {
                is_negated ^= ahead.eat("^");
                self.property(ahead.until('}')?, classes::property)?
            }
            ('p', false) => {
                let name = ahead.next().ok_or(r"`\p` needs a property")?;
                self.property(&name.to_string(), classes::property)?
            }
            _ => {
                let code = self.reader.code_point(self.dialect)?;
                let code = code.or_else(|| self.reader.next().map(u32::from));
                return Ok(Member::Code(code.unwrap_or_default()));
            }
        };
        self.reader = ahead;
        Ok(Member::Class(negated_if(is_negated, class)))
    }

    fn property(
        &self,
        name: &str,
        look_up: fn(&str) -> Option<ClassUnicode>,
    ) -> Result<ClassUnicode, String> {
        // Without case, the `regex` module takes each kind of cased letter for all of them.
        let name = match (name, self.case()) {
            ("Lu" | "Ll" | "Lt", Case::Ignored | Case::IgnoredInAscii) => "LC",
            ("upper" | "lower", Case::Ignored | Case::IgnoredInAscii) => "Cased",
            _ => name,
        };
        let mut class =
            look_up(name).ok_or_else(|| format!("the property `{name}` is not supported"))?;
        if self.flags.ascii {
            class.intersect(&classes::of_ranges(&[(0, 0x7f)]));
        }
        Ok(class)
    }

    /// After `[`.
    pub(super) fn set(&mut self) -> Result<ClassUnicode, String> {
        let is_negated = self.reader.eat("^");
        let mut ranges = Vec::new();
        let mut class = ClassUnicode::empty();
        loop {
            let first = self.member()?;
            let is_range = (self.is_re() || matches!(first, Member::Code(_)))
                && !self.reader.0.starts_with("-]")
                && self.reader.eat("-");
            match (first, if is_range { Some(self.member()?) } else { None }) {
                (Member::Code(code), None) => ranges.push((code, code)),
                (Member::Class(members), None) => class.union(&members),
                (Member::Code(first), Some(Member::Code(last))) if first <= last => {
                    ranges.push((first, last));
                }
                (Member::Code(code), Some(Member::Class(members))) if !self.is_re() => {
                    ranges.extend([(code, code), ('-'.into(), '-'.into())]);
                    class.union(&members);
                }
                _ => return Err("a range in a set must run up from a character to another".into()),
            }
            if self.reader.eat("]") {
                break;
            }
        }
        class.union(&classes::folded(classes::of_ranges(&ranges), self.case(), self.dialect));
        Ok(negated_if(is_negated, class))
    }

    fn member(&mut self) -> Result<Member, String> {
        let posix = self.reader.0.strip_prefix("[:").and_then(|rest| rest.split_once(":]"));
        if let Some((written, rest)) = posix.filter(|_| !self.is_re())
            && let name = written.strip_prefix('^').unwrap_or(written)
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
        {
            self.reader.0 = rest;
            let class = self.property(name, classes::posix)?;
            return Ok(Member::Class(negated_if(name != written, class)));
        }
        match self.reader.next().ok_or("a `]` is missing")? {
            '\\' => self.escaped_member(),
            character => Ok(Member::Code(character.into())),
        }
    }

    fn class_of(&self, member: Member) -> ClassUnicode {
        match member {
            Member::Code(code) => self.literal(code),
            Member::Class(class) => class,
        }
    }

    /// What this code point matches.
    pub(super) fn literal(&self, code: u32) -> ClassUnicode {
        classes::folded(classes::of_ranges(&[(code, code)]), self.case(), self.dialect)
    }
}

/// `\R`.
fn line_break() -> Node {
    let set = |members| Node::Set(classes::listed(members));
    let pair = Node::Sequence(vec![set(r"\r"), set(r"\n")]);
    Node::Atomic(Box::new(Node::Choice(vec![pair, set(r"\n-\r\x85\u2028\u2029")])))
}
