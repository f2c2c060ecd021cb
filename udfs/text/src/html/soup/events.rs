//! What `html.parser` of Python 3.11.7 reports of a document, oddities included.

use memchr::{memchr, memchr_iter, memchr2};

use super::start_tag::{self, Scan, StartTag};
use super::tree::{Node, Tree};
use crate::entities::{named, number, numbered};
use crate::html::starts_with;
use crate::python::is_space;

/// Takes `html` through `tree`.
pub fn parse(html: &str, tree: &mut Tree) -> Result<(), String> {
    let mut parser = Parser {
        tree,
        is_closing: false,
        after_last_bracket: html.len() - html.rfind('>').map_or(0, |at| at + 1),
        missing_closers: Vec::new(),
        patience: (1 << 22) + 8 * html.len(),
    };
    let mut rest = html;
    while let Some(at) = memchr2(b'<', b'&', rest.as_bytes()) {
        parser.tree.data(&rest[..at]);
        rest = &rest[at..];
        let length =
            if rest.starts_with('&') { parser.reference(rest) } else { parser.tag(rest)? };
        rest = &rest[length..];
    }
    parser.tree.data(rest);
    Ok(())
}

/// Its methods take the rest of the document, and return how much of it they have read.
struct Parser<'t> {
    tree: &'t mut Tree,
    /// Whether `feed` has stopped at something incomplete, so that `close` is reading.
    is_closing: bool,
    /// How many bytes follow the last `>`.
    after_last_bracket: usize,
    /// Those that the rest is known to lack, so that no search is made twice.
    missing_closers: Vec<&'static [&'static str]>,
    /// How many more bytes may be read in vain, as start tags that turn out not to end.
    patience: usize,
}

