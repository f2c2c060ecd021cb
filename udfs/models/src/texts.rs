//! Texts as items.

use std::sync::Arc;

use arrow_array::builder::{LargeListBuilder, UInt32Builder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use dj_sql_assets::Tokenizer;
use dj_sql_core::{OperatorError, Rows};

use crate::pipeline::{Feed, Item};

/// A text's tokens. A network needs at least one.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tokens(pub Vec<u32>);

impl Tokens {
    /// Fails for a text that leaves the network nothing to read.
    pub fn of(text: &str, tokenizer: &Tokenizer) -> Result<Self, OperatorError> {
        match tokenizer.encode(text)? {
            ids if ids.is_empty() => Err(OperatorError::new("the text has no tokens")),
            ids => Ok(Self(ids)),
        }
    }

    /// Every vocabulary has these ids.
    pub fn specimen() -> Self {
        Self(vec![0, 1])
    }

    pub fn array<'a>(texts: impl IntoIterator<Item = &'a Self>) -> ArrayRef {
        let mut lists = LargeListBuilder::new(UInt32Builder::new());
        for Self(ids) in texts {
            lists.values().append_slice(ids);
            lists.append(true);
        }
        Arc::new(lists.finish())
    }
}

impl Item for Tokens {
    const CPU_BATCH: usize = 32;

    fn tokens(&self) -> usize {
        self.0.len()
    }

    fn to_array(items: &[Self]) -> ArrayRef {
        Self::array(items)
    }
}

/// Makes one item of each row's text.
impl Feed for Tokenizer {
    type Item = Tokens;

    fn items(&self, rows: &Rows<'_>, row: usize) -> Result<Vec<Tokens>, OperatorError> {
        Ok(vec![Tokens::of(first_text(rows, row), self)?])
    }

    fn specimen(&self) -> Tokens {
        Tokens::specimen()
    }
}

pub(crate) fn first_text<'a>(rows: &Rows<'a>, row: usize) -> &'a str {
    rows.input.as_string_view().value(row)
}

/// Empty if it is null or left out.
pub(crate) fn second_text<'a>(rows: &Rows<'a>, row: usize) -> &'a str {
    rows.second.filter(|texts| texts.is_valid(row)).map_or("", |it| it.as_string_view().value(row))
}

/// Python's `str.strip`, which also counts four separators as spaces.
pub(crate) fn strip(text: &str) -> &str {
    text.trim_matches(|it: char| it.is_whitespace() || ('\x1c'..='\x1f').contains(&it))
}
