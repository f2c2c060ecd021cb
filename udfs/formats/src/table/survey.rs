//! Reads a whole table to settle its encoding, quoting and types.

use std::io;

use super::column::{Type, distinct_names, is_number};
use super::header::{self, Start};
use super::row::{Cell, Flaw, MAX_CELLS, Row};
use super::{Table, check_place};
use crate::encoding::Encoding;
use crate::input::{BYTE_ORDER_MARK, Head, Input, find_line_end, is_utf8};
use crate::legacy::{self, Verdict};
use crate::output::write_string;
use crate::text::is_binary;
use crate::{Kind, Layout, Open, Shape, invalid};

const MAX_RENAMES_SHOWN: usize = 5;

pub fn survey(kind: Kind, head: &Head, open: Open, texts: &[String]) -> io::Result<Layout> {
    let first_line = &head.text[..find_line_end(&head.text).unwrap_or(head.text.len())];
    if is_binary(first_line) && is_binary(&head.text) {
        return Err(invalid("it is a binary file, not a table. Export its data as CSV."));
    }
    let read = |encoding: Encoding| {
        let pass = |quotes| {
            let start = header::find(kind, head, quotes, texts);
            let input = Input::new(encoding.decode(head.reopen(open)?), head.most_bytes);
            let mut pass = Pass::new(start, kind == Kind::Tsv && quotes);
            pass.read(input).map(|()| pass)
        };
        let quoted = pass(true)?;
        if quoted.misquoted { pass(false) } else { Ok(quoted) }
    };
    let (mut encoding, mut notices) = (head.encoding, Vec::new());
    let mut pass = read(encoding)?;
    if pass.bad_bytes && encoding == Encoding::Utf8 && !head.bytes.starts_with(BYTE_ORDER_MARK) {
        match legacy::judge(head.reopen(open)?)? {
            Verdict::Utf8 | Verdict::Damaged => {}
            Verdict::Foreign => return Err(invalid(legacy::FOREIGN_REASON)),
            Verdict::Western => {
                encoding = Encoding::Windows1252;
                notices.push(legacy::WESTERN_NOTICE.into());
                pass = read(encoding)?;
            }
        }
    }
    let table = pass.finish(texts, &mut notices)?;
    Ok(Layout { encoding, shape: Shape::Table(table), notices, most_bytes: head.most_bytes })
}

/// One reading of the file, with one encoding and one dialect.
struct Pass {
    start: Start,
    table: Table,
    /// The header's cells, unquoted.
    names: Vec<Vec<u8>>,
    /// Whether to give up at the first quote that RFC 4180 does not allow.
    strict: bool,
    misquoted: bool,
    /// Whether a cell needed its quotes, which shows that the file's writer quotes.
    needs_quotes: bool,
    bad_bytes: bool,
    /// The first thing that is read one way and could be meant another.
    doubt: Option<String>,
    /// The rows of separators and empty cells below the header.
    empty_rows: u64,
}

impl Pass {
    fn new(start: Start, strict: bool) -> Self {
        let (header, keys, types, names, doubt) = Default::default();
        let Start { dialect, line, .. } = start;
        let table = Table { dialect, header_line: line, header, width: 0, keys, types };
        let (misquoted, needs_quotes, bad_bytes) = (false, false, false);
        Self {
            start,
            table,
            names,
            strict,
            misquoted,
            needs_quotes,
            bad_bytes,
            doubt,
            empty_rows: 0,
        }
    }

