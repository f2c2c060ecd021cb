use dj_sql_report::Analysis;
use unicode_width::UnicodeWidthStr;

use crate::samples::{awkward, ordinary, split};

#[test]
fn show() {
    println!("{}", ordinary(3000).0.overview(80));
    println!("{}", awkward().0.overview(50));
    println!("{}", split().overview(50));
    let (csv, md) = crate::tables::mixed().overall(&[0.1, 0.999]);
    println!("{csv}{md}");
}

#[test]
fn lines_fit_and_hold_no_control_characters() {
    for analysis in [awkward().0, ordinary(500).0, ordinary(0).0, split(), Analysis::default()] {
        for width in [0, 40, 57, 200] {
            for line in analysis.overview(width).split('\n') {
                assert!(
                    line.width() <= width.max(40) && !line.contains(char::is_control),
                    "{line:?}"
                );
            }
        }
    }
}
