//! Finds a table's separator and header from its first rows.

use std::cmp::Reverse;

use super::column::is_number;
use super::row::{Dialect, Flaw, Row};
use crate::Kind;
use crate::input::{Head, LineCount, find_line_end};

const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 20;

/// How to split a file, and where its table starts.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    pub dialect: Dialect,
    /// The header is the first row from this line on that is not blank.
    pub line: u64,
    /// The line of the first title row, if there are any.
    pub title: Option<u64>,
}

/// What matters about one row, as one separator splits it.
struct Sketch {
    line: u64,
    width: usize,
    used: usize,
    /// How many cells are not empty.
    filled: usize,
    one_word: bool,
    after_blank: bool,
    /// Whether a cell is the name of a column that the caller expects.
    expected: bool,
    /// Whether the cells could be names, not being sentences or starting with a number.
    names: bool,
    /// Whether a space follows every separator.
    spaced: bool,
    well_quoted: bool,
}

pub fn find(kind: Kind, head: &Head, quotes: bool, texts: &[String]) -> Start {
    let declared = declared_separator(&head.text);
    let first_line = 1 + u64::from(declared.is_some());
    let sample = |separator| {
        let dialect = Dialect { separator, quotes, spaced: false };
        let mut rows = sketches(head, dialect, texts);
        rows.retain(|row| row.line >= first_line);
        (dialect, rows)
    };
    // Of equals the last wins: a comma or a bar is the likelier to be part of the values.
    let separators = declared.map_or(b"|,;\t".to_vec(), |separator| vec![separator]);
    let candidates = separators.into_iter().filter_map(|separator| {
        let (dialect, rows) = sample(Some(separator));
        let at = header_index(&rows);
        let header = rows.get(at).filter(|header| header.width > 1)?;
        let is_named = kind == Kind::Tsv && separator == b'\t' && at == 0;
        let fitting = rows[at..].iter().filter(|row| fits(header, row)).count() * 100 / rows.len();
        let score = (header.expected, is_named, fitting, Reverse(at), header.width);
        Some((score, dialect, rows, at))
    });
    let (single, cells) = sample(declared.or((kind == Kind::Tsv).then_some(b'\t')));
    let (mut dialect, rows, at) = match (candidates.max_by_key(|it| it.0), lone_name(&cells)) {
        (Some((_, dialect, rows, at)), lone) if rows[at].expected || lone.is_none() => {
            (dialect, rows, at)
        }
        (_, lone) => (single, cells, lone.unwrap_or(0)),
    };
    dialect.spaced = rows.get(at).is_some_and(|header| header.spaced);
    let line = rows.get(at).map_or(first_line, |header| header.line);
    Start { dialect, line, title: (at > 0).then(|| rows[0].line) }
}

/// The separator of Excel's `sep=;` line.
fn declared_separator(text: &[u8]) -> Option<u8> {
    let line = &text[..find_line_end(text)?];
    let bare = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    let (word, [separator, padding @ ..]) = bare.unwrap_or(line).split_at_checked(4)? else {
        return None;
    };
    let is_usable =
        separator.is_ascii() && !separator.is_ascii_alphanumeric() && *separator != b'"';
    let is_alone = padding.iter().all(|byte| byte == separator);
    (word.eq_ignore_ascii_case(b"sep=") && is_usable && is_alone).then_some(*separator)
}

fn sketches(head: &Head, dialect: Dialect, texts: &[String]) -> Vec<Sketch> {
    let (mut rows, mut row, mut lines) = (Vec::new(), Row::default(), LineCount::default());
    let (mut text, mut after_blank) = (&head.text[..], false);
    while !text.is_empty() && rows.len() < SAMPLE_ROWS {
        let finished = row.split(text, dialect) || head.whole;
        if !finished && !rows.is_empty() {
            break;
        }
        let blank = row.is_blank(text);
        if !blank {
            let values = || row.values(text).map(<[u8]>::trim_ascii);
            let is_sentence = |value: &[u8]| value.len() > 100 || value.ends_with(b".");
            rows.push(Sketch {
                line: lines.line(),
                width: row.width,
                used: row.used,
                filled: values().filter(|value| !value.is_empty()).count(),
                one_word: values()
                    .flatten()
                    .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
                after_blank,
                expected: values().any(|value| texts.iter().any(|name| name.as_bytes() == value)),
                names: !values().next().is_some_and(is_number) && !values().any(is_sentence),
                spaced: row.width > 1
                    && row.cells[1..]
                        .iter()
                        .all(|cell| !cell.quoted && text[cell.span.clone()].starts_with(b" ")),
                well_quoted: row.flaw == Flaw::None,
            });
        }
        after_blank = blank;
        let length = row.length + usize::from(text[row.length - 1..].starts_with(b"\r\n"));
        lines.add(&text[..length]);
        text = &text[length..];
    }
    rows
}

fn fits(header: &Sketch, row: &Sketch) -> bool {
    row.well_quoted && row.width >= header.used && row.used <= header.width
}

/// The first row, unless there is good evidence that it is a title.
fn header_index(rows: &[Sketch]) -> usize {
    if rows.first().is_none_or(|first| first.expected) {
        return 0;
    }
    let is_header = |at: &usize| {
        let (above, row, below) = (&rows[..*at], &rows[*at], &rows[at + 1..]);
        let fitting = below.iter().filter(|other| fits(row, other)).count();
        let single = above.iter().all(|title| title.used == 1);
        let narrower = above.iter().all(|title| title.filled < row.filled);
        let misfit = above.iter().all(|title| title.used == 1 || !fits(row, title));
        let evidence = match (row.expected, row.after_blank) {
            (true, true) => true,
            (true, false) => misfit || (narrower && row.names),
            (false, true) => {
                row.names
                    && misfit
                    && (fitting > 0 || above.len() == 1)
                    && fitting * 2 >= below.len()
            }
            // A single column of phrases with commas looks much the same.
            (false, false) => {
                single && row.names && !row.spaced && fitting > 0 && fitting * 3 >= below.len() * 2
            }
        };
        row.used > 1 && evidence
    };
    let mut found = (1..rows.len().min(MAX_TITLE_ROWS + 1)).filter(is_header);
    found.clone().find(|at| rows[*at].expected).or_else(|| found.next()).unwrap_or(0)
}

/// The header of a single column, if it has an expected name and no other name is above it.
fn lone_name(rows: &[Sketch]) -> Option<usize> {
    let at = rows.iter().take(MAX_TITLE_ROWS + 1).position(|row| row.expected)?;
    let is_header = rows[at].after_blank
        || rows[..at].last().is_some_and(|above| above.used == 0)
        || rows[..at].iter().all(|title| !title.one_word);
    (rows[at].width == 1 && is_header).then_some(at)
}
