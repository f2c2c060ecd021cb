//! The rules for SVG and MathML, in which no element has raw text.

use super::builder::Builder;
use super::names::{Name, Role};
use super::stack::Space;
use super::tokens::Tag;

/// The start tags that end foreign content, apart from those of the roles in [`breaks_out`].
#[rustfmt::skip]
const HTML_ONLY: &[&str] = &[
    "blockquote", "center", "div", "dl", "embed", "img", "menu", "meta", "ruby", "span", "sub",
    "sup", "var",
];

fn breaks_out(name: Name, tag: &Tag<'_>) -> bool {
    use Role::*;
    match name.role {
        Formatting if tag.is(&["font"]) => {
            ["color", "face", "size"].iter().any(|name| tag.attribute(name).is_some())
        }
        Body | Break | Formatting | Head | Heading | Item | Nobr | OrderedList | Paragraph
        | Pre | Rule | Table | Term | UnorderedList => true,
        _ => tag.is(HTML_ONLY),
    }
}

impl Builder<'_> {
    /// Whether the rules for HTML apply to text here.
    pub fn takes_html(&self) -> bool {
        matches!(self.stack.top().space, Space::Html | Space::Island | Space::MathText)
    }

    fn leave_foreign(&mut self) {
        while !self.takes_html() {
            self.stack.close(self.stack.depth());
        }
    }

    /// Handles a start tag, unless the rules for HTML apply to it.
    pub fn start_foreign(&mut self, name: Name, tag: &Tag<'_>) -> bool {
        let top = *self.stack.top();
        let space = match top.space {
            Space::Html | Space::Island => return false,
            Space::MathText if !tag.is(&["mglyph", "malignmark"]) => return false,
            Space::Annotation if name.role == Role::Svg => return false,
            _ if breaks_out(name, tag) => {
                self.leave_foreign();
                return false;
            }
            Space::Svg if tag.is(&["foreignobject", "desc", "title"]) => Space::Island,
            Space::Svg => Space::Svg,
            _ if tag.is(&["mi", "mo", "mn", "ms", "mtext"]) => Space::MathText,
            _ if !tag.is(&["annotation-xml"]) => Space::Math,
            _ if tag.has("encoding", "text/html") => Space::Island,
            _ if tag.has("encoding", "application/xhtml+xml") => Space::Island,
            _ => Space::Annotation,
        };
        if !tag.closes_itself {
            self.stack.push(name, space, top.place);
        }
        true
    }

    /// Handles an end tag, unless the rules for HTML apply to it.
    pub fn end_foreign(&mut self, name: Name) -> bool {
        if self.stack.top().space == Space::Html {
            return false;
        }
        if matches!(name.role, Role::Break | Role::Paragraph) {
            self.leave_foreign();
            return false;
        }
        self.stack.find_foreign(name).map(|position| self.stack.close(position)).is_some()
    }
}
