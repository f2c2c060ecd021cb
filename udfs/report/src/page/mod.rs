//! The HTML file.

mod bits;
mod describe;
mod gallery;
mod plan;
mod rows;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dj_sql_terminal::escape::printable;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::describe::embedded;
use self::gallery::Gallery;
use self::plan::{Plan, Planned};
use self::rows::Rows;
use crate::wording::clipped;
use crate::{Analysis, Spot, Texts};

/// The page's size, and the most of it for describing steps and for texts. Rows get what
/// those and the pictures leave.
const PAGE_BYTES: usize = 9_950_000;
const STEP_BYTES: usize = 2_000_000;
const TEXT_BYTES: usize = 2_000_000;
/// More than what is added to an example, or to a section, once the rows are chosen.
const ENTRY_BYTES: usize = 80;
const MOST_NOTES: usize = 40;

const BODY: &str = include_str!("../../page/body.html");
const STYLE: &str = include_str!("../../page/style.css");
/// Each comes after those that it imports.
const MODULES: &[&str] = &[
    include_str!("../../page/bits.js"),
    include_str!("../../page/axis.js"),
    include_str!("../../page/bounds.js"),
    include_str!("../../page/load.js"),
    include_str!("../../page/count.js"),
    include_str!("../../page/wording.js"),
    include_str!("../../page/dom.js"),
    include_str!("../../page/charts.js"),
    include_str!("../../page/controls.js"),
    include_str!("../../page/examples.js"),
    include_str!("../../page/recipe.js"),
    include_str!("../../page/figures.js"),
    include_str!("../../page/filter.js"),
    include_str!("../../page/steps.js"),
    include_str!("../../page/funnel.js"),
    include_str!("../../page/overlap.js"),
    include_str!("../../page/main.js"),
];

impl Analysis {
    /// The spots whose texts [`Self::page`] shows, in order. There are at most a few thousand.
    pub fn wanted(&self) -> Vec<Spot> {
        let mut spots = Vec::new();
        for planned in Plan::of(self).steps {
            spots.extend(planned.rows().map(|row| Spot {
                section: planned.section,
                step: planned.index,
                row,
            }));
        }
        spots.sort_unstable();
        spots.dedup();
        spots
    }

    /// One HTML file of under 10 MB, which needs nothing else.
    pub fn page(&self, texts: &Texts) -> String {
        let mut plan = Plan::of(self);
        let (mut steps, mut step_bytes) = (Vec::new(), 0);
        for step in plan.steps.iter().map(describe::step) {
            let size = embedded(&step).len() + 2 * ENTRY_BYTES;
            if step_bytes + size > STEP_BYTES {
                break;
            }
            step_bytes += size;
            steps.push(step);
        }
        plan.steps.truncate(steps.len());

        let count: usize = plan.steps.iter().map(|planned| planned.rows().count()).sum();
        let share = TEXT_BYTES / count.max(1);
        let examples = |planned: &Planned<'_>| -> Vec<Value> {
            planned.rows().map(|row| describe::example(planned, row, texts, share)).collect()
        };
        let mut examples: Vec<Vec<Value>> = plan.steps.iter().map(examples).collect();
        let mut gallery = Gallery::default();
        for (planned, examples) in plan.steps.iter().zip(&mut examples) {
            for (row, example) in planned.rows().zip(examples).filter(|(_, it)| !it.is_null()) {
                let spot = Spot { section: planned.section, step: planned.index, row };
                if let Some(pictures) = texts.pictures.get(&spot) {
                    example["pictures"] = gallery.add(pictures);
                }
            }
        }
        let text_bytes: usize =
            examples.iter().flatten().map(|one| embedded(one).len() + ENTRY_BYTES).sum();

        let notes = self.notes.iter().take(MOST_NOTES).map(|note| printable(&clipped(note, 600)));
        let all_steps: usize = self.sections.iter().map(|section| section.steps.len()).sum();
        let mut data = json!({
            "subject": describe::name(&self.subject),
            "sampling": self.sampling(),
            "notes": notes.collect::<Value>(),
            "totalRows": self.total_rows.max(self.sampled_rows() as u64),
            "sampledRows": self.sampled_rows(),
            "stepsLeftOut": all_steps - steps.len(),
        });
        let frame = document(&embedded(&data), &[]).len() + (plan.flows.len() + 1) * ENTRY_BYTES;
        let left = PAGE_BYTES - frame - step_bytes - text_bytes - gallery.bytes;
        let rows = Rows::within(left / 4 * 3, self, &plan);
        for ((step, planned), examples) in steps.iter_mut().zip(&plan.steps).zip(examples) {
            add_examples(step, planned, examples, &rows.held[planned.section]);
        }
        data["sections"] = rows.held.iter().map(Vec::len).collect();
        data["steps"] = steps.into();
        data["pictures"] = gallery.files.into();
        document(&embedded(&data), &rows.packed)
    }
}

/// `examples` has one for each of the step's rows, and `held` are the rows that the page counts.
fn add_examples(step: &mut Value, planned: &Planned<'_>, examples: Vec<Value>, held: &[usize]) {
    let mut examples = examples.into_iter().zip(planned.rows());
    let mut take = |count: usize| -> Value {
        let placed = examples.by_ref().take(count).map(|(mut example, row)| {
            if !example.is_null() {
                example["row"] = held.binary_search(&(row as usize)).ok().into();
            }
            example
        });
        placed.collect()
    };
    step["examples"] = take(planned.examples.len());
    let clusters =
        planned.clusters.iter().map(|one| json!({"size": one.size, "rows": take(one.rows.len())}));
    step["clusters"] = clusters.collect();
}

/// The modules as one. They import each other only so that they can be checked.
fn script() -> String {
    let mut script = String::new();
    for mut module in MODULES.iter().copied() {
        while let Some((before, import)) = module.split_once("\nimport ") {
            script += before;
            module = import.split_once(';').map_or("", |(_, after)| after);
        }
        script += module;
    }
    script
}

fn document(data: &str, rows: &[u8]) -> String {
    // A browser hashes what it has parsed, which has no carriage returns.
    let (script, style) = (script().replace('\r', ""), STYLE.replace('\r', ""));
    let [script_hash, style_hash] =
        [&script, &style].map(|text| STANDARD.encode(Sha256::digest(text)));
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; \
         base-uri 'none'; form-action 'none'; \
         script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>dj-sql analyze</title>\n<link rel=\"icon\" href=\"data:,\">\n\
         <style>{style}</style>\n</head>\n<body>\n{BODY}\
         <script type=\"application/json\" id=\"data\">{data}</script>\n\
         <script type=\"text/plain\" id=\"rows\">"
    );
    STANDARD.encode_string(rows, &mut page);
    page + &format!("</script>\n<script type=\"module\">{script}</script>\n</body>\n</html>\n")
}
