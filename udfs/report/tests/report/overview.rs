use dj_sql_report::{Analysis, Statistic};
use dj_sql_terminal::text;

use crate::samples::{awkward, ordinary, split};
use crate::steps::*;

#[test]
fn it_has_the_funnel_and_the_rows_that_reach_each_step() {
    let counts = |value: fn(u32) -> u32| numbers((0..100).map(value).map(f64::from));
    let length = statistic("length", counts(|row| row / 10), Some(range(2.0, NO_LIMIT)));
    // The first filter drops the rows with 0, so this histogram has no bar there.
    let width = statistic(
        "width",
        counts(|row| row.isqrt() / 5 + u32::from(row >= 20)),
        Some(range(0.0, 1.0)),
    );
    let steps = [length, width].map(|one| filter("f", vec![Statistic { is_count: true, ..one }]));
    let analysis = analysis(vec![section(100, steps.into())]);
    let expected = "\
recipe.yaml: A uniform sample of 100 of
5,000 rows was measured, drawn with seed
7.

step  rows out   left  dropped    text
read       100   100%           1.0 kB
1 f         80  80.0%       20   800 B
2 f          5   5.0%       75    50 B

1 f keeps 80.0%: 80 of 100
  length: min 2
  ████████████████████████████████████████
  ████████████████████████████████████████
  ┄┄┄┄┄┄┄┄╋━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━
  0       2       4       6       8     10
  min 0   5% 0   25% 2   50% 4.5   75% 7
  95% 9   max 9

2 f keeps 6.2%: 5 of 80
  width: min 0, max 1
                             █████████████
               ▁▂▂▂▂▂▂▂▂▂▂▂▂▇█████████████
  ╋━━━━━━━━━━━━╋━━━━━━━━━━━━━┄┄┄┄┄┄┄┄┄┄┄┄┄
  0            1            2            3
  min 1   5% 1   25% 2   50% 2   75% 2
  95% 2   max 2
";
    assert_eq!(Analysis { total_rows: 5000, ..analysis }.overview(42), expected);
}

#[test]
fn labels_and_a_logarithmic_axis_are_named() {
    let overview = ordinary(3000).0.overview(80);
    assert!(overview.contains("num_words (log scale): min_num 20\n"), "{overview}");
    assert!(overview.contains("  lang\n  en 89.0%   zh 4.3%"), "{overview}");
}

#[test]
fn lines_fit_and_hold_no_control_characters() {
    for analysis in [awkward().0, ordinary(500).0, ordinary(0).0, split(), Analysis::default()] {
        for width in [0, 40, 57, 200] {
            for line in analysis.overview(width).split('\n') {
                assert!(
                    text::width(line) <= width.max(40) && !line.contains(char::is_control),
                    "{line:?}"
                );
            }
        }
    }
}
