//! Makes steps as the engine would, with the verdicts of the real `Bounds`.

use dj_sql_core::Ends;
use dj_sql_report::{Analysis, End, Range, Section, Statistic, Step, Texts, Values, Work};
use serde_json::json;

pub const NO_LIMIT: f64 = i64::MAX as f64;

pub fn range(min: f64, max: f64) -> Range {
    let end = |name: &str, value| End {
        argument: Some(name.to_owned()),
        is_integer: false,
        value,
        is_closed: true,
    };
    Range {
        min: end("min", min),
        max: end("max", max),
        is_reversed: false,
        needs_all: false,
        fail_anyway: Vec::new(),
    }
}

pub fn numbers(values: impl IntoIterator<Item = f64>) -> Values {
    Values::Numbers(values.into_iter().map(Some).collect())
}

pub fn statistic(name: &str, values: Values, range: Option<Range>) -> Statistic {
    Statistic { name: name.to_owned(), values, is_count: false, range }
}

pub fn verdicts(values: &Values, range: &Range) -> Vec<bool> {
    let ends = json!({
        "min_closed_interval": range.min.is_closed,
        "max_closed_interval": range.max.is_closed,
        "reversed_range": range.is_reversed,
    });
    let ends: Ends = serde_json::from_value(ends).unwrap();
    let bounds = ends.of(range.min.value..=range.max.value).needing_all(range.needs_all);
    let mut passes: Vec<bool> = match values {
        Values::Numbers(all) => {
            all.iter().map(|one| one.is_some_and(|one| bounds.keeps(one))).collect()
        }
        Values::Lists(all) => {
            all.iter().map(|one| one.as_ref().is_some_and(|one| bounds.keeps_list(one))).collect()
        }
        Values::Labels(_) => panic!("labels have no range"),
    };
    range.fail_anyway.iter().for_each(|row| passes[*row as usize] = false);
    passes
}

pub fn step(op: &str, work: Work) -> Step {
    Step {
        number: 0,
        op: op.to_owned(),
        rejected: Vec::new(),
        quota: None,
        has_pictures: false,
        work,
    }
}

/// The last statistic has the range.
pub fn filter(op: &str, statistics: Vec<Statistic>) -> Step {
    let last = statistics.last().unwrap();
    let passes = verdicts(&last.values, last.range.as_ref().unwrap());
    step(op, Work::Filters { statistics, passes })
}

pub fn simple_filter(values: Values, range: Range) -> Step {
    filter("some_filter", vec![statistic("score", values, Some(range))])
}

pub fn section(rows: usize, steps: Vec<Step>) -> Section {
    Section { bytes: vec![10; rows], rejected: Vec::new(), steps }
}

pub fn analysis(mut sections: Vec<Section>) -> Analysis {
    let steps = sections.iter_mut().flat_map(|section| &mut section.steps);
    steps.zip(1..).for_each(|(step, number)| step.number = number);
    let total_rows = sections[0].bytes.len() as u64;
    Analysis { subject: "recipe.yaml".to_owned(), total_rows, seed: 7, notes: Vec::new(), sections }
}

/// The texts that the analysis wants, by what `text` gives for a row before and after the first step.
pub fn texts(analysis: &Analysis, text: impl Fn(usize, bool) -> String) -> Texts {
    let mut texts = Texts::default();
    for spot in analysis.wanted() {
        texts.at.insert(spot, text(spot.row as usize, spot.step > 0));
        if matches!(analysis.sections[spot.section].steps[spot.step].work, Work::Maps { .. }) {
            texts.after.insert(spot, text(spot.row as usize, true));
        }
        texts.origins.insert((spot.section, spot.row), format!("docs.jsonl:{}", spot.row + 1));
    }
    texts
}

/// A number from 0 to below 1 that looks random.
pub fn chance(row: usize, salt: usize) -> f64 {
    let mut bits = (row as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (salt as u64) << 20;
    for _ in 0..2 {
        bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    }
    (bits >> 11) as f64 / (1u64 << 53) as f64
}
