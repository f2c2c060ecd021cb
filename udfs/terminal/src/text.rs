//! Measures, cuts and wraps text by the columns that it takes on a terminal.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::escape::printable;

/// No more of a text is looked at for each column, however many marks are piled on its letters.
const BYTES_PER_COLUMN: usize = 16;

/// The columns that a printable text takes.
pub fn width(text: &str) -> usize {
    // Terminals draw no ligatures, which the width of a whole string allows for.
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(str::width).sum() }
}

/// The longest start of a printable text that fits in `room` columns.
fn start(text: &str, room: usize) -> &str {
    let mut used = 0;
    let mut graphemes = text.grapheme_indices(true);
    let overflow = graphemes.find(|(_, grapheme)| {
        used += grapheme.width();
        used > room
    });
    &text[..overflow.map_or(text.len(), |(at, _)| at)]
}

/// `text`, printable, as far as it could fill `room` columns.
pub(crate) fn beginning(text: &str, room: usize) -> String {
    let end = text.floor_char_boundary(room.saturating_add(1).saturating_mul(BYTES_PER_COLUMN));
    printable(&text[..end]) + if end < text.len() { "…" } else { "" }
}

/// `text`, printable and in at most `room` columns.
pub fn shortened(text: &str, room: usize) -> String {
    let text = beginning(text, room);
    match room {
        _ if width(&text) <= room => text,
        0 => String::new(),
        _ => format!("{}…", start(&text, room - 1)),
    }
}

/// A printable text in lines of at most `room` columns, which end at spaces where they can.
/// The last of `most` lines is cut off.
pub fn wrapped(mut text: &str, room: usize, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    loop {
        let mut line = start(text, room);
        if line.len() == text.len() || line.is_empty() || lines.len() + 1 >= most {
            lines.push(shortened(text, room));
            return lines;
        }
        if !text[line.len()..].starts_with(' ') {
            let space = line.rfind(' ').filter(|at| *at > line.len() / 2);
            line = &line[..space.unwrap_or(line.len())];
        }
        lines.push(line.to_owned());
        text = text[line.len()..].strip_prefix(' ').unwrap_or(&text[line.len()..]);
        if text.is_empty() {
            return lines;
        }
    }
}

/// All of `text`, wrapped to end at column `room`, with `indent` spaces before each line.
pub fn paragraphs(text: &str, indent: usize, room: usize) -> String {
    let room = room.saturating_sub(indent).max(8);
    let lines = text.split('\n').flat_map(|line| wrapped(&printable(line), room, usize::MAX));
    // A width in `format!` panics beyond 65,535, and a column's name can be longer.
    let indent = " ".repeat(indent);
    lines.map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n").collect()
}

/// A printable text with spaces on one side, to fill `room` columns.
pub fn padded(text: &str, room: usize, is_flush_right: bool) -> String {
    let padding = " ".repeat(room.saturating_sub(width(text)));
    if is_flush_right { padding + text } else { text.to_owned() + &padding }
}

/// `1234567` as `1,234,567`.
pub fn grouped(count: u64) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// `1,234 rows`, or `1 row`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_by_its_width_and_between_graphemes() {
        assert_eq!(shortened("你好世界你好", 6), "你好…");
        assert_eq!(shortened("👩‍🔬👩‍🔬👩‍🔬", 5), "👩‍🔬👩‍🔬…");
        assert_eq!(shortened("a\x1b[2J\n", 40), "a\\u{1b}[2J\\n");
        assert!(shortened(&"\u{301}".repeat(999), 4).ends_with('…'));
    }

    #[test]
    fn lines_end_at_spaces_or_else_anywhere() {
        assert_eq!(wrapped("one two three four", 9, 9), ["one two", "three", "four"]);
        assert_eq!(wrapped("山里的早晨很凉", 5, 2), ["山里", "的早…"]);
        assert_eq!(paragraphs("one two three\n\nfour", 2, 10), "  one two\n  three\n\n  four\n");
    }

    #[test]
    fn an_indent_can_be_of_any_size() {
        assert_eq!(paragraphs("a", 70_000, usize::MAX), " ".repeat(70_000) + "a\n");
    }

    #[test]
    fn counts_have_separators() {
        let counts = [1, 999, 1000, 1234567].map(|count| counted(count, "row"));
        assert_eq!(counts, ["1 row", "999 rows", "1,000 rows", "1,234,567 rows"]);
    }
}
