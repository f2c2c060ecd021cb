//! Tells from its characters alone which repairs could change a text.

use std::sync::OnceLock;

use super::{Form, badness, characters};
use crate::scan;
use crate::tables::ftfy::CONTROLS;

/// What the characters that may need a repair start with.
const SUSPECTS: scan::Bytes = &[0..=0x08, 0x0b..=0x1f, b'&'..=b'&', 0x7f..=0x7f, 0xc0..=0xff];

/// A set of repairs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Needs(u8);

impl Needs {
    pub const ENTITIES: Self = Self(1);
    pub const ENCODING: Self = Self(2);
    pub const REPLACEMENTS: Self = Self(4);
    pub const REMOVALS: Self = Self(8);
    pub const NORMALIZING: Self = Self(16);
    /// The order within a round.
    pub const IN_ORDER: [Self; 5] =
        [Self::ENTITIES, Self::ENCODING, Self::REPLACEMENTS, Self::REMOVALS, Self::NORMALIZING];
    const NOTHING: Self = Self(0);

    /// The repairs that could change `text`.
    pub fn of(text: &str, form: Form) -> Self {
        let mut needs = Self::NOTHING;
        for (_, character) in scan::chars(text, SUSPECTS) {
            needs.0 |= Self::of_char(character, form).0;
        }
        needs
    }

    /// Whether `repair` is among them.
    pub fn has(self, repair: Self) -> bool {
        self.0 & repair.0 != 0
    }

    /// Looks `character` up in a table that is filled a page at a time, as texts reach it.
    #[inline]
    fn of_char(character: char, form: Form) -> Self {
        type Page = OnceLock<Box<[Needs; 256]>>;
        static PAGES: [[Page; 0x200]; 4] = [const { [const { Page::new() }; 0x200] }; 4];

        let code = u32::from(character);
        let Some(page) = PAGES[form as usize].get(code as usize / 256) else {
            return Self::work_out(character, form);
        };
        let fill = || {
            let at = |index| char::from_u32(code & !0xff | index as u32).unwrap_or_default();
            Box::new(std::array::from_fn(|index| Self::work_out(at(index), form)))
        };
        page.get_or_init(fill)[code as usize % 256]
    }

    #[cold]
    fn work_out(character: char, form: Form) -> Self {
        let repairs = [
            (Self::ENTITIES, character == '&'),
            (Self::ENCODING, badness::is_sign(character)),
            (Self::REPLACEMENTS, characters::replacement(character).is_some()),
            (Self::REMOVALS, CONTROLS.contains(character)),
            (Self::NORMALIZING, !form.is_inert(character)),
        ];
        Self(repairs.iter().filter(|(_, needed)| *needed).map(|(repair, _)| repair.0).sum())
    }
}

/// The offset of the first character that needs any repair. `&` counts only if `unescape` is set.
pub fn first(text: &str, form: Form, unescape: bool) -> Option<usize> {
    let ignored = if unescape { Needs::NOTHING } else { Needs::ENTITIES };
    for (at, character) in scan::chars(text, SUSPECTS) {
        if Needs::of_char(character, form).0 & !ignored.0 != 0 {
            return Some(at);
        }
    }
    None
}
