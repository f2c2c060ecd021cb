//! What the program says on standard error.

use std::sync::atomic::{AtomicBool, Ordering};

use dj_sql_terminal::style::Style;

use super::screen::{self, Stream};
use super::table::{self, printable, shortened};
use crate::exec::dropped;
use crate::exec::finish::REJECTED;
use crate::report::{StepSummary, Summary};

/// A job that rejects more of its rows ends with a warning that is hard to miss.
const USUAL_REJECTED_SHARE: f64 = 0.01;
const NOTE: &str = "note:";
const LABELS: [(&str, Style); 4] = [
    ("error:", Style::Error),
    ("warning:", Style::Warning),
    ("WARNING:", Style::Warning),
    (NOTE, Style::Strong),
];
/// What the table of steps needs beside its operators, for counts of up to ten digits.
const COUNTS_WIDTH: usize = 42;

static IS_QUIET: AtomicBool = AtomicBool::new(false);

pub fn set_quiet(is_quiet: bool) {
    IS_QUIET.store(is_quiet, Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

/// Says `text`, made printable. Its label is coloured, and `--quiet` leaves out one that is a `note:`.
pub fn say(text: &str) {
    if is_quiet() && text.starts_with(NOTE) {
        return;
    }
    // DataFusion indents with tabs.
    let text = text.replace("\n\t", "\n  ");
    let mut text = text.lines().map(printable).collect::<Vec<_>>().join("\n") + "\n";
    if let Some((label, style)) = LABELS.iter().find(|(label, _)| text.starts_with(label)) {
        text.replace_range(..label.len(), &Stream::Err.palette().paint(*style, label));
    }
    screen::tell(&text);
}

fn steps(steps: &[StepSummary]) -> String {
    let room = Stream::Err.room().saturating_sub(COUNTS_WIDTH).max(24);
    let row = |(number, step): (usize, &StepSummary)| {
        vec![
            number.to_string(),
            shortened(&step.op, room),
            step.rows_in.to_string(),
            step.rows_out.to_string(),
            format!("{:.3}", step.seconds),
        ]
    };
    table::render(
        &["step", "operator", "rows in", "rows out", "seconds"],
        (1..).zip(steps).map(row).collect(),
    )
}

/// Shows the steps of a job that wrote an output, and the rejected rows of any job.
pub fn summary(summary: &Summary) {
    let Summary { read, kept, dropped, rejected, output, steps, .. } = summary;
    if summary.run_folder.is_some() && !is_quiet() {
        if !steps.is_empty() {
            say(&self::steps(steps));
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
        let ledger = summary.run_folder.iter().map(|folder| folder.join(dropped::NAME));
        for ledger in ledger.filter(|it| *dropped > 0 && it.exists()) {
            say(&format!(
                "{} lists the dropped rows, and `dj-sql why` explains them",
                ledger.display()
            ));
        }
    }
    if let Some(llm) = summary.llm.filter(|_| !is_quiet()) {
        say(&format!("language models: {llm}"));
    }
    if *rejected > 0 {
        let rows = if *rejected == 1 { "row was" } else { "rows were" };
        let place = match &summary.run_folder {
            Some(folder) => format!(", and listed in {}", folder.join(REJECTED).display()),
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
