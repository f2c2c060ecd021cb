//! Keeps data from driving the terminal.

use std::fmt::Write;

/// Whether a terminal would act on it: a control, a line separator, or a change of direction.
pub fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn push(out: &mut String, character: char) {
    match is_active(character) {
        true => out.extend(character.escape_default()),
        false => out.push(character),
    }
}

/// `text` with its [active](is_active) characters spelt out.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|character| push(&mut out, character));
    out
}

/// [`printable`], but its lines stay lines.
pub fn lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// Whole records of CSV, in which only the end of a record is a new line.
pub fn csv(text: &str) -> String {
    let parts = text.split('"').enumerate();
    let parts =
        parts.map(|(index, part)| if index % 2 == 0 { lines(part) } else { printable(part) });
    parts.collect::<Vec<_>>().join("\"")
}

/// JSON lines that mean the same, without active characters.
pub fn jsonl(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => out.push('\n'),
            // JSON has these raw only between its tokens.
            '\t' | '\r' => out.push(' '),
            _ if is_active(character) => _ = write!(out, "\\u{:04x}", character as u32),
            _ => out.push(character),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_overrides_are_spelt_out_and_emoji_are_not() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}\x7f"), r"a\u{1b}[2J\n\u{9b}\u{202e}\u{7f}");
        assert_eq!(printable("👩‍🔬 é 你"), "👩‍🔬 é 你");
    }

    #[test]
    fn csv_and_json_keep_a_record_to_a_line() {
        assert_eq!(csv("a\x07,\"b\"\"\nc\"\nd,e\n"), "a\\u{7},\"b\"\"\\nc\"\nd,e\n");
        assert_eq!(jsonl("{\"a\":\r\"\u{9b}\u{2066}\"}\n"), "{\"a\": \"\\u009b\\u2066\"}\n");
    }
}
