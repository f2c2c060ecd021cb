use dj_sql_report::{Analysis, Statistic, Values, Work};

use crate::steps::*;

fn measuring(rows: usize, statistics: Vec<Statistic>) -> Analysis {
    let measure =
        |one| step("f", Work::Filters { statistics: vec![one], passes: vec![false; rows] });
    analysis(vec![section(rows, statistics.into_iter().map(measure).collect())])
}

fn labels(labels: &[Option<&str>]) -> Values {
    Values::Labels(labels.iter().map(|label| label.map(str::to_owned)).collect())
}

fn mixed() -> Analysis {
    let words = statistic("num_words", numbers([3.0, 10.0, 250.0, 7.0]), None);
    let ratios = Values::Numbers(vec![Some(0.5), None, Some(f64::NAN), Some(0.00001)]);
    let widths =
        Values::Lists(vec![Some(vec![1.0, 2.5]), Some(Vec::new()), None, Some(vec![4e20])]);
    measuring(
        4,
        vec![
            Statistic { is_count: true, ..words },
            statistic("lang", labels(&[Some("zh"), Some("en"), None, Some("en")]), None),
            statistic("ratio", ratios, None),
            statistic("widths", widths, None),
        ],
    )
}

fn stats(analysis: &Analysis) -> String {
    let mut out = Vec::new();
    analysis.write_stats(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Data-Juicer 1.6.1's `OverallAnalysis` wrote the two files from these values, with pandas 3.1.2.
#[test]
fn the_overall_tables_are_data_juicers() {
    let (csv, markdown) = mixed().overall(&[0.1, 0.999]);
    assert_eq!(csv, include_str!("overall.csv"));
    assert_eq!(markdown.trim_end(), include_str!("overall.md"));
}

#[test]
fn the_stats_file_has_a_line_of_json_for_each_row() {
    let expected = r#"{"__dj__stats__":{"num_words":3,"lang":"zh","ratio":0.5,"widths":[1.0,2.5]}}
{"__dj__stats__":{"num_words":10,"lang":"en","ratio":null,"widths":[]}}
{"__dj__stats__":{"num_words":250,"lang":null,"ratio":null,"widths":null}}
{"__dj__stats__":{"num_words":7,"lang":"en","ratio":0.00001,"widths":[4e+20]}}
"#;
    assert_eq!(stats(&mixed()), expected);
}

#[test]
fn a_repeated_name_gets_its_step_and_a_rejected_row_has_no_values() {
    let mut analysis = measuring(2, vec![statistic("n", numbers([1.0, 2.0]), None); 2]);
    analysis.sections[0].steps[1].rejected = vec![1];
    let expected = r#"{"__dj__stats__":{"n":1.0,"n_step2":1.0}}
{"__dj__stats__":{"n":2.0,"n_step2":null}}
"#;
    assert_eq!(stats(&analysis), expected);
    assert!(
        analysis
            .overall(&[])
            .0
            .starts_with(",n,n_step2\ncount,2.0,1.0\nmean,1.5,1.0\nstd,0.7071067811865476,\n")
    );
}

#[test]
fn labels_stay_text() {
    let one =
        |label| measuring(1, vec![statistic("tag", labels(&[Some(label)]), None)]).overall(&[]);
    assert_eq!(one("=1+1").0, ",tag\ncount,1\nunique,1\ntop,'=1+1\nfreq,1\n");
    assert!(one("007").0.contains("top,'007\n"));
    assert!(one("a,\"b\"\n").0.contains("top,\"a,\"\"b\"\"\n\"\n"));
    assert!(one("<b>|\n").1.contains(r"| &lt;b>\|\\n "));
}

#[test]
fn impossible_percentiles_are_left_out() {
    assert_eq!(mixed().overall(&[f64::NAN, -0.1, 50.0, 0.5]), mixed().overall(&[]));
}