    fn read(&mut self, mut input: Input) -> io::Result<()> {
        let mut row = Row::default();
        while !self.misquoted {
            match row.next(&mut input, self.start.dialect) {
                Ok(true) => self.add(&row, &input)?,
                Ok(false) => break,
                Err(error) if self.strict && error.kind() == io::ErrorKind::FileTooLarge => {
                    self.misquoted = true;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn add(&mut self, row: &Row, input: &Input) -> io::Result<()> {
        let text = &input.rest()[..row.length];
        let is_valid = is_utf8(text);
        self.bad_bytes |= !is_valid;
        let is_title = input.line() < self.start.line;
        if (is_title && row.flaw <= Flaw::Stray) || row.is_blank(text) {
            self.empty_rows += u64::from(!self.names.is_empty() && row.width > 1);
            return Ok(());
        }
        if self.strict && !self.is_validly_quoted(row, text) {
            self.misquoted = true;
            return Ok(());
        }
        if self.names.is_empty() {
            return self.set_header(row, input);
        }
        if self.table.fault(row, input)?.is_none() && is_valid {
            let columns = self.table.types.iter_mut().zip(row.values(text));
            columns.for_each(|(kind, value)| kind.widen(value));
            if self.doubt.is_none() {
                self.doubt = self.doubt(row, text, input.line());
            }
        }
        Ok(())
    }

    fn is_validly_quoted(&mut self, row: &Row, text: &[u8]) -> bool {
        let mut cells = row.cells.iter().zip(row.values(text));
        self.needs_quotes |= row.flaw == Flaw::None
            && !self.needs_quotes
            && cells.clone().any(|(cell, value)| {
                cell.quoted && memchr::memchr3(b'"', b'\n', b'\t', value).is_some()
            });
        match row.flaw {
            Flaw::None => cells.all(|(cell, value)| cell.quoted || !value.contains(&b'"')),
            // A quoted file that is cut short is damaged, and does not become an unquoted one.
            Flaw::Unclosed => self.needs_quotes,
            Flaw::Stray | Flaw::Runaway => false,
        }
    }

    fn doubt(&self, row: &Row, text: &[u8], line: u64) -> Option<String> {
        let dialect = self.start.dialect;
        let mut cells = row.cells.iter().zip(row.values(text));
        let has_rows = |value: &[u8]| value.contains(&b'\t') && find_line_end(value).is_some();
        let doubt = if dialect.separator.is_none() {
            let found = cells.any(|(cell, value)| !cell.quoted && value.contains(&b','));
            found.then_some("its header has one column, so commas were read as text")
        } else if !dialect.quotes {
            let found = cells.any(|(_, value)| value.starts_with(b"\""));
            found.then_some("it is not validly quoted, so quotes were read as text")
        } else {
            let found = self.strict && cells.any(|(_, value)| has_rows(value));
            found.then_some("it is validly quoted, so tabs and lines in quotes were read as text")
        };
        doubt.map(|doubt| format!("{doubt}, first on line {line}"))
    }

    fn set_header(&mut self, row: &Row, input: &Input) -> io::Result<()> {
        check_place(row, input)?;
        let (line, text) = (input.line(), input.rest());
        if row.flaw == Flaw::Stray {
            return Err(bad_header(line, "has text after a closing quote. Double inner quotes."));
        }
        if row.width > MAX_CELLS {
            return Err(bad_header(line, "has more than 100,000 cells. Check the line endings."));
        }
        self.names = row.cells.iter().map(|cell| unquote(cell, text)).collect();
        self.table.header = row.values(text).take(row.used).map(Vec::from).collect();
        self.table.header_line = line;
        self.table.width = row.width;
        self.table.types = vec![Type::Empty; row.width];
        Ok(())
    }

    fn finish(self, texts: &[String], notices: &mut Vec<String>) -> io::Result<Table> {
        let Self { start, mut table, mut names, doubt, empty_rows, .. } = self;
        let line = table.header_line;
        // Separators at the end of the header make columns only if something is below them.
        let filled = table.types.iter().rposition(|kind| *kind != Type::Empty);
        names.truncate(filled.map_or(0, |last| last + 1).max(table.header.len()));
        let written: Result<Vec<_>, _> = names.into_iter().map(String::from_utf8).collect();
        let written =
            written.map_err(|_| bad_header(line, "has invalid bytes. Save the file as UTF-8."))?;
        let names = distinct_names(&written);
        for (name, kind) in names.iter().zip(&mut table.types) {
            if texts.contains(name) {
                *kind = Type::Text;
            }
            let mut key = Vec::new();
            write_string(name.as_bytes(), false, &mut key);
            key.push(b':');
            table.keys.push(key);
        }
        if let Some(title) = start.title {
            notices.push(format!(
                "the title that starts on line {title} was skipped: the header is on line {line}"
            ));
        }
        if empty_rows > 0 {
            notices.push(format!("rows with only empty cells were skipped: {empty_rows}"));
        }
        if start.dialect.spaced {
            notices.push("a space follows each separator, and was not read as text".into());
        }
        if names.first().is_some_and(|name| is_number(name.as_bytes())) {
            notices.push(format!("line {line} was read as the header, but it looks like a row"));
        }
        notices.extend(renames(&written, &names).into_iter().chain(doubt));
        Ok(table)
    }
}

fn bad_header(line: u64, problem: &str) -> io::Error {
    invalid(format!("its header, on line {line}, {problem}"))
}

fn unquote(cell: &Cell, text: &[u8]) -> Vec<u8> {
    let mut value = text[cell.span.clone()].to_vec();
    let mut second = true;
    value.retain(|byte| {
        let is_doubled = cell.quoted && *byte == b'"';
        second ^= is_doubled;
        !(is_doubled && second)
    });
    value
}

fn renames(written: &[String], names: &[String]) -> Option<String> {
    let mut changes = (written.iter().zip(names).zip(1..))
        .filter(|((old, new), _)| old != new)
        .map(|((old, new), number)| format!("column {number} from {old:?} to {new:?}"));
    let shown: Vec<_> = changes.by_ref().take(MAX_RENAMES_SHOWN).collect();
    let more = match changes.count() {
        0 => String::new(),
        count => format!(", and {count} more"),
    };
    let start = "empty, repeated or padded names were changed";
    (!shown.is_empty()).then(|| format!("{start}: {}{more}", shown.join(", ")))
}
