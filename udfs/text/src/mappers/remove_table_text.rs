use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::splice::Splice;

const COLUMNS: RangeInclusive<usize> = 2..=20;

/// Removes tables: two or more lines in a row with the same number of cells, which one space, tab
/// or `|` separates. The text's first line is never a row, nor is a line with no line feed.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoveTableText {
    /// The fewest columns that a table has, from 2 to 20.
    min_col: usize,
    /// The most columns that a table has, from 2 to 20.
    max_col: usize,
}

impl Default for RemoveTableText {
    fn default() -> Self {
        Self { min_col: *COLUMNS.start(), max_col: *COLUMNS.end() }
    }
}

/// A line that could be a row, with the line feeds after it.
struct Row {
    bytes: Range<usize>,
    /// Bit `n` says whether it can have `n` cells. A `|` may separate cells or belong to one.
    widths: u32,
}

impl Mapper for RemoveTableText {
    const NAME: &str = "remove_table_text_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        for (name, value) in [("min_col", self.min_col), ("max_col", self.max_col)] {
            if !COLUMNS.contains(&value) {
                let message = format!("argument `{name}`: it must be from 2 to 20, not {value}");
                return Err(OperatorError::new(message));
            }
        }
        Ok(())
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        let mut splice = Splice::new(text);
        let mut rows: Vec<Row> = Vec::new();
        let mut line_feeds = memchr::memchr_iter(b'\n', text.as_bytes());
        let mut start = line_feeds.next().map_or(0, |at| at + 1);
        for end in line_feeds {
            if start < end {
                match self.widths(&text[start..end]) {
                    0 => self.cut_tables(&mut rows, &mut splice),
                    widths => rows.push(Row { bytes: start..end, widths }),
                }
            }
            start = end + 1;
            if let Some(row) = rows.last_mut() {
                row.bytes.end = start;
            }
        }
        self.cut_tables(&mut rows, &mut splice);
        Ok(splice.finish())
    }
}

impl RemoveTableText {
    /// See [`Row::widths`].
    fn widths(&self, line: &str) -> u32 {
        let (mut least, mut bars) = (1, 0);
        // The characters of the current cell, and whether a `|` came last that could end it.
        let (mut cell, mut is_after_bar) = (0_usize, false);
        for character in line.chars() {
            if character.is_whitespace() {
                least += 1;
                if cell == 0 || !matches!(character, ' ' | '\t') || least > self.max_col {
                    return 0;
                }
                (cell, is_after_bar) = (0, false);
            } else {
                bars += usize::from(is_after_bar);
                is_after_bar = character == '|' && cell > 0 && !is_after_bar;
                cell += 1;
            }
        }
        let widths = least.max(self.min_col)..=(least + bars).min(self.max_col);
        if cell == 0 { 0 } else { widths.map(|width| 1 << width).sum() }
    }

    /// Empties `rows`, which are neighbours. Narrow tables go first, and that can bring the rows of
    /// a wider one together.
    fn cut_tables(&self, rows: &mut Vec<Row>, splice: &mut Splice<'_>) {
        if let [first, .., last] = &rows[..] {
            let Range { mut start, end } = first.bytes.start..last.bytes.end;
            for width in self.min_col..=self.max_col {
                let fits = |row: &Row| row.widths >> width & 1 == 1;
                let mut previous_fits = false;
                let mut kept = 0;
                for index in 0..rows.len() {
                    let this_fits = fits(&rows[index]);
                    if !(this_fits && (previous_fits || rows.get(index + 1).is_some_and(fits))) {
                        rows.swap(kept, index);
                        kept += 1;
                    }
                    previous_fits = this_fits;
                }
                rows.truncate(kept);
            }
            for kept in rows.iter().map(|row| row.bytes.clone()).chain(std::iter::once(end..end)) {
                if start < kept.start {
                    splice.cut(start..kept.start);
                }
                start = kept.end;
            }
        }
        rows.clear();
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::pattern::Substitution;
    use crate::testing::{for_texts, map, refusal};

    #[test]
    fn removes_rows_of_equal_width() {
        let text = "a b\nc d e\n1|2\n\n3\t4\nf g h\ni j\n";
        assert_eq!(map::<RemoveTableText>(json!({}), text), "a b\ni j\n");
        assert_eq!(map::<RemoveTableText>(json!({"max_col": 2}), text), "a b\nc d e\nf g h\ni j\n");
        assert_eq!(map::<RemoveTableText>(json!({"min_col": 3}), text), text);
    }

    #[test]
    fn refuses_other_numbers_of_columns() {
        let message = refusal(Definition::mapper::<RemoveTableText>(), json!({"max_col": 21}));
        assert_eq!(message, "argument `max_col`: it must be from 2 to 20, not 21");
    }

    #[test]
    fn removes_what_the_patterns_remove() {
        let patterns = [1, 2, 3].map(|separators| {
            let pattern = format!(r"(?<=\n)(\S+?([ |\t]\S+?){{{separators}}}\n+){{2,}}");
            Substitution::removal("", &pattern).unwrap()
        });
        const PIECES: &[&str] =
            &["a", "é|", "|", "|", "b ", "c\t", "d\n", "e f\n", "g|h\n", "\n", "\u{a0}"];
        for_texts(PIECES, 30, |text| {
            let plain =
                patterns.iter().fold(text.to_owned(), |text, it| it.apply(&text).unwrap().into());
            assert_eq!(map::<RemoveTableText>(json!({"max_col": 4}), text), plain);
        });
    }
}
