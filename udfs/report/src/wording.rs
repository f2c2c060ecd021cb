//! Numbers and names, written for people.

use dj_sql_terminal::text::grouped;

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

/// The text's first so many characters, and an ellipsis if it has more.
pub(crate) fn clipped(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
