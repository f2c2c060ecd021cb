//! How long a server asks to be left alone.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// From March, so that a leap day comes last.
const MONTHS: [&str; 12] =
    ["Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Jan", "Feb"];
/// From 1 March of the year 0 to 1 January 1970.
const DAYS_TO_EPOCH: i64 = 719_468;
/// More than anyone waits for, and little enough to add to the clock.
const MAX_SECONDS: f64 = 1e9;

/// The pause that a response asks for. `header` gives a header's value, by its name in lower case.
pub fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Option<Duration> {
    let number = |name| header(name)?.trim().parse::<f64>().ok();
    let until = |date| {
        // The server's clock may differ from this one.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs() as i64;
        Some((timestamp(date)? - header("date").and_then(timestamp).unwrap_or(now)) as f64)
    };
    let seconds = (number("retry-after-ms").map(|ms| ms / 1000.0))
        .or_else(|| number("retry-after"))
        .or_else(|| until(header("retry-after")?))?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_SECONDS)).ok()
}

/// Reads a date like `Sun, 06 Nov 1994 08:49:37 GMT`.
fn timestamp(date: &str) -> Option<i64> {
    let parts: Vec<&str> = date.split([' ', ':']).collect();
    let [_, day, month, year, hour, minute, second, "GMT"] = parts[..] else { return None };
    let number = |text: &str| text.parse::<u16>().ok().map(i64::from);
    let month = MONTHS.iter().position(|name| *name == month)? as i64;
    let year = number(year)? - month / 10;
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    let days = days + number(day)? - 1 - DAYS_TO_EPOCH;
    Some(((days * 24 + number(hour)?) * 60 + number(minute)?) * 60 + number(second)?)
}
