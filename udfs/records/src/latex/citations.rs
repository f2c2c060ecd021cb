//! Finds the paragraphs of prose that refer to each label.

use std::collections::{HashMap, HashSet};

use dj_sql_core::OperatorError;

use super::source::Source;

/// The environments that are not prose.
#[rustfmt::skip]
const DISPLAYS: [&str; 24] = [
    "figure", "figure*", "wrapfigure", "table", "table*", "tabular", "tabular*", "equation",
    "equation*", "align", "align*", "alignat", "alignat*", "gather", "gather*", "multline",
    "multline*", "flalign", "flalign*", "algorithm", "algorithm*", "lstlisting", "verbatim",
    "minted",
];
/// How often the prose may be read over. References that are never closed have it read once each.
const PASSES: usize = 32;
/// What any prose may take beyond that, in bytes.
const SPARE_BYTES: usize = 1 << 22;

/// The source without its floats, formulas and listings.
pub fn prose(source: &Source<'_>) -> String {
    let (mut prose, mut done) = (String::new(), 0);
    for display in source.environments(&DISPLAYS, false) {
        prose.push_str(&source.text[done..display.span.start]);
        done = display.span.end;
    }
    prose + &source.text[done..]
}

/// For each label that is referred to, the paragraphs that do, in order. An opener is a command
/// with its `{`.
pub fn citing<'a>(
    labels: HashSet<&'a str>,
    paragraphs: &[&'a str],
    openers: &[String],
) -> Result<HashMap<&'a str, Vec<&'a str>>, OperatorError> {
    let bytes: usize = paragraphs.iter().map(|paragraph| paragraph.len()).sum();
    let mut search = Search { labels: HashMap::new(), left: bytes * PASSES + SPARE_BYTES };
    for label in labels.into_iter().filter(|label| !label.is_empty()) {
        search.labels.entry(first_entry(label)).or_default().push(label);
    }
    let mut citing = HashMap::<_, Vec<_>>::new();
    for &paragraph in paragraphs {
        let (source, mut cited) = (Source::new(paragraph), HashSet::new());
        for opener in openers {
            for (at, _) in paragraph.match_indices(opener.as_str()) {
                if let Some((list, _)) = source.flat(at + opener.len() - 1) {
                    search.read(list, &mut cited).ok_or_else(|| {
                        OperatorError::new("too many references are unclosed or ambiguous")
                    })?;
                }
            }
        }
        for label in cited {
            citing.entry(label).or_default().push(paragraph);
        }
    }
    Ok(citing)
}

fn first_entry(list: &str) -> &str {
    list.split(',').next().unwrap_or_default().trim_end()
}

struct Search<'a> {
    /// By their first entry: a label with commas takes up several entries of a list.
    labels: HashMap<&'a str, Vec<&'a str>>,
    /// The bytes that may still be read.
    left: usize,
}

impl<'a> Search<'a> {
    /// Adds the labels in a list. As in Data-Juicer, a space before the first one hides it.
    fn read(&mut self, list: &str, cited: &mut HashSet<&'a str>) -> Option<()> {
        self.left = self.left.checked_sub(list.len())?;
        let later = list.match_indices(',').map(|(at, _)| list[at + 1..].trim_start());
        for entries in [list].into_iter().chain(later) {
            for &label in self.labels.get(first_entry(entries)).into_iter().flatten() {
                let rest = entries.strip_prefix(label).map(str::trim_start);
                let read = rest.map_or(label.len(), |rest| entries.len() - rest.len());
                self.left = self.left.checked_sub(read)?;
                if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(',')) {
                    cited.insert(label);
                }
            }
        }
        Some(())
    }
}
