//! Fetches the texts that a page shows, by taking their rows through the steps once more.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::prelude::DataFrame;
use dj_sql_core::Input;
use dj_sql_report::{Analysis, Spot, Texts};

use super::{Rows, sections};
use crate::exec::probe::{Findings, Mode, Seen, Serial};
use crate::insight::{Origin, probe};
use crate::io::picks::Picks;
use crate::resources::Resources;

/// `analysis` has been made of `survey`, which has read `sample`.
pub async fn fetch(
    job: &DataFrame,
    analysis: &Analysis,
    survey: &Findings,
    sample: Arc<Picks>,
    resources: &Resources,
) -> Result<Texts> {
    let (wanted, mut texts): (HashSet<Spot>, _) =
        (analysis.wanted().into_iter().collect(), Texts::default());
    let shown: HashSet<Serial> =
        wanted.iter().map(|spot| Serial { section: spot.section as u32, row: spot.row }).collect();
    let mut origins = HashSet::new();
    for serial in &shown {
        let id = survey
            .origins
            .get(serial.section as usize)
            .and_then(|ids| ids.get(serial.row as usize));
        if let Some(origin) = id.and_then(|id| Origin::among(&survey.files, *id)) {
            texts.origins.insert((serial.section as usize, serial.row), origin.to_string());
            origins.insert(origin);
        }
    }
    // The rows that a step makes depend on all that have reached it.
    let (picks, numbers) = match &survey.origins[..] {
        [ids] => {
            let places: HashSet<_> = origins.iter().map(|it| (&it.file, it.position)).collect();
            let positions: HashSet<_> = origins.iter().map(|it| it.position).collect();
            let picked = ids.iter().zip(0..).filter(|(id, _)| {
                positions.contains(&id.position)
                    && places.contains(&(&survey.files[id.file as usize], id.position))
            });
            (Origin::picks(&origins), Some(picked.map(|(_, number)| number).collect()))
        }
        _ => (sample, None),
    };
    let findings =
        probe(job, picks, Mode::Survey { numbers, shown, text: String::new() }, resources)
            .await?
            .findings;
    for (section, steps) in sections(&findings).enumerate() {
        let (rows, mut latest) = (Rows { section, count: usize::MAX }, HashMap::new());
        for (step, parts) in steps.into_iter().enumerate() {
            let mut calls = parts.iter().filter_map(|part| part.step.gauge.as_ref()?.call.as_ref());
            let reads_text = calls.all(|call| call.function.definition.input.kind != Input::Value);
            let (spot, mut rewritten) =
                (|row: usize| Spot { section, step, row: row as u32 }, HashMap::new());
            for (row, seen) in rows.seen(parts) {
                if let Seen::Shown(shown) = seen
                    && !shown.pictures.is_empty()
                    && wanted.contains(&spot(row))
                {
                    texts.pictures.insert(spot(row), shown.pictures.clone());
                }
                // Of the fields that one step rewrites, the first that changes is shown.
                if let Seen::Shown(shown) = seen
                    && let Some(input) =
                        shown.input.as_ref().filter(|_| !rewritten.contains_key(&row))
                    && (reads_text || !latest.contains_key(&row))
                {
                    latest.insert(row, input);
                    rewritten.extend(
                        shown.rewritten.as_ref().filter(|it| *it != input).map(|it| (row, it)),
                    );
                }
            }
            let copied = |(row, text): (&usize, &&String)| {
                wanted.contains(&spot(*row)).then(|| (spot(*row), (*text).clone()))
            };
            texts.at.extend(latest.iter().filter_map(copied));
            texts.after.extend(rewritten.iter().filter_map(copied));
            latest.extend(rewritten);
        }
    }
    Ok(texts)
}
