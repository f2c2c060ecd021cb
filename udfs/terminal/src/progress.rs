//! How far a job is, for a terminal or a log.

use std::time::Duration;

use crate::escape::printable;
use crate::style::{Palette, Style};
use crate::text::{counted, shortened, width};

/// The narrowest bar that is drawn, and the widest.
const BAR: (usize, usize) = (8, 40);
/// The columns that are kept for the percentage and the time.
const FIGURES: usize = 22;

/// What there is to say of a job.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    /// What it is doing.
    pub activity: String,
    /// The bytes that it has got through, if it is getting through any.
    pub done: Option<u64>,
    /// All of them, if that is known.
    pub total: Option<u64>,
    /// Bytes in a second.
    pub rate: Option<f64>,
    /// The rows that have passed every step so far.
    pub kept: Option<u64>,
    /// Each device, and the share of the time in which it has had work.
    pub devices: Vec<(String, f64)>,
    /// How long it has run.
    pub elapsed: Duration,
}

/// `45s`, `3m 05s` or `2h 10m`.
fn duration(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

impl Progress {
    fn share(&self) -> Option<f64> {
        Some((self.done? as f64 / self.total.filter(|total| *total > 0)? as f64).min(1.0))
    }

    fn title(&self) -> String {
        let percent = self.share().map(|share| format!(" {:.0}%", (100.0 * share).floor()));
        printable(&self.activity) + &percent.unwrap_or_default()
    }

    fn time(&self) -> String {
        let left = || {
            let seconds = self.total?.saturating_sub(self.done?) as f64 / self.rate?;
            Duration::try_from_secs_f64(seconds.ceil()).ok()
        };
        match left() {
            Some(left) => format!("{} left", duration(left)),
            None => format!("{} so far", duration(self.elapsed)),
        }
    }

    fn figures(&self, size: fn(u64) -> String) -> Vec<String> {
        let bytes = self.done.map(|done| match self.total {
            Some(total) => format!("{} of {}", size(done.min(total)), size(total)),
            None => size(done),
        });
        let rate = self.done.and(self.rate).map(|rate| format!("{}/s", size(rate as u64)));
        let kept = self.kept.map(|rows| format!("{} kept", counted(rows, "row")));
        let devices =
            self.devices.iter().map(|(name, busy)| format!("{name} {:.0}% busy", 100.0 * busy));
        [bytes, rate, kept].into_iter().flatten().chain(devices).collect()
    }

    /// For a log. `size` writes a number of bytes.
    pub fn plain(&self, size: fn(u64) -> String) -> String {
        [vec![self.title(), self.time()], self.figures(size)].concat().join(", ")
    }

    /// For a terminal, in lines of at most `room` columns. The first has a bar, if there is room.
    pub fn lines(&self, size: fn(u64) -> String, room: usize, palette: Palette) -> Vec<String> {
        let mut head = shortened(&format!("{}  {}", self.title(), self.time()), room);
        // Not all that is free, or it would twitch as the numbers change their lengths.
        let length =
            room.saturating_sub((width(&self.activity) + FIGURES).max(width(&head) + 1)).min(BAR.1);
        if let Some(share) = self.share().filter(|_| length >= BAR.0) {
            let filled = (share * length as f64) as usize;
            let done = palette.paint(Style::Function, &"█".repeat(filled));
            let left = palette.paint(Style::Faint, &"░".repeat(length - filled));
            head = format!("{done}{left} {head}");
        }
        let mut lines = vec![head];
        for figure in self.figures(size) {
            match lines[1..].last_mut().filter(|line| width(line) + 2 + width(&figure) <= room) {
                Some(line) => line.extend(["  ", &figure]),
                None => lines.push(shortened(&figure, room)),
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(bytes: u64) -> String {
        format!("{bytes} B")
    }

    fn halfway() -> Progress {
        Progress {
            activity: "reading".to_owned(),
            done: Some(500),
            total: Some(1000),
            rate: Some(4.0),
            kept: Some(1234),
            devices: vec![("cuda:0".to_owned(), 0.97)],
            elapsed: Duration::from_secs(7),
        }
    }

    #[test]
    fn it_says_only_what_is_known() {
        let all =
            "reading 50%, 2m 05s left, 500 B of 1000 B, 4 B/s, 1,234 rows kept, cuda:0 97% busy";
        assert_eq!(halfway().plain(size), all);
        let endless = Progress { total: None, kept: None, devices: Vec::new(), ..halfway() };
        assert_eq!(endless.plain(size), "reading, 7s so far, 500 B, 4 B/s");
    }

    #[test]
    fn it_fits_any_terminal_and_loses_no_figure() {
        let lines = |room| halfway().lines(size, room, Palette::default());
        assert!((0..200).all(|room| lines(room).iter().all(|line| width(line) <= room)));
        let expected = [
            "█████░░░░░░ reading 50%  2m 05s left",
            "500 B of 1000 B  4 B/s  1,234 rows kept",
            "cuda:0 97% busy",
        ];
        assert_eq!(lines(40), expected);
    }
}
