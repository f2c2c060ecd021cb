//! `dj-sql process --dry-run`.

use std::ffi::CString;
use std::num::NonZeroUsize;
use std::path::Path;

use datafusion::common::{Result, exec_err};
use dj_sql_terminal::text::counted;
use indexmap::IndexSet;

use super::args::Format;
use super::failure::Failure;
use super::messages::say;
use super::output::print;
use super::session::Session;
use super::{catalogue, table};
use crate::frontend::recipe::Recipe;
use crate::insight::estimate::{Estimate, LlmEstimate};
use crate::io::storage::address;
use crate::io::write_error;
use crate::operators::{Call, assets};
use crate::settings::Settings;
use crate::size;

const ROWS: usize = 20_000;
const ROWS_WITH_A_MODEL: usize = 256;
const ROWS_WITH_A_SERVER: usize = 64;

pub async fn run(
    session: &Session,
    recipe: &mut Recipe,
    rows: Option<NonZeroUsize>,
    seed: u64,
) -> Result<(), Failure> {
    let (output, run_folder) = recipe.places();
    [output.parent().unwrap_or(&output), &run_folder].into_iter().try_for_each(check_writable)?;
    let had_draws = recipe.forget_draws();
    let asking = Vec::from_iter(recipe.calls().filter(|it| it.asks_a_server()).map(Call::operator));
    let usual = match recipe.calls().any(Call::runs_on_device) {
        _ if !asking.is_empty() => ROWS_WITH_A_SERVER,
        true => ROWS_WITH_A_MODEL,
        false => ROWS,
    };
    let (sample, resources) = ((rows.map_or(usual, usize::from), seed), &session.engine.resources);
    let estimate = session
        .with_job(recipe, true, async |job| {
            Ok(Estimate::of(&job, sample, &asking, resources).await?)
        })
        .await?;
    for rejection in &estimate.sample.first_rejections {
        say(&format!("warning: a row would be rejected: {rejection}"));
    }
    check_rejected(
        &estimate,
        recipe,
        &Settings::of(session.engine.session().state().config_options()),
    )?;
    match session.format {
        Format::Table | Format::Line => print(describe(&estimate, recipe, seed)),
        format => catalogue::records(
            vec![serde_json::to_value(&estimate).map_err(std::io::Error::from)?],
            format,
        ),
    }?;
    if had_draws {
        say(
            "warning: the figures are for each row taken once, without the sources' weights or max_sample_num",
        );
    }
    Ok(())
}

/// Fails if the job would, for the rows that it rejects.
fn check_rejected(estimate: &Estimate, recipe: &Recipe, settings: &Settings) -> Result<()> {
    let Estimate { rows, rejected, sample, unreadable, .. } = estimate;
    let share = *rejected as f64 / (*rows).max(1) as f64;
    if *rejected > 0 && sample.kept + sample.dropped == 0 {
        exec_err!("every row would be rejected")
    } else if *unreadable > 0 && !recipe.skips_bad_rows() {
        exec_err!(
            "{} cannot be read, and skip_op_error is false, so the job would fail",
            counted(*unreadable, "row")
        )
    } else if share.min(1.0) > settings.max_rejected {
        exec_err!(
            "{:.2}% of the rows would be rejected, which is more than max_rejected allows",
            100.0 * share
        )
    } else {
        Ok(())
    }
}

/// Fails if nothing could be created in `folder`, and creates nothing itself.
fn check_writable(folder: &Path) -> Result<()> {
    let whole = Path::new(".").join(folder);
    let Some(existing) =
        whole.ancestors().find(|it| it.exists()).filter(|_| address(folder).is_none())
    else {
        return Ok(());
    };
    let name = CString::new(existing.as_os_str().as_encoded_bytes())
        .map_err(|it| write_error(folder, it))?;
    // SAFETY: the name ends with a zero, and outlives the call.
    match unsafe { libc::access(name.as_ptr(), libc::W_OK) } {
        0 => Ok(()),
        _ => Err(write_error(folder, std::io::Error::last_os_error())),
    }
}

fn describe(estimate: &Estimate, recipe: &Recipe, seed: u64) -> String {
    let Estimate { input_files, sampled_files, rows, kept, rejected, sample, .. } = estimate;
    let steps = sample.steps.iter().zip(1..).map(|(step, number)| {
        let devices: Vec<&str> = step.devices.iter().map(|it| &*it.device).collect();
        let place = if devices.is_empty() { "cpu".to_owned() } else { devices.join(", ") };
        vec![
            format!("{number}"),
            step.op.clone(),
            step.rows_in.to_string(),
            step.rows_out.to_string(),
            place,
        ]
    });
    let mut text =
        table::render(&["step", "operator", "rows in", "rows out", "runs on"], steps.collect());
    let needed: IndexSet<String> =
        assets(recipe.calls()).into_iter().map(|(_, asset)| asset.name()).collect();
    let (about, drawn) = match sampled_files == input_files {
        true => ("", String::new()),
        false => ("about ", format!(" from {sampled_files} of the files")),
    };
    let (files, bytes) =
        (counted(*input_files as u64, "file"), size::display(estimate.input_bytes));
    let needed = if needed.is_empty() {
        "none needed".to_owned()
    } else {
        Vec::from_iter(needed).join(", ")
    };
    let share = 100.0 * *kept as f64 / (*rows).max(1) as f64;
    let margin = margin(estimate).map(|it| format!(" ± {:.1}", 100.0 * it)).unwrap_or_default();
    let lines = [
        ("input", format!("{about}{} in {files}, {bytes}", counted(*rows, "row"))),
        ("assets", needed),
        ("sample", format!("{}, drawn{drawn} with seed {seed}", counted(sample.read, "row"))),
        ("kept", format!("{share:.1}%{margin}, about {}", counted(*kept, "row"))),
        ("rejected", format!("about {}", counted(*rejected, "row"))),
        ("time", format!("about {}", duration(estimate.seconds))),
        ("output", format!("about {}", size::display(estimate.output_bytes))),
    ];
    text.push('\n');
    text.extend(lines.map(|(name, value)| format!("{name:<10}{}\n", table::printable(&value))));
    if let Some(LlmEstimate { requests, prompt_tokens, completion_tokens }) = estimate.llm {
        let requests = counted(requests, "request");
        text += &format!(
            "llm       about {requests}, {prompt_tokens} tokens in and {completion_tokens} out\n"
        );
    }
    for step in &estimate.uncertain_steps {
        let op = sample.steps.get(step - 1).map_or("", |it| &it.op);
        text += &format!(
            "\nStep {step}, {op}, compares rows. On all of them it keeps another share than on the sample, which can be far from these figures.\n"
        );
    }
    text
}

/// Agresti and Coull's 95% interval of the share kept, if only the luck of the draw makes that uncertain.
fn margin(Estimate { rows, unreadable, sample, uncertain_steps, .. }: &Estimate) -> Option<f64> {
    let unseen = 1.0 - sample.read as f64 / rows.saturating_sub(*unreadable) as f64;
    let (trials, passed) = (sample.read as f64 + 4.0, sample.kept as f64 + 2.0);
    let is_binomial = unseen > 0.0 && sample.added == 0 && uncertain_steps.is_empty();
    is_binomial.then(|| 2.0 * (passed * (trials - passed) / trials.powi(3) * unseen).sqrt())
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{seconds:.1} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
