//! The pieces of a text, as one string and the offsets at which they end.

use std::fmt::Write;

use crate::{Error, MAX_BYTES};

/// The pieces of a text. None is empty.
#[derive(Debug, Default, PartialEq)]
pub struct Pieces {
    text: String,
    ends: Vec<u32>,
}

impl Pieces {
    /// All of them, with nothing between. It is at most 2 GiB.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where each ends in [`text`](Self::text).
    pub fn ends(&self) -> &[u32] {
        &self.ends
    }

    /// Each of them, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        let mut start = 0;
        self.ends
            .iter()
            .map(move |&end| &self.text[std::mem::replace(&mut start, end as usize)..end as usize])
    }
}

/// Where a text is cut, so far.
pub struct Cuts {
    ends: Vec<u32>,
    /// The indices in `ends` of the pieces that the model lacks.
    unknown: Vec<u32>,
}

impl Cuts {
    pub fn for_text(text: &str) -> Self {
        Self { ends: Vec::with_capacity(text.len() / 4), unknown: Vec::new() }
    }

    /// Unknown pieces that follow each other become one.
    #[inline(always)]
    pub fn push(&mut self, end: usize, is_known: bool) {
        if !is_known {
            match self.unknown.last() {
                Some(&last) if last as usize + 1 == self.ends.len() => drop(self.ends.pop()),
                _ => self.unknown.push(self.ends.len() as u32),
            }
        }
        self.ends.push(end as u32);
    }

    /// With `spells_bytes`, each byte of an unknown piece becomes a piece such as `<0xE2>`.
    pub fn finish(self, text: String, spells_bytes: bool) -> Result<Pieces, Error> {
        let whole = Pieces { text, ends: self.ends };
        if !spells_bytes || self.unknown.is_empty() {
            return Ok(whole);
        }
        let (mut spelt, mut unknown) = (Pieces::default(), self.unknown.into_iter().peekable());
        let mut push = |piece: std::fmt::Arguments<'_>| {
            let _ = spelt.text.write_fmt(piece);
            spelt.ends.push(spelt.text.len() as u32);
            if spelt.text.len() > MAX_BYTES { Err(Error::TooLong) } else { Ok(()) }
        };
        for (index, piece) in (0..).zip(whole.iter()) {
            match unknown.next_if_eq(&index) {
                Some(_) => piece.bytes().try_for_each(|it| push(format_args!("<0x{it:02X}>")))?,
                None => push(format_args!("{piece}"))?,
            }
        }
        Ok(spelt)
    }
}
