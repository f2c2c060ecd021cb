//! Rewrites a text as the model saw its training data, with marks for spaces.

use crate::charsmap::Charsmap;
use crate::file::{File, Kind, Spacing};
use crate::trie::Trie;
use crate::{Error, MAX_BYTES, SPACE_MARK};

/// What becomes of a byte, provided that the next is ASCII.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stays,
    Space,
    Other,
}

pub struct Normalizer {
    /// The user-defined pieces, which no rule changes.
    pub symbols: Trie,
    charsmap: Charsmap,
    spacing: Spacing,
    fates: [Fate; 256],
}

impl Normalizer {
    pub fn new(file: &File<'_>) -> Result<Self, Error> {
        let symbols = file.entries.iter().filter(|entry| entry.kind == Kind::UserDefined);
        let charsmap = Charsmap::parse(file.charsmap)?;
        let mut fates = [Fate::Other; 256];
        for byte in 0..0x80 {
            let alone = char::from(byte).to_string();
            fates[usize::from(byte)] = match charsmap.longest(&alone).map_or(&*alone, |it| it.1) {
                _ if (0..0x80).any(|next| charsmap.continues(&[byte, next])) => Fate::Other,
                " " => Fate::Space,
                same if same == alone => Fate::Stays,
                _ => Fate::Other,
            };
        }
        for symbol in symbols.clone() {
            fates[usize::from(symbol.text.as_bytes()[0])] = Fate::Other;
        }
        let symbols = Trie::new(symbols.map(|symbol| (symbol.text, 0)));
        Ok(Self { symbols, charsmap, spacing: file.spacing, fates })
    }

    /// The same, but it looks every character up.
    #[cfg(test)]
    pub fn plain(self) -> Self {
        Self { fates: [Fate::Other; 256], ..self }
    }

    /// How much of the start of `text` is rewritten in one step, and as what.
    #[inline]
    fn step<'a>(&'a self, text: &'a str) -> (usize, &'a str) {
        let same = |length| (length, &text[..length]);
        match self.symbols.longest(text.as_bytes()) {
            Some((length, _)) => same(length),
            None => self.charsmap.longest(text).unwrap_or_else(|| same(text.ceil_char_boundary(1))),
        }
    }

    pub fn normalize(&self, mut rest: &str) -> Result<String, Error> {
        let Spacing { adds_one, adds_at_end, removes_extra, escapes } = self.spacing;
        while removes_extra && let (length, " ") = self.step(rest) {
            rest = &rest[length..];
        }
        if rest.is_empty() {
            return Ok(String::new());
        }
        let mut out = String::with_capacity(rest.len() + rest.len() / 2 + 8);
        // Two calls, so that each copies a constant.
        let add_space =
            |out: &mut String| if escapes { out.push_str(SPACE_MARK) } else { out.push(' ') };
        if adds_one && !adds_at_end {
            add_space(&mut out);
        }
        let mut skips_spaces = removes_extra;
        while !rest.is_empty() && out.len() <= MAX_BYTES {
            let (bytes, fate) = (rest.as_bytes(), |byte: &u8| self.fates[usize::from(*byte)]);
            let is_ascii_at = |at: usize| bytes.get(at).is_none_or(u8::is_ascii);
            let run = bytes.iter().position(|byte| fate(byte) != Fate::Stays);
            let run = run.unwrap_or(bytes.len());
            // An accent may yet join the last letter.
            let run = if is_ascii_at(run) { run } else { run.saturating_sub(1) };
            out.push_str(&rest[..run]);
            skips_spaces &= run == 0;
            rest = &rest[run..];
            if bytes.get(run).map(fate) == Some(Fate::Space) && is_ascii_at(run + 1) {
                if !skips_spaces {
                    add_space(&mut out);
                }
                (rest, skips_spaces) = (&rest[1..], removes_extra);
                continue;
            }
            let (length, new) = self.step(rest);
            let new = if skips_spaces { new.trim_start_matches(' ') } else { new };
            for character in new.chars() {
                if character == ' ' {
                    add_space(&mut out)
                } else {
                    out.push(character)
                }
                skips_spaces = removes_extra && character == ' ';
            }
            rest = &rest[length..];
        }
        if out.len() > MAX_BYTES {
            return Err(Error::TooLong);
        }
        if removes_extra {
            out.truncate(out.trim_end_matches(if escapes { SPACE_MARK } else { " " }).len());
        }
        if adds_one && adds_at_end {
            add_space(&mut out);
        }
        Ok(out)
    }
}
