use dj_sql_dedup::LineCounter;
use proptest::prelude::*;

use crate::{Schedule, seeded};

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_line_goes_if_too_many_rows_have_it(
        rows in prop::collection::vec(prop::collection::vec(prop_oneof![0..4u128, 0..200u128], 0..9), 0..150),
        threshold in prop_oneof![0..5u64, 0..80u64],
        schedule in Schedule::any(),
    ) {
        let signatures: Vec<Vec<u8>> =
            rows.iter().map(|row| row.iter().flat_map(|line| line.to_le_bytes()).collect()).collect();
        let counter = LineCounter::new(threshold, schedule.workspace());
        schedule.add(0..rows.len(), |batch| {
            let signatures = signatures[batch.clone()].iter();
            let signatures = signatures.map(|bytes| (!bytes.is_empty()).then_some(&bytes[..]));
            counter.add(batch.start as u64, signatures).unwrap();
        });
        let removals = counter.finish().unwrap();

        let mut expected = Vec::new();
        for (row, lines) in (0..).zip(&rows) {
            for (index, line) in (0..).zip(lines) {
                let count = rows.iter().filter(|other| other.contains(line)).count() as u64;
                expected.extend((*line != 0 && count > threshold).then_some((row, index)));
            }
        }
        prop_assert_eq!(schedule.read(rows.len(), |rows| removals.lines(rows)), expected);
    }
}
