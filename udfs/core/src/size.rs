//! Amounts of memory, as people write and read them.

/// [`parse`] for a number or a text.
pub fn of_value(value: &serde_json::Value, unit: u64) -> Result<u64, String> {
    parse(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), unit)
}

/// The bytes in `512M`, `1.5GB` or `2 GiB`. Units are binary; a bare number counts in `unit`.
pub fn parse(text: &str, unit: u64) -> Result<u64, String> {
    let text = text.trim();
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match suffix.to_ascii_lowercase().as_str() {
        "" => Some(unit),
        "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        "t" | "tb" | "tib" => Some(1 << 40),
        "p" | "pb" | "pib" => Some(1 << 50),
        "eb" | "eib" => Some(1 << 60),
        _ => None,
    };
    match (number.trim().parse::<f64>(), unit) {
        (Ok(number), Some(unit)) if number >= 0.0 => Ok((number * unit as f64) as u64),
        _ => Err(format!("expected a size such as 512MB or 1.5GB, found `{text}`")),
    }
}

/// `bytes` in the largest binary unit that it fills.
pub fn display(bytes: u64) -> String {
    let units = [("TiB", 1u64 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    match units.into_iter().find(|(_, unit)| bytes >= *unit) {
        Some((name, unit)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} B"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_say_what_they_mean() {
        assert_eq!(parse("0.5KB", 1), Ok(512));
        assert_eq!(parse("1.5 GiB", 1), Ok(3 << 29));
        assert_eq!(parse("2", 1 << 30), Ok(2 << 30));
        assert!(parse("-1G", 1).is_err() && parse("lots", 1).is_err() && parse("", 1).is_err());
        assert_eq!(display(3 << 29), "1.5 GiB");
    }
}
