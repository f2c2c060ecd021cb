use dj_sql_report::{Analysis, Section, Texts, Values, Work};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::samples::{HOSTILE, awkward, large, ordinary};
use crate::steps::*;

const LIMIT: usize = 10_000_000;

fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

/// Each of its bytes takes six in the page.
fn costly(_: usize, is_cleaned: bool) -> String {
    if is_cleaned { "<" } else { "\u{1}" }.repeat(3000)
}

#[test]
fn many_rows_with_costly_texts_are_thinned_to_fit() {
    let analysis = large(200_000, 32);
    let page = analysis.page(&texts(&analysis, costly));
    assert!((LIMIT * 9 / 10..LIMIT).contains(&page.len()), "{}", page.len());
    let held = data(&page)["sections"][0].as_u64().unwrap();
    assert!((100_000..200_000).contains(&held), "{held}");
}

#[test]
fn a_sample_of_the_default_size_is_held_whole() {
    let analysis = large(200_000, 18);
    let page = analysis.page(&texts(&analysis, costly));
    assert!(page.len() < LIMIT);
    assert_eq!(data(&page)["sections"][0], 200_000);
}

#[test]
fn thousands_of_steps_with_huge_names_fit() {
    let name = "<".repeat(1000);
    let labels = Values::Labels((0..20).map(|row| Some(format!("{row}{name}"))).collect());
    let score = statistic(&name, numbers((0..20).map(f64::from)), Some(range(1.0, 15.0)));
    let one = filter(&name, vec![statistic(&name, labels, None), score]);
    let analysis = analysis(vec![section(20, vec![one; 1500])]);
    let analysis =
        Analysis { subject: name.repeat(3000), notes: vec![name.clone(); 3000], ..analysis };
    assert!(analysis.wanted().len() <= 2400);
    let mut texts = texts(&analysis, costly);
    texts.origins.values_mut().for_each(|origin| *origin = name.repeat(10));
    let page = analysis.page(&texts);
    assert!(page.len() < LIMIT);
    let data = data(&page);
    let shown = data["steps"].as_array().unwrap().len();
    assert!(shown > 300);
    assert_eq!(data["stepsLeftOut"], 1500 - shown);
}

#[test]
fn millions_of_rows_with_sizes_that_do_not_compress_fit() {
    const ROWS: u32 = 2_000_000;
    let sizes = |odd: u32| (0..ROWS).map(|row| row.wrapping_mul(odd)).collect();
    let maps = Work::Maps { bytes: sizes(0x9e37_79b9), changed: vec![true; ROWS as usize] };
    let removed = (ROWS / 2..ROWS).map(|row| (row, Some(ROWS - 1 - row))).collect();
    let steps = vec![step("mapper", maps), step("deduplicator", Work::Chooses { removed })];
    let analysis = analysis(vec![Section { bytes: sizes(0x85eb_ca6b), rejected: vec![], steps }]);
    let page = analysis.page(&texts(&analysis, |_, _| "<".repeat(1_000_000)));
    assert!((LIMIT * 9 / 10..LIMIT).contains(&page.len()), "{}", page.len());
}

#[test]
fn huge_lists_fit() {
    let list = |row| Some((0..700_000).map(|index| chance(index, row)).collect());
    let lists = simple_filter(Values::Lists((0..9).map(list).collect()), range(0.1, 0.2));
    assert!(analysis(vec![section(9, vec![lists])]).page(&Texts::default()).len() < LIMIT);
}

#[test]
fn no_data_is_written_as_markup() {
    let (analysis, texts) = awkward();
    let page = analysis.page(&texts);
    assert!(!page.contains("<img") && !page.contains("<!--"));
    assert_eq!(page.matches("</script").count(), 3);
    assert_eq!(data(&page)["steps"][0]["op"], HOSTILE);
}

#[test]
fn every_text_that_the_page_shows_was_wanted_and_the_page_is_repeatable() {
    let (analysis, texts) = ordinary(3000);
    let page = analysis.page(&texts);
    assert_eq!(page, analysis.page(&texts));
    for step in data(&page)["steps"].as_array().unwrap() {
        let members = step["clusters"].as_array().unwrap().iter().map(|cluster| &cluster["rows"]);
        let examples: Vec<&Value> =
            members.chain([&step["examples"]]).flat_map(|rows| rows.as_array().unwrap()).collect();
        assert!(examples.len() > 10 && !examples.contains(&&Value::Null), "{}", step["op"]);
    }
}

#[test]
fn the_nearest_rows_and_a_lone_outlier_are_found_among_many() {
    let value = |row: u32| if row == 77_776 { 1e9 } else { f64::from(row) };
    let one = simple_filter(numbers((0..100_000).map(value)), range(50_000.5, NO_LIMIT));
    let wanted = analysis(vec![section(100_000, vec![one])]).wanted();
    for row in (49_998..=50_003).chain([77_776]) {
        assert!(wanted.iter().any(|spot| spot.row == row), "{row}");
    }
}

#[test]
fn a_selector_shows_rows_that_it_dropped() {
    let selector = step("topk_selector", Work::Chooses { removed: vec![(1, None), (4, None)] });
    let wanted = analysis(vec![section(5, vec![selector])]).wanted();
    assert_eq!(wanted.iter().map(|spot| spot.row).collect::<Vec<_>>(), [1, 4]);
}

fn any_number() -> impl Strategy<Value = f64> {
    prop_oneof![
        proptest::num::f64::ANY,
        (-3..40).prop_map(f64::from),
        0.0..1.0,
        (0.0..40.0).prop_map(f64::exp),
        (0..3).prop_map(|steps| 1e15 + f64::from(steps)),
        prop::sample::select(vec![f64::MAX, f64::MIN, f64::INFINITY, f64::NAN, 5e-324, -0.0]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_values_get_an_axis_that_ascends_and_has_the_bounds(
        values in prop::collection::vec(any_number(), 0..6),
        copies in prop::sample::select(vec![1, 300]),
        (min, max) in (any_number(), any_number()),
        is_count: bool,
    ) {
        let values: Vec<f64> = values.iter().skip(1).cycle().take(copies * values.len()).chain(&values).copied().collect();
        let mut score = statistic("score", numbers(values.clone()), Some(range(min, max)));
        score.is_count = is_count;
        let analysis = analysis(vec![section(values.len(), vec![filter("f", vec![score])])]);
        prop_assert!(analysis.overview(60).lines().all(|line| line.chars().count() <= 60));
        let data = data(&analysis.page(&Texts::default()));
        let axis = &data["steps"][0]["charts"][0]["axis"];
        let list = |key: &str| -> Vec<f64> {
            let number = |one: &Value| one.as_f64().unwrap_or_else(|| one.as_str().unwrap().parse().unwrap());
            axis[key].as_array().unwrap().iter().map(number).collect()
        };
        let (stops, edges) = (list("stops"), list("edges"));
        prop_assert!(stops.is_sorted_by(|a, b| a < b) && stops.len() < 1023);
        prop_assert!(edges.is_sorted_by(|a, b| a < b) && (2..70).contains(&edges.len()));
        prop_assert!(min.is_nan() || max.is_nan() || (stops.contains(&min) && stops.contains(&max)));
    }
}
