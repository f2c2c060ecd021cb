//! Repairs text with the results of `fix_text` in ftfy 6.3.1 (Apache-2.0), by Robyn Speer, whose
//! tables and heuristics it uses. The `plsfix` crate differs from ftfy on entities and escapes.
//!
//! Each line goes through all the repairs, again and again until none changes it. Most lines have
//! no character that any repair could act on, and are never looked at singly.

mod badness;
mod characters;
mod code_pages;
mod entities;
mod mojibake;
mod needs;
mod normalize;

use std::borrow::Cow;

use dj_sql_core::OperatorError;

use crate::splice::Splice;
use needs::Needs;
pub use normalize::Form;

/// A longer line is repaired in segments of this many characters.
const SEGMENT_CHARS: usize = 1_000_000;

/// The repaired text, in normal form `form`.
pub fn fix_text(text: &str, form: Form) -> Result<Cow<'_, str>, OperatorError> {
    let bytes = text.as_bytes();
    // From the first segment with a `<` on, the text is taken for HTML and keeps its entities.
    let markup = memchr::memchr(b'<', bytes).unwrap_or(text.len());
    let mut splice = Splice::new(text);
    let mut done = 0;
    while let Some(at) = needs::first(&text[done..], form, done < markup).map(|at| done + at) {
        let mut start = memchr::memrchr(b'\n', &bytes[done..at]).map_or(done, |end| done + end + 1);
        done = memchr::memchr(b'\n', &bytes[at..]).map_or(text.len(), |end| at + end + 1);
        while start < done {
            let segment = first_segment(&text[start..done]);
            let end = start + segment.len();
            if let Cow::Owned(fixed) = fix_segment(segment, form, end <= markup)? {
                splice.cut(start..end).push_str(&fixed);
            }
            start = end;
        }
    }
    Ok(splice.finish())
}

fn first_segment(line: &str) -> &str {
    if line.len() <= SEGMENT_CHARS {
        return line;
    }
    line.char_indices().nth(SEGMENT_CHARS).map_or(line, |(end, _)| &line[..end])
}

fn fix_segment(segment: &str, form: Form, unescape: bool) -> Result<Cow<'_, str>, OperatorError> {
    let mut budget = Budget::new(segment);
    let mut text = Cow::Borrowed(segment);
    let mut needs = Needs::of(&text, form);
    loop {
        budget.spend(&text)?;
        // The text as this round has it so far, if the round has changed it.
        let mut changed: Option<String> = None;
        for repair in Needs::IN_ORDER {
            if !needs.has(repair) {
                continue;
            }
            let current = changed.as_deref().unwrap_or(&text);
            let fixed = match repair {
                Needs::ENTITIES if unescape => entities::unescape(current),
                Needs::ENCODING => mojibake::fix(current, &mut budget)?,
                Needs::REPLACEMENTS => characters::replace(current),
                Needs::REMOVALS => characters::remove(current),
                Needs::NORMALIZING => form.normalize(current),
                _ => continue,
            };
            if let Cow::Owned(fixed) = fixed {
                needs = Needs::of(&fixed, form);
                changed = Some(fixed);
            }
        }
        match changed {
            Some(changed) if changed != text => text = Cow::Owned(changed),
            _ => return Ok(text),
        }
    }
}

/// The bytes that may still be read for one segment.
///
/// A round peels one layer off `&amp;amp;amp;...`, so without a limit such a line takes quadratic
/// time. Real text needs a few rounds.
struct Budget(usize);

impl Budget {
    fn new(segment: &str) -> Self {
        Self(segment.len() * 64 + (1 << 24))
    }

    fn spend(&mut self, text: &str) -> Result<(), OperatorError> {
        let exhausted = || OperatorError::new("a line has too many layers of escaping to repair");
        self.0 = self.0.checked_sub(text.len()).ok_or_else(exhausted)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_texts;

    fn fix(text: &str) -> Cow<'_, str> {
        fix_text(text, Form::Nfc).unwrap()
    }

    /// Every repair on every line, with no test of whether it is needed.
    fn plain(text: &str, form: Form) -> String {
        let mut unescape = true;
        let fix_line = |line: &str| {
            unescape &= !line.contains('<');
            let mut line = line.to_owned();
            loop {
                let fixed = if unescape { entities::unescape(&line) } else { Cow::from(&line) };
                let fixed = mojibake::fix(&fixed, &mut Budget::new(&line)).unwrap();
                let fixed =
                    form.normalize(&characters::remove(&characters::replace(&fixed))).into_owned();
                if fixed == line {
                    return line;
                }
                line = fixed;
            }
        };
        text.split_inclusive('\n').map(fix_line).collect()
    }

    #[test]
    fn skips_only_what_needs_no_repair() {
        const PIECES: &[&str] = &[
            "a",
            "word ",
            " ",
            "\n",
            "\n",
            "\n",
            "\r",
            "<",
            "&",
            "amp;",
            "&eacute;",
            "&#x1b;",
            "\x1b",
            "[1m",
            "\0",
            "Ã",
            "©",
            "â€™",
            "Â",
            "\u{a0}",
            "\u{85}",
            "в",
            "Ђ",
            "é",
            "e",
            "\u{301}",
            "ﬁ",
            "，",
            "中",
            "’",
            "²",
            "\u{feff}",
            "\u{1100}",
            "\u{1161}",
            "𝒜",
            "\u{1d15e}",
        ];
        for form in [Form::Nfc, Form::Nfkd] {
            for_texts(PIECES, 30, |text| {
                assert_eq!(fix_text(text, form).unwrap(), plain(text, form))
            });
        }
    }

    #[test]
    fn clean_text_is_not_copied() {
        assert!(matches!(fix("R&D: déjà vu,\tпривет 中文\n"), Cow::Borrowed(_)));
    }

    #[test]
    fn entities_stay_from_the_first_line_with_markup() {
        assert_eq!(fix("&lt;a&amp;amp;\n&lt; <b>\n&lt;"), "<a&\n&lt; <b>\n&lt;");
    }

    #[test]
    fn a_long_line_is_cut_into_segments() {
        let line = "a".repeat(SEGMENT_CHARS - 1) + "\r\n";
        assert!(fix(&line).ends_with("a\n\n"));
    }

    #[test]
    fn the_budget_runs_out() {
        let mut budget = Budget(5);
        assert!(budget.spend("four").is_ok() && budget.spend("four").is_err());
    }
}
