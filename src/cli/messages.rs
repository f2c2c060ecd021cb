//! What the program says on standard error.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressStyle};

use super::table::{self, printable};
use crate::lock::lock;
use crate::report::{Event, Summary};
use crate::size;

/// A file smaller than this is downloaded without a word.
const QUIET_DOWNLOAD_BYTES: u64 = 1 << 20;
/// A job that rejects more of its rows ends with a warning that is hard to miss.
const USUAL_REJECTED_SHARE: f64 = 0.01;

pub fn say(text: &str) {
    let lines: Vec<String> = text.lines().map(printable).collect();
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// Shows notices and downloads as they happen.
#[derive(Default)]
pub struct Reporter {
    download: Mutex<Option<ProgressBar>>,
}

impl Reporter {
    pub fn tell(&self, event: Event<'_>) {
        match event {
            Event::Notice(text) => say(&format!("note: {text}")),
            Event::Download { name, done, total }
                if total.is_none_or(|total| total >= QUIET_DOWNLOAD_BYTES) =>
            {
                let mut download = lock(&self.download);
                download.get_or_insert_with(|| start_download(name, total)).set_position(done);
                if let Some(bar) = download.take_if(|_| Some(done) == total) {
                    bar.finish_and_clear();
                }
            }
            Event::Download { .. } => drop(lock(&self.download).take()),
            Event::Rejected(_) | Event::Finished(_) => {}
        }
    }
}

fn start_download(name: &str, total: Option<u64>) -> ProgressBar {
    let size = total.map_or_else(String::new, |total| format!(" ({})", size::display(total)));
    say(&format!("downloading {name}{size}"));
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}");
    match (style, total) {
        (Ok(style), Some(total)) if io::stderr().is_terminal() => {
            ProgressBar::new(total).with_style(style)
        }
        _ => ProgressBar::hidden(),
    }
}

/// Shows the steps of a job that wrote an output, and the rejected rows of any job.
pub fn summary(summary: &Summary) {
    let Summary { read, kept, dropped, rejected, output, steps, .. } = summary;
    if summary.run_folder.is_some() {
        let rows = steps.iter().map(|step| {
            vec![
                step.op.clone(),
                step.rows_in.to_string(),
                step.rows_out.to_string(),
                format!("{:.3}", step.seconds),
            ]
        });
        if !steps.is_empty() {
            say(&table::render(&["step", "rows in", "rows out", "seconds"], rows.collect()));
        }
        for step in steps {
            step.devices.iter().for_each(|device| say(&format!("{} on {device}", step.op)));
        }
        let wrote = if output == kept { String::new() } else { format!("; wrote {output}") };
        let changes = [("added", summary.added), ("merged", summary.merged)].into_iter();
        let changes: String =
            changes.filter(|it| it.1 > 0).map(|(verb, rows)| format!(", {verb} {rows}")).collect();
        say(&format!(
            "read {read}{changes}, kept {kept}, dropped {dropped}, rejected {rejected}{wrote}"
        ));
    }
    if *rejected > 0 {
        let rows = if *rejected == 1 { "row was" } else { "rows were" };
        let place = match &summary.run_folder {
            Some(folder) => format!(", and listed in {}", folder.join("rejected.jsonl").display()),
            None => String::new(),
        };
        let share = summary.rejected_share();
        say(&format!("warning: {rejected} {rows} rejected{place}:"));
        summary.first_rejections.iter().for_each(|rejection| say(&format!("  {rejection}")));
        if *rejected > summary.first_rejections.len() as u64 {
            say("  ...");
        }
        if share > USUAL_REJECTED_SHARE && *rejected > 1 {
            say(&format!(
                "WARNING: {:.1}% OF THE ROWS WERE REJECTED. Check the input. --max-rejected makes this a failure.",
                100.0 * share
            ));
        }
    }
}
