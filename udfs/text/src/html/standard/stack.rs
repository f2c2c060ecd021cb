//! The stack of open elements. Each remembers what lies below it, so no question needs a search.

use super::names::{Name, Role, Role::*};
use super::output::Place;

/// An element's namespace, and for a foreign one what it lets in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Html,
    Svg,
    Math,
    /// A foreign element whose content is HTML.
    Island,
    /// The same in MathML, but for `mglyph` and `malignmark`.
    MathText,
    /// An `annotation-xml` that is no island.
    Annotation,
}

/// An open element. Its numbers are positions in the stack, where 0 is the root.
#[derive(Clone, Copy)]
pub struct Element {
    pub name: Name,
    pub space: Space,
    pub place: Place,
    /// Whether it is in the list of active formatting elements.
    pub is_listed: bool,
    /// The nearest that ends a scope.
    pub scope: u32,
    /// The nearest that the standard calls special.
    pub special: u32,
    /// The nearest special one that keeps a list item from closing another.
    pub fence: u32,
    /// The nearest table, part of a table, or template. It sets the insertion mode.
    pub part: u32,
    /// The nearest HTML element.
    pub html: u32,
    /// The one before with the same name.
    namesake: u32,
}

impl Element {
    fn key(&self) -> usize {
        key(self.name, self.space != Space::Html)
    }

    /// Its role, which a foreign element lacks.
    pub fn role(&self) -> Role {
        if self.space == Space::Html { self.name.role } else { Other }
    }
}

fn key(name: Name, is_foreign: bool) -> usize {
    name.id as usize * 2 + usize::from(is_foreign)
}

/// The open elements, of which the root is always one.
pub struct Stack {
    elements: Vec<Element>,
    /// By key, the position of the last open element, or 0.
    last: Vec<u32>,
}

impl Stack {
    /// A stack with only the root.
    pub fn new() -> Self {
        let root = Element {
            name: Html.into(),
            space: Space::Html,
            place: Place::End,
            is_listed: false,
            scope: 0,
            special: 0,
            fence: 0,
            part: 0,
            html: 0,
            namesake: 0,
        };
        Self { elements: vec![root], last: Vec::new() }
    }

    /// The position of the current element.
    pub fn depth(&self) -> u32 {
        self.elements.len() as u32 - 1
    }

    /// The current element.
    pub fn top(&self) -> &Element {
        self.at(self.depth())
    }

    /// The element at a position.
    pub fn at(&self, position: u32) -> &Element {
        &self.elements[position as usize]
    }

    /// Records whether the list of active formatting elements has the one at `position`.
    pub fn set_listed(&mut self, position: u32, is_listed: bool) {
        self.elements[position as usize].is_listed = is_listed;
    }

    /// Opens an element.
    #[inline]
    pub fn push(&mut self, name: Name, space: Space, place: Place) {
        let here = self.depth() + 1;
        let mut element = Element { name, space, place, is_listed: false, ..*self.top() };
        let role = element.role();
        let is_border = matches!(space, Space::Island | Space::MathText | Space::Annotation);
        if is_border || matches!(role, Table | Caption | Cell | Template | Object | Select) {
            element.scope = here;
        }
        if is_border || !matches!(role, Anchor | Nobr | Formatting | Choice | Other) {
            element.special = here;
            element.fence = if matches!(role, Division | Paragraph) { element.fence } else { here };
        }
        if matches!(role, Table | Caption | Columns | Section | Row | Cell | Template) {
            element.part = here;
        }
        if space == Space::Html {
            element.html = here;
        }
        if self.last.len() <= element.key() {
            self.last.resize((element.key() + 1).next_multiple_of(512), 0);
        }
        element.namesake = std::mem::replace(&mut self.last[element.key()], here);
        self.elements.push(element);
    }

    /// Closes the element at `position`, unless that is the root, and all after it.
    #[inline]
    pub fn close(&mut self, position: u32) {
        while self.depth() >= position.max(1) {
            self.forget(self.depth());
            self.elements.pop();
        }
    }

    /// Hides the element at `position` from [`find`](Self::find), if it is the last of its name.
    /// That stands for taking it out of the middle.
    #[inline]
    pub fn forget(&mut self, position: u32) {
        let element = &self.elements[position as usize];
        if self.last[element.key()] == position {
            self.last[element.key()] = element.namesake;
        }
    }

    /// The position of the last HTML element with this name, unless that is before `floor`.
    pub fn find(&self, name: impl Into<Name>, floor: u32) -> Option<u32> {
        self.find_key(key(name.into(), false), floor)
    }

    /// The same for a foreign element that no HTML element follows.
    pub fn find_foreign(&self, name: Name) -> Option<u32> {
        self.find_key(key(name, true), self.top().html)
    }

    fn find_key(&self, key: usize, floor: u32) -> Option<u32> {
        self.last.get(key).copied().filter(|position| *position >= floor.max(1))
    }

    /// The position of the element with this name that is in scope, which `borders` also end.
    pub fn in_scope(&self, name: impl Into<Name>, borders: &[Role]) -> Option<u32> {
        let position = self.find(name, self.top().scope)?;
        borders.iter().all(|border| self.find(*border, position).is_none()).then_some(position)
    }

    /// Closes the element that is [in scope](Self::in_scope), and says whether there was one.
    pub fn close_in_scope(&mut self, name: impl Into<Name>, borders: &[Role]) -> bool {
        self.in_scope(name, borders).map(|position| self.close(position)).is_some()
    }
}
