//! The insertion mode "in body".

use super::builder::{Builder, Phase};
use super::names::{Name, Role::*};
use super::output::Place;
use super::stack::Space;
use super::tokens::Tag;

impl<'a> Builder<'a> {
    /// Opens an HTML element.
    pub fn open(&mut self, name: Name) {
        self.stack.push(name, Space::Html, self.place());
    }

    /// Handles a start tag.
    pub fn start_in_body(&mut self, name: Name, tag: &Tag<'a>) {
        self.close_before(name);
        if self.allows_frames {
            self.allows_frames = match name.role {
                Body | Template | Pre | Item | Term | Button | Object | Table | Break | Void
                | Rule | Textarea | Xmp | Iframe | Select => false,
                Input => tag.has("type", "hidden"),
                _ => true,
            };
        }
        match name.role {
            Html | Head | Body | Frame | Metadata | Parameter | Rule => {}
            Caption | Columns | Column | Section | Row | Cell => {}
            Frameset if self.allows_frames => {
                self.output.truncate(self.body_mark);
                self.stack.close(0);
                self.phase = Phase::Frames;
            }
            Frameset => {}
            Title | Style | Noframes | Script | Textarea | Iframe | Noembed => {
                self.raw_text(name.role, tag, self.place());
            }
            Xmp | Plaintext => {
                self.reopen();
                self.raw_text(name.role, tag, self.place());
            }
            Template => {
                self.stack.push(name, Space::Html, Place::Nowhere);
                self.push_marker();
            }
            Table => self.open_table(),
            Form if self.ignores_form() => {}
            Block | Division | UnorderedList | OrderedList | Item | Term | Paragraph | Heading
            | Pre | Form => {
                self.open(name);
                self.skips_newline = name.role == Pre;
                self.has_form |= name.role == Form && self.stack.find(Template, 0).is_none();
            }
            Anchor | Nobr | Formatting => self.start_formatting(name, tag.attributes),
            Select if self.stack.close_in_scope(Select, &[]) => {}
            Break | Input | Void => self.reopen(),
            Svg | Math => {
                self.reopen();
                if !tag.closes_itself {
                    let space = if name.role == Svg { Space::Svg } else { Space::Math };
                    self.stack.push(name, space, self.place());
                }
            }
            Button | Object | Select | Noscript | Choice | Other => {
                self.reopen();
                self.open(name);
                if name.role == Object {
                    self.push_marker();
                }
            }
        }
    }

    fn ignores_form(&self) -> bool {
        self.has_form && self.stack.find(Template, 0).is_none()
    }

    /// Closes the elements whose end the start of `name` implies.
    fn close_before(&mut self, name: Name) {
        let fence = self.stack.top().fence;
        let closes_paragraph = match name.role {
            Block | Division | UnorderedList | OrderedList | Paragraph | Heading | Pre
            | Plaintext | Rule | Xmp => true,
            Form => !self.ignores_form(),
            Table => self.has_doctype,
            Item | Term => {
                if self.stack.at(fence).role() == name.role {
                    self.stack.close(fence);
                }
                true
            }
            Button | Input => {
                self.stack.close_in_scope(if name.role == Input { Select } else { Button }, &[]);
                false
            }
            Anchor | Nobr if self.find_active(name).is_some() => {
                self.end_formatting(name);
                false
            }
            _ => false,
        };
        if closes_paragraph {
            self.stack.close_in_scope(Paragraph, &[Button]);
        }
        if matches!(name.role, Heading | Choice) && self.stack.top().role() == name.role {
            self.stack.close(self.stack.depth());
        }
    }

    /// Handles an end tag.
    pub fn end_in_body(&mut self, name: Name) {
        match name.role {
            Template => {
                if let Some(position) = self.stack.find(name, 0) {
                    self.stack.close(position);
                    self.pop_marker();
                }
            }
            Block | Division | UnorderedList | OrderedList | Term | Heading | Pre | Button
            | Select => _ = self.stack.close_in_scope(name, &[]),
            Paragraph => _ = self.stack.close_in_scope(name, &[Button]),
            Item => _ = self.stack.close_in_scope(name, &[UnorderedList, OrderedList]),
            Object => {
                if self.stack.close_in_scope(name, &[]) {
                    self.pop_marker();
                }
            }
            Form => self.end_form(),
            Anchor | Nobr | Formatting => self.end_formatting(name),
            Break => self.start_in_body(name, &Tag::default()),
            _ => self.end_other(name),
        }
    }

    /// A form ends alone: what was opened in it stays open.
    fn end_form(&mut self) {
        if self.stack.find(Template, 0).is_some() {
            self.stack.close_in_scope(Form, &[]);
        } else if std::mem::take(&mut self.has_form)
            && let Some(position) = self.stack.in_scope(Form, &[])
        {
            while matches!(self.stack.top().role(), Item | Term | Paragraph | Choice) {
                self.stack.close(self.stack.depth());
            }
            self.stack.forget(position);
            if position == self.stack.depth() {
                self.stack.close(position);
            }
        }
    }

    /// Handles an end tag that has no rule of its own.
    pub fn end_other(&mut self, name: Name) {
        if let Some(position) = self.stack.find(name, self.stack.top().special) {
            self.stack.close(position);
        }
    }
}