impl Parser<'_> {
    fn data(&mut self, text: &str) -> usize {
        self.tree.data(text);
        text.len()
    }

    fn reference(&mut self, rest: &str) -> usize {
        let with_semicolon = |end: usize| end + usize::from(rest[end..].starts_with(';'));
        if let Some(digits) = rest.strip_prefix("&#") {
            if let Some((code, length)) = number(digits)
                && digits[length..].starts_with(|next: char| !next.is_ascii_hexdigit())
            {
                self.tree.data(numbered(code).encode_utf8(&mut [0; 4]));
                return with_semicolon(2 + length);
            }
            // This stops `feed` the first time, and `close` the second.
            let goes_on = !std::mem::replace(&mut self.is_closing, true) && rest.contains(';');
            return self.data(if goes_on { "&#" } else { rest });
        }
        if !rest[1..].starts_with(|first: char| first.is_ascii_alphabetic()) {
            return self.data("&");
        }
        let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.';
        let Some(length) = rest[1..].find(ends_name).or_else(|| rest[1..].rfind(['-', '.'])) else {
            self.tree.data(&rest[usize::from(rest.len() == 2)..]);
            return rest.len();
        };
        let entity = named(&rest[1..=length]).filter(|entity| entity.is_standard);
        self.tree.data(entity.map_or(&rest[..=length], |entity| &entity.text));
        with_semicolon(1 + length)
    }

    fn tag(&mut self, rest: &str) -> Result<usize, String> {
        let has_bracket = rest.len() > self.after_last_bracket;
        let bracket = || has_bracket.then(|| memchr(b'>', rest.as_bytes())).flatten();
        let length = match rest.as_bytes()[1..] {
            [letter, ..] if letter.is_ascii_alphabetic() && has_bracket => self.start_tag(rest)?,
            [letter, ..] if letter.is_ascii_alphabetic() => None,
            [b'/', ..] => bracket().map(|end| self.end_tag(&rest[2..end])),
            [b'!', b'-', b'-', ..] => self.closer(rest, 4, &["--"]).map(|(start, end)| {
                self.tree.node(Node::Comment, &rest[4..start]);
                end
            }),
            [b'!', b'[', ..] => self.marked_section(rest)?,
            [sign @ (b'!' | b'?'), ..] => bracket().map(|end| {
                let (node, start) = match sign {
                    b'?' => (Node::Instruction, 2),
                    _ if starts_with(rest, "<!doctype") => {
                        (Node::Doctype, rest.ceil_char_boundary("<!doctype ".len()).min(end))
                    }
                    _ => (Node::Comment, 2),
                };
                self.tree.node(node, &rest[start..end]);
                end + 1
            }),
            _ => Some(self.data("<")),
        };
        Ok(length.unwrap_or_else(|| {
            self.is_closing = true;
            let last = bracket().or_else(|| memchr(b'<', &rest.as_bytes()[1..]));
            self.data(&rest[..=last.unwrap_or(0)])
        }))
    }

    fn start_tag(&mut self, rest: &str) -> Result<Option<usize>, String> {
        let (scan, wasted) = start_tag::scan(rest);
        self.patience =
            self.patience.checked_sub(wasted).ok_or("too many of its tags never end")?;
        Ok(match scan {
            Scan::Tag(tag, length) => Some(length + self.element(&tag, &rest[length..])),
            Scan::Text(length) => Some(self.data(&rest[..length])),
            Scan::Incomplete => None,
        })
    }

    /// Opens the element, and reads its content if that is raw text.
    fn element(&mut self, tag: &StartTag<'_>, rest: &str) -> usize {
        self.tree.start(tag);
        if tag.closes_itself || !matches!(&*tag.name, "script" | "style") {
            return 0;
        }
        let ends = |at: &usize| {
            let name = rest[at + 1..].strip_prefix('/').map(|it| it.trim_start_matches(is_space));
            name.is_some_and(|name| {
                starts_with(name, &tag.name)
                    && name[tag.name.len()..].trim_start_matches(is_space).starts_with('>')
            })
        };
        // Without an end tag, the rest of the document is lost.
        let Some(end) = memchr_iter(b'<', rest.as_bytes()).find(ends) else { return rest.len() };
        self.data(&rest[..end])
    }

    /// Takes what is between `</` and `>`.
    fn end_tag(&mut self, inside: &str) -> usize {
        let is_letter = |c: char| c.is_ascii_alphabetic();
        let name = inside.trim_matches(is_space);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.:_".contains(c);
        if name.starts_with(is_letter) && name.chars().all(is_plain) {
            self.tree.end(&start_tag::name(name).0);
        } else if inside.starts_with(is_letter) {
            self.tree.end(&start_tag::name(inside).0);
        } else if !inside.is_empty() {
            self.tree.node(Node::Comment, inside);
        }
        inside.len() + "</>".len()
    }

    fn marked_section(&mut self, rest: &str) -> Result<Option<usize>, String> {
        let inside = &rest[3..];
        let after = match inside.starts_with(|first: char| first.is_ascii_alphabetic()) {
            true => {
                inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c))
            }
            false => inside,
        };
        let keyword = inside[..inside.len() - after.len()].to_ascii_lowercase();
        let closer: &[_] = match keyword.as_str() {
            "" if after.is_empty() => return Ok(None),
            word if !word.is_empty() && after.chars().all(is_space) => return Ok(None),
            "temp" | "cdata" | "ignore" | "include" | "rcdata" => &["]", "]"],
            "if" | "else" | "endif" => &["]"],
            _ => return Err("`<![` starts neither CDATA nor a conditional comment".to_owned()),
        };
        Ok(self.closer(rest, 3, closer).map(|(start, end)| {
            if starts_with(inside, "cdata[") {
                self.tree.node(Node::CharacterData, &rest["<![cdata[".len()..start]);
            } else {
                self.tree.node(Node::Declaration, &rest[3..start]);
            }
            end
        }))
    }

    /// The start and the end of the first `parts` and `>` after `from`. Space may separate them.
    fn closer(
        &mut self,
        rest: &str,
        from: usize,
        parts: &'static [&'static str],
    ) -> Option<(usize, usize)> {
        if self.missing_closers.contains(&parts) {
            return None;
        }
        let inside = &rest[from..];
        let found = memchr_iter(b'>', inside.as_bytes()).find_map(|at| {
            let before = parts.iter().try_fold(&inside[..at], |before, part| {
                before.trim_end_matches(is_space).strip_suffix(part)
            })?;
            Some((from + before.len(), from + at + 1))
        });
        self.missing_closers.extend(found.is_none().then_some(parts));
        found
    }
}
