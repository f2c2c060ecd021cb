//! Numbers and names, written for people.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A share that reads as 0% or 100% only if it is.
pub(crate) fn percent(part: usize, whole: usize) -> String {
    match part {
        _ if whole == 0 => "-".to_owned(),
        0 => "0%".to_owned(),
        _ if part == whole => "100%".to_owned(),
        _ if part * 1000 < whole => "<0.1%".to_owned(),
        _ if part < whole && part * 1000 > whole * 999 => ">99.9%".to_owned(),
        _ => format!("{:.1}%", 100.0 * part as f64 / whole as f64),
    }
}

pub(crate) fn size(bytes: u64) -> String {
    let (mut size, mut unit) = (bytes as f64, "B");
    for larger in ["kB", "MB", "GB", "TB"] {
        if size >= 999.95 {
            (size, unit) = (size / 1000.0, larger);
        }
    }
    format!("{size:.*} {unit}", usize::from(unit != "B"))
}

/// C's `%g`, with so many significant digits.
pub(crate) fn general(number: f64, digits: usize) -> String {
    let scientific = format!("{number:.*e}", digits - 1);
    let Some((mantissa, exponent)) = split_exponent(&scientific) else {
        return scientific.to_lowercase();
    };
    let trim = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    if (-4..digits as i32).contains(&exponent) {
        trim(&format!("{number:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trim(mantissa))
    }
}

/// Python's `repr` of a float.
pub(crate) fn python(number: f64) -> String {
    match split_exponent(&format!("{number:e}")) {
        Some((mantissa, exponent)) if !(-4..16).contains(&exponent) => {
            format!("{mantissa}e{exponent:+03}")
        }
        _ => format!("{number:?}").to_lowercase(),
    }
}

fn split_exponent(scientific: &str) -> Option<(&str, i32)> {
    let (mantissa, exponent) = scientific.split_once('e')?;
    Some((mantissa, exponent.parse().ok()?))
}

/// A measured value, to about four digits.
pub(crate) fn short(number: f64) -> String {
    if (1e3..1e12).contains(&number.abs()) {
        format!("{}{}", if number < 0.0 { "-" } else { "" }, grouped(number.abs().round() as u64))
    } else {
        general(number + 0.0, 4)
    }
}

/// The text with escapes for what a terminal would act on or reorder.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::new();
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}

/// The text in at most so many columns.
pub(crate) fn fitted(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// The text's first so many characters, and an ellipsis if it has more.
pub(crate) fn clipped(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The text, with spaces before or after it to make it so wide.
pub(crate) fn padded(text: &str, columns: usize, is_left: bool) -> String {
    let spaces = " ".repeat(columns.saturating_sub(text.width()));
    if is_left { format!("{text}{spaces}") } else { format!("{spaces}{text}") }
}
