//! What Punkt has learned of a language.

use foldhash::HashMap;

/// The four tables, by their names in a pickle, and their files in a `punkt_tab` folder.
pub const TABLES: [(Table, &str, &str); 4] = [
    (Table::Abbreviations, "abbrev_types", "abbrev_types.txt"),
    (Table::Starters, "sent_starters", "sent_starters.txt"),
    (Table::Collocations, "collocations", "collocations.tab"),
    (Table::Contexts, "ortho_context", "ortho_context.tab"),
];

/// A part of the parameters.
#[derive(Clone, Copy)]
pub enum Table {
    Abbreviations,
    Starters,
    Collocations,
    Contexts,
}

impl Table {
    /// The number of fields in a row.
    pub fn width(self) -> usize {
        if matches!(self, Self::Abbreviations | Self::Starters) { 1 } else { 2 }
    }
}

/// All that is known of a word in lower case.
#[derive(Debug, Default, PartialEq)]
pub struct Word {
    pub is_abbreviation: bool,
    pub starts_sentences: bool,
    /// Its orthographic contexts, a bit each.
    pub contexts: u8,
    /// The words before which its period ends no sentence, in order.
    pub followers: Vec<Box<str>>,
}

static UNKNOWN: Word =
    Word { is_abbreviation: false, starts_sentences: false, contexts: 0, followers: Vec::new() };

/// The tables in one, so that a word is looked up once.
#[derive(Debug, Default, PartialEq)]
pub struct Parameters(HashMap<Box<str>, Word>);

impl Parameters {
    /// What is known of `word`.
    pub fn word(&self, word: &str) -> &Word {
        self.0.get(word).unwrap_or(&UNKNOWN)
    }

    /// Adds rows to a table. An error is the number of the first row that does not fit it, from 1.
    pub fn extend<'a>(
        &mut self,
        table: Table,
        rows: impl Iterator<Item = impl AsRef<[&'a str]>>,
    ) -> Result<(), usize> {
        for (row, number) in rows.zip(1..) {
            let [word, rest @ ..] = row.as_ref() else { continue };
            let word = self.0.entry((*word).into()).or_default();
            match (table, rest) {
                (Table::Abbreviations, []) => word.is_abbreviation = true,
                (Table::Starters, []) => word.starts_sentences = true,
                (Table::Collocations, [follower]) => word.followers.push((*follower).into()),
                (Table::Contexts, [bits]) => word.contexts = bits.trim().parse().or(Err(number))?,
                _ => return Err(number),
            }
        }
        self.0.values_mut().for_each(|word| word.followers.sort_unstable());
        Ok(())
    }
}
