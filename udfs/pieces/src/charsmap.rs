//! A model's rules of normalisation: a trie in the layout of darts-clone, and the replacements.

use crate::Error;

/// No rule reads or writes more. The limit also ends a loop in a damaged trie.
const MAX_RULE: usize = 256;

#[derive(Default)]
pub struct Charsmap {
    units: Vec<u32>,
    /// Each ends in NUL.
    replacements: String,
}

fn offset(unit: u32) -> usize {
    ((unit >> 10) << ((unit & 1 << 9) >> 6)) as usize
}

impl Charsmap {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let parse = || {
            let (size, rest) = bytes.split_first_chunk()?;
            let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
            let replacements = str::from_utf8(replacements).ok().filter(|it| it.ends_with('\0'))?;
            replacements.split('\0').all(|it| it.len() <= MAX_RULE).then(|| Self {
                units: trie.as_chunks().0.iter().map(|unit| u32::from_le_bytes(*unit)).collect(),
                replacements: replacements.to_owned(),
            })
        };
        let parsed = if bytes.is_empty() { Some(Self::default()) } else { parse() };
        parsed.ok_or(Error::Damaged("its rules of normalisation are damaged"))
    }

    /// For each byte that some rule goes on with, the position of the value if one ends there.
    #[inline(always)]
    fn walk(&self, text: &[u8]) -> impl Iterator<Item = Option<usize>> {
        let mut node = self.units.first().map_or(0, |root| offset(*root));
        text.iter().take(MAX_RULE).map_while(move |&byte| {
            node ^= usize::from(byte);
            let unit =
                *self.units.get(node).filter(|unit| *unit & 0x8000_00ff == u32::from(byte))?;
            node ^= offset(unit);
            Some((unit & 1 << 8 != 0).then_some(node))
        })
    }

    /// Whether some rule starts with all of `prefix`.
    pub fn continues(&self, prefix: &[u8]) -> bool {
        self.walk(prefix).count() == prefix.len()
    }

    /// The length of the longest start of `text` that has a rule, and what replaces it.
    #[inline]
    pub fn longest(&self, text: &str) -> Option<(usize, &str)> {
        let ends = (1..).zip(self.walk(text.as_bytes()));
        let (length, leaf) = ends.filter_map(|(length, leaf)| Some((length, leaf?))).last()?;
        let rest = self.replacements.get((self.units.get(leaf)? & 0x7fff_ffff) as usize..)?;
        let end = rest.bytes().position(|byte| byte == 0)?;
        text.is_char_boundary(length).then(|| (length, &rest[..end]))
    }
}
