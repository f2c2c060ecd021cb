//! The insertion modes of tables, which move whatever is not in a cell to before the table.

use super::builder::Builder;
use super::names::{Name, Role, Role::*};
use super::output::Place;
use super::stack::Space;
use super::tokens::Tag;

impl Builder<'_> {
    /// The role of the element that sets the insertion mode.
    pub fn mode(&self) -> Role {
        self.stack.at(self.stack.top().part).name.role
    }

    /// Where text or an element goes that is no part of a table's structure.
    #[inline]
    pub fn place(&self) -> Place {
        let top = self.stack.top();
        if top.place == Place::End && matches!(top.role(), Table | Section | Row) {
            let table = self.stack.find(Table, 0).unwrap_or(0);
            let index = self.tables.partition_point(|(position, _)| *position < table);
            return self.tables.get(index).map_or(top.place, |(_, mark)| Place::Mark(*mark));
        }
        top.place
    }

    /// Opens a table.
    pub fn open_table(&mut self) {
        self.open(Table.into());
        let position = self.stack.depth();
        while self.tables.pop_if(|(closed, _)| *closed >= position).is_some() {}
        self.tables.push((position, self.output.mark()));
    }

    /// Closes the innermost part of the table.
    pub fn close_part(&mut self) {
        let has_marker = matches!(self.mode(), Cell | Caption);
        self.stack.close(self.stack.top().part);
        if has_marker {
            self.pop_marker();
        }
    }

    fn open_part(&mut self, name: Name) {
        self.stack.close(self.stack.top().part + 1);
        self.stack.push(name, Space::Html, self.stack.top().place);
        if matches!(name.role, Cell | Caption) {
            self.push_marker();
        }
    }

    /// Handles a start tag, unless the rules for the body apply to it.
    pub fn start_in_table(&mut self, name: Name, tag: &Tag<'_>) -> bool {
        loop {
            match (self.mode(), name.role) {
                (Html | Template, _) | (_, Html | Template) => return false,
                (Columns, Column) => return true,
                (Table, Caption | Columns | Section) | (Section, Row) | (Row, Cell) => {
                    self.open_part(name);
                    return true;
                }
                (Table, Column) => self.open_part(Columns.into()),
                (Table, Row | Cell) => self.open_part(Section.into()),
                (Section, Cell) => self.open_part(Row.into()),
                (Columns, _)
                | (_, Caption | Columns | Column | Section | Row | Cell)
                | (Table | Section | Row, Table) => self.close_part(),
                (Cell | Caption, _) => return false,
                (_, Style | Script) => {
                    self.raw_text(name.role, tag, self.stack.top().place);
                    return true;
                }
                (_, Form) => {
                    self.has_form |= self.stack.find(Template, 0).is_none();
                    return true;
                }
                (_, role) => return role == Input && tag.has("type", "hidden"),
            }
        }
    }

    /// Handles an end tag, unless the rules for the body apply to it.
    pub fn end_in_table(&mut self, name: Name) -> bool {
        if self.mode() == Columns && !matches!(name.role, Column | Template) {
            self.close_part();
        }
        if !matches!(name.role, Table | Caption | Columns | Section | Row | Cell) {
            return false;
        }
        let floor = self.stack.find(Table, 0).max(self.stack.find(Template, 0));
        if let Some(position) = self.stack.find(name, floor.unwrap_or(0)) {
            while self.stack.depth() >= position {
                self.close_part();
            }
        }
        true
    }
}
