//! `dj-sql why`.

mod record;
mod telling;

use datafusion::common::{exec_datafusion_err, plan_datafusion_err};
use dj_sql_core::did_you_mean;
use serde_json::json;

use super::args::{Format, Why};
use super::failure::Failure;
use super::messages::say;
use super::output::{print, print_jsonl};
use super::session::Session;
use super::{catalogue, table};
use crate::frontend::recipe::Recipe;
use crate::insight::rows::Clues;
use crate::insight::run::{Run, Totals};
use crate::insight::story::{Question, ask};
use crate::io::storage::Identity;

pub async fn run(session: &Session, options: &Why, recipe: Option<&Recipe>) -> Result<(), Failure> {
    let resources = &session.engine.resources;
    recipe.inspect(|recipe| recipe.lend_keys(&resources.storage));
    let named = options.run.clone().or(recipe.map(|recipe| recipe.places().1)).unwrap_or_default();
    let run = Run::open(&session.engine, &named)?;
    let Why { field: fields, text, line, position, input: file, .. } = options.clone();
    let file = file.map(|file| (file.clone(), Identity::of(&file)));
    let question = match (&options.step, Clues { file, line, position, fields, text }) {
        (Some(step), _) => Question::Step(step_number(step, &run.totals)?),
        (None, clues) if clues == Clues::default() => {
            return list_steps(&run.totals, session.format);
        }
        (None, clues) => Question::Rows(clues),
    };
    if session.format == Format::Csv {
        return Err(Failure::Usage(plan_datafusion_err!(
            "a row's way is no table. Use --format jsonl."
        )));
    }
    // The ledger has the inputs' paths as the job had them.
    run.home().map(std::env::set_current_dir).transpose()?;
    let answer = ask(&run, &question, options.limit.into(), resources).await?;
    answer.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    let step = match question {
        Question::Rows(_) if answer.stories.is_empty() => {
            return Err(exec_datafusion_err!("no row of the job's inputs fits that").into());
        }
        Question::Rows(_) => None,
        Question::Step(step) => Some(step),
    };
    if session.format == Format::Jsonl {
        answer.stories.iter().try_for_each(|story| print_jsonl(record::line(story)))?;
    } else {
        let heading = step.map(|number| {
            let step = &run.totals.steps[number - 1];
            format!(
                "step {number}, {}: {} rows in, {} out\n",
                table::printable(&step.op),
                step.rows_in,
                step.rows_out
            )
        });
        let stories = answer.stories.iter().map(|story| telling::tell(story, step));
        print(heading.into_iter().chain(stories).collect::<Vec<_>>().join("\n"))?;
    }
    if answer.is_cut {
        say("note: more rows fit. --limit shows more.");
    }
    Ok(())
}

fn step_number(named: &str, totals: &Totals) -> Result<usize, Failure> {
    let steps = totals.steps.iter().zip(1..);
    let found: Vec<usize> = steps
        .filter(|(step, number)| step.op == named || number.to_string() == named)
        .map(|it| it.1)
        .collect();
    Err(Failure::Usage(match found[..] {
        [number] => return Ok(number),
        [] => {
            let advice = did_you_mean(named, totals.steps.iter().map(|step| step.op.as_str()));
            plan_datafusion_err!(
                "the job has {} steps, and none is `{named}`.{advice}",
                totals.steps.len()
            )
        }
        _ => plan_datafusion_err!(
            "the job has {named} more than once. Give its number: one of {found:?}."
        ),
    }))
}

fn list_steps(totals: &Totals, format: Format) -> Result<(), Failure> {
    let steps = totals.steps.iter().zip(1usize..);
    if !matches!(format, Format::Table | Format::Line) {
        let steps = steps.map(|(it, step)| json!({"step": step, "op": it.op, "rows_in": it.rows_in, "rows_out": it.rows_out}));
        return catalogue::records(steps.collect(), format);
    }
    let steps = steps.map(|(it, step)| {
        vec![step.to_string(), it.op.clone(), it.rows_in.to_string(), it.rows_out.to_string()]
    });
    let Totals { read, kept, dropped, rejected, .. } = totals;
    print(table::render(&["step", "operator", "rows in", "rows out"], steps.collect()))?;
    print(format!("read {read}, kept {kept}, dropped {dropped}, rejected {rejected}\n"))?;
    say(
        "note: --step N shows rows that a step has dropped. --field, --text and --line follow one row.",
    );
    Ok(())
}
