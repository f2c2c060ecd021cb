//! The analyses that several tests use.

use std::collections::HashMap;

use dj_sql_report::{Analysis, Range, Section, Statistic, Texts, Values, Work};

use crate::steps::*;

/// As in tests/browser/report_page.py.
pub const HOSTILE: &str = r#"</script><img src=x onerror="document.title=`broken`"><!--<script>"#;

fn bell(row: usize, salt: usize) -> f64 {
    (0..12).map(|part| chance(row, 12 * salt + part)).sum::<f64>() - 6.0
}

/// The row that this one is a copy of, or itself.
fn original(row: usize) -> usize {
    match row {
        _ if row.is_multiple_of(50) => 0,
        _ if row % 10 == 1 => row % 400,
        _ => row,
    }
}

fn document(row: usize, is_cleaned: bool) -> String {
    const WORDS: [&str; 12] = [
        "the",
        "river",
        "of",
        "stone",
        "and",
        "harvest",
        "a",
        "lantern",
        "quietly",
        "北方的河流",
        "map",
        "in",
    ];
    let row = original(row);
    if row == 0 {
        return format!("{HOSTILE} {}", "and so on ".repeat(15));
    }
    let count = (4.2 + 1.1 * bell(row, 1)).exp() as usize + 1;
    let mut words: Vec<&str> =
        (0..count).map(|word| WORDS[(12.0 * chance(row, word)) as usize]).collect();
    if row % 7 == 3 {
        words.insert(count / 2, if is_cleaned { "" } else { "https://example.com/some/page" });
    }
    words.join(" ")
}

fn named(mut range: Range, min: &str, max: &str, is_integer: bool) -> Option<Range> {
    (range.min.argument, range.max.argument) = (Some(min.to_owned()), Some(max.to_owned()));
    (range.min.is_integer, range.max.is_integer) = (is_integer, is_integer);
    Some(range)
}

/// A mapper, three filters and a deduplicator, on a fortieth of the data.
pub fn ordinary(rows: usize) -> (Analysis, Texts) {
    let [before, after] = [false, true]
        .map(|is_cleaned| (0..rows).map(|row| document(row, is_cleaned)).collect::<Vec<_>>());
    let sizes = |texts: &[String]| texts.iter().map(|text| text.len() as u32).collect();
    let changed = before.iter().zip(&after).map(|(before, after)| before != after).collect();
    let words = numbers(after.iter().map(|text| text.split_whitespace().count() as f64));
    let words =
        statistic("num_words", words, named(range(20.0, NO_LIMIT), "min_num", "max_num", true));
    let ratios = numbers((0..rows).map(|row| {
        if original(row) == 0 { 0.1 } else { 0.17 * (0.3 * bell(original(row), 2)).exp() }
    }));
    let ratios = statistic(
        "special_char_ratio",
        ratios,
        named(range(0.0, 0.25), "min_ratio", "max_ratio", false),
    );
    let language = |row| {
        ["en", "zh", "de", "fr"]
            [(4.0 * chance(original(row), 9001).powi(12) * original(row).min(1) as f64) as usize]
    };
    let mut confident = range(0.8, f64::INFINITY);
    confident.fail_anyway =
        (0..rows).filter(|row| language(*row) != "en").map(|row| row as u32).collect();
    (confident.min.argument, confident.max.argument) = (Some("min_score".to_owned()), None);
    let scores = numbers((0..rows).map(|row| {
        1.0 - (0.06 * bell(original(row), 3).powi(2)).min(0.9) * original(row).min(1) as f64
    }));
    let languages = Values::Labels((0..rows).map(|row| Some(language(row).to_owned())).collect());
    let mut steps = vec![
        step("clean_links_mapper", Work::Maps { bytes: sizes(&after), changed }),
        filter("words_num_filter", vec![Statistic { is_count: true, ..words }]),
        filter("special_characters_filter", vec![ratios]),
        filter(
            "language_id_score_filter",
            vec![
                statistic("lang", languages, None),
                statistic("lang_score", scores, Some(confident)),
            ],
        ),
    ];
    let rejected: Vec<u32> = (5..rows as u32).step_by(1000).collect();
    let mut firsts = HashMap::new();
    let mut removed = Vec::new();
    for row in (0..rows).filter(|row| !rejected.contains(&(*row as u32))) {
        if steps
            .iter()
            .all(|step| !matches!(&step.work, Work::Filters { passes, .. } if !passes[row]))
        {
            let first = *firsts.entry(original(row)).or_insert(row);
            removed.extend((first != row).then_some((row as u32, Some(first as u32))));
        }
    }
    steps.push(step("document_deduplicator", Work::Chooses { removed }));
    let analysis = analysis(vec![Section { bytes: sizes(&before), rejected, steps }]);
    let analysis = Analysis { total_rows: 40 * rows as u64, ..analysis };
    let texts = texts(&analysis, document);
    (analysis, texts)
}

