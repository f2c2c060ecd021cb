use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, LargeBinaryArray, StringViewArray};
use arrow_buffer::OffsetBuffer;
use dj_sql_core::{Deduplicator, Method, OperatorError, Signed, Signer, Values};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scan::Bytes;
use crate::signing::keys::{cased, keys};
use crate::signing::parameters;
use crate::tables::unicode::DECIMAL;
use crate::{python, squeeze};

/// The whitespace, digits and punctuation of ASCII.
const SPECIAL: Bytes = &[b'\t'..=b'\r', 0x1c..=b'@', b'['..=b'`', b'{'..=b'~'];

/// The lines that are hashed together.
const LINES: usize = 2048;

/// Removes every copy of the lines that many texts share, such as menus and copyright notices.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct LineDeduplicator {
    /// A line is removed if more texts than this have it.
    frequency_threshold: i64,
    /// Compare the lines in lower case.
    lowercase: bool,
    /// Compare the lines without their whitespace, digits and ASCII punctuation.
    ignore_special_character: bool,
    /// A line with fewer characters stays. Whitespace at its ends does not count.
    min_line_length: i64,
    /// A line of nothing but brackets and semicolons stays.
    skip_brackets: bool,
    /// A line that starts with `#` stays.
    skip_markdown_headers: bool,
    /// A line that starts with `\begin{` or `\end{` stays.
    skip_latex_env: bool,
    /// A line that is one HTML tag stays.
    skip_html_tags: bool,
}

impl Default for LineDeduplicator {
    fn default() -> Self {
        Self {
            frequency_threshold: 6,
            lowercase: false,
            ignore_special_character: false,
            min_line_length: 2,
            skip_brackets: true,
            skip_markdown_headers: true,
            skip_latex_env: true,
            skip_html_tags: true,
        }
    }
}

impl Deduplicator for LineDeduplicator {
    const NAME: &str = "document_line_deduplicator";
    const ALIAS: Option<&str> = Some("dedup_lines");
    const HAS_CLUSTERS: bool = false;
    const BOUNDS: &[&str] = &["frequency_threshold"];

    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
        Ok(Arc::new(self))
    }
}

impl Signer for LineDeduplicator {
    fn method(&self) -> Method {
        Method::Lines { threshold: self.frequency_threshold.try_into().unwrap_or(0) }
    }

    fn parameters(&self) -> Values {
        parameters([
            ("algorithm", "md5-lines".into()),
            ("lowercase", self.lowercase.into()),
            ("ignore_special_character", self.ignore_special_character.into()),
            ("min_line_length", self.min_line_length.into()),
            ("skip_brackets", self.skip_brackets.into()),
            ("skip_markdown_headers", self.skip_markdown_headers.into()),
            ("skip_latex_env", self.skip_latex_env.into()),
            ("skip_html_tags", self.skip_html_tags.into()),
        ])
    }

    fn sign(&self, texts: &StringViewArray) -> Signed {
        let count = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
        let offsets =
            OffsetBuffer::<i64>::from_lengths(texts.iter().map(|text| 16 * text.map_or(0, count)));
        let mut hashes = vec![[0; 16]; offsets[texts.len()] as usize / 16];
        let lines = texts.iter().flatten().flat_map(|text| text.split('\n')).enumerate();
        let mut lines =
            lines.filter(|(_, line)| !self.always_stays(python::strip(line))).peekable();
        while lines.peek().is_some() {
            let some = lines.by_ref().take(LINES).map(|(at, line)| (at, self.compared(line)));
            let (places, compared): (Vec<_>, Vec<_>) = some.unzip();
            for (at, key) in places.into_iter().zip(keys(&compared)) {
                hashes[at] = key;
            }
        }
        let hashes = hashes.into_flattened().into();
        let signatures = LargeBinaryArray::new(offsets, hashes, texts.nulls().cloned());
        Signed { signatures: Arc::new(signatures), rejected: Vec::new() }
    }
}

impl LineDeduplicator {
    fn always_stays(&self, line: &str) -> bool {
        let least = usize::try_from(self.min_line_length).unwrap_or(0);
        line.chars().take(least).count() < least
            || self.skip_brackets && line.bytes().all(|byte| b"{}[]();".contains(&byte))
            || self.skip_markdown_headers && line.starts_with('#')
            || self.skip_latex_env && (line.starts_with(r"\begin{") || line.starts_with(r"\end{"))
            || self.skip_html_tags && is_tag(line)
    }

    fn compared<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let line = cased(line, self.lowercase);
        if !self.ignore_special_character {
            return line;
        }
        squeeze::without(&line, SPECIAL, |c| c.is_whitespace() || DECIMAL.contains(c)).into()
    }
}

/// A tag need not be closed, but nothing may follow it.
fn is_tag(line: &str) -> bool {
    // Python's `[a-z]` takes these four as well when it ignores case.
    let is_letter = |c: char| c.is_ascii_alphabetic() || matches!(c, 'İ' | 'ı' | 'ſ' | '\u{212a}');
    line.strip_prefix("</").or_else(|| line.strip_prefix('<')).is_some_and(|rest| {
        rest.starts_with(is_letter) && !rest.strip_suffix('>').unwrap_or(rest).contains('>')
    })
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::signer;

    const ABC: u128 = 0x900150983cd24fb0d6963f7d28e17f72;

    fn hashes(arguments: Value, text: &str) -> Vec<u128> {
        let texts = vec![Some("another\ntext"), None, Some(text)].into();
        let signatures = signer::<LineDeduplicator>(arguments).sign(&texts).signatures;
        assert!(signatures.is_null(1));
        let hashes = signatures.as_binary::<i64>().value(2).as_chunks().0;
        hashes.iter().map(|&hash| u128::from_be_bytes(hash)).collect()
    }

    #[test]
    fn each_line_has_the_md5_of_what_is_compared() {
        assert_eq!(hashes(json!({}), " abc\r\n\nabc\n"), [ABC, 0, ABC, 0]);
        let loose = json!({"lowercase": true, "ignore_special_character": true});
        assert_eq!(hashes(loose, "A,\x1cb ٣C"), [ABC]);
        assert_eq!(hashes(json!({}), &"abc\n#\n".repeat(3000))[..6000], [ABC, 0].repeat(3000));
    }

    #[test]
    fn each_rule_spares_its_lines_until_it_is_turned_off() {
        for (rule, off, lines) in [
            ("min_line_length", json!(-1), " é "),
            ("skip_brackets", json!(false), "});"),
            ("skip_markdown_headers", json!(false), "  # Title"),
            ("skip_latex_env", json!(false), "\\begin{x} y\n\\end{"),
            ("skip_html_tags", json!(false), "<DIV id=1>\n</p\n<ſ>"),
        ] {
            assert!(hashes(json!({}), lines).iter().all(|&hash| hash == 0), "{rule}");
            assert!(!hashes(json!({rule: off}), lines).contains(&0), "{rule}");
        }
        assert!(!hashes(json!({}), "<b>x</b>\n<1>\n<p>>\n} }\nab").contains(&0));
    }
}