/// Every kind of value and range, with hostile names. Each filter keeps most rows.
pub fn awkward() -> (Analysis, Texts) {
    const ROWS: usize = 2000;
    let each = |value: &dyn Fn(usize) -> f64| numbers((0..ROWS).map(value));
    let odd = |row: usize, salt| match (100.0 * chance(row, salt)) as usize {
        0 => f64::NAN,
        1 => f64::INFINITY,
        2 => f64::NEG_INFINITY,
        3 => -0.0,
        _ => (40.0 * bell(row, salt)).round() / 10.0,
    };
    let lists = |salt: usize| {
        let list = |row: usize| (0..row % 4).map(|index| odd(row, salt + index)).collect();
        Values::Lists((0..ROWS).map(|row| (row % 97 != 0).then(|| list(row))).collect())
    };
    let open = |mut range: Range| {
        (range.min.is_closed, range.max.is_closed) = (false, false);
        range
    };
    let reversed = |range| Range { is_reversed: true, ..range };
    let mut whole = range(1.0, NO_LIMIT);
    (whole.min.is_integer, whole.max.is_integer) = (true, true);
    let labels =
        (0..ROWS).map(|row| (row % 9 > 0).then(|| format!("{}\u{1b}[2J{HOSTILE}", row % 30)));
    let labels = statistic(HOSTILE, Values::Labels(labels.collect()), None);
    let mut steps = vec![
        step(
            HOSTILE,
            Work::Maps {
                bytes: (0..ROWS as u32).map(|row| row % 21).collect(),
                changed: vec![true; ROWS],
            },
        ),
        simple_filter(each(&|row| odd(row, 1)), open(range(-8.0, 7.5))),
        simple_filter(each(&|row| odd(row, 2)), reversed(range(0.0, 0.5))),
        simple_filter(each(&|row| odd(row, 3)), reversed(open(range(3.0, 3.3)))),
        simple_filter(lists(10), range(-7.0, f64::INFINITY)),
        simple_filter(lists(20), Range { needs_all: true, ..range(-NO_LIMIT, 9.0) }),
        simple_filter(lists(30), Range { needs_all: true, ..reversed(open(range(1.0, 1.2))) }),
        simple_filter(each(&|_| 4.0), range(0.0, 4.0)),
        simple_filter(each(&|row| chance(row, 4).powi(-4) - 0.5), whole),
        simple_filter(each(&|row| 1e-8 * chance(row, 5)), range(1.234567e-10, 1.0)),
        filter(
            "labelling_filter",
            vec![
                labels,
                statistic(
                    "score",
                    each(&|row| f64::MAX * (2.0 * chance(row, 6) - 1.0)),
                    Some(range(f64::NEG_INFINITY, f64::INFINITY)),
                ),
            ],
        ),
        step(
            "unmeasured_filter",
            Work::Filters {
                statistics: Vec::new(),
                passes: (0..ROWS).map(|row| row % 11 > 0).collect(),
            },
        ),
    ];
    steps[0].rejected = vec![3, 4];
    steps[3].rejected = (4..ROWS as u32).step_by(37).collect();
    let analysis = analysis(vec![section(ROWS, steps)]);
    let analysis = Analysis {
        subject: HOSTILE.repeat(4),
        notes: vec![format!("\u{1b}[31m{HOSTILE}")],
        ..analysis
    };
    let texts = texts(&analysis, |row, is_cleaned| {
        let middle = if is_cleaned { " ".to_owned() } else { format!("\t\n{}", "#".repeat(500)) };
        format!("{HOSTILE}\u{0}\u{202e}{middle}{row}")
    });
    (analysis, texts)
}

/// Ten rows that become thirty.
pub fn split() -> Analysis {
    let counting =
        |rows: u32| simple_filter(numbers((0..rows).map(f64::from)), range(2.0, NO_LIMIT));
    let first = section(10, vec![counting(10), step("text_chunk_mapper", Work::Reshapes)]);
    analysis(vec![first, section(30, vec![counting(30)])])
}

/// Filters whose values do not compress. The first keeps the later half of the rows.
pub fn large(rows: usize, filters: usize) -> Analysis {
    let mut steps = vec![simple_filter(
        numbers((0..rows).map(|row| row as f64)),
        range(rows as f64 / 2.0, NO_LIMIT),
    )];
    let noise =
        |salt| simple_filter(numbers((0..rows).map(|row| chance(row, salt))), range(0.001, 1.0));
    steps.extend((1..filters).map(noise));
    analysis(vec![section(rows, steps)])
}
