//! Each rule against a plain twin that holds everything, with plenty of memory and with next to none.

use dj_sql_core::{Draw, Quota, Rule};
use dj_sql_dedup::Workspace;
use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::{Arranging, key};

/// The indices of the rows, in their groups.
fn arrange(rule: &Rule, values: &[u8]) -> Vec<Vec<usize>> {
    let [roomy, cramped] = [1 << 20, 600].map(|memory| {
        let (folder, cancelled) = (std::env::temp_dir(), Default::default());
        let mut arranging =
            Arranging::new(rule.clone(), Workspace { folder, memory, threads: 1, cancelled });
        for (index, value) in values.iter().enumerate() {
            let value = value.to_string();
            let fields = if matches!(rule, Rule::Sample(_)) { vec![] } else { vec![&*value] };
            arranging.add(&key(rule, &fields).unwrap(), index.to_string().as_bytes()).unwrap();
        }
        let (arranged, mut groups) = (arranging.finish().unwrap(), Vec::<Vec<usize>>::new());
        for placed in arranged.rows.map(Result::unwrap) {
            groups.extend((!placed.is_merged).then(Vec::new));
            groups.last_mut().unwrap().push(str::from_utf8(&placed.row).unwrap().parse().unwrap());
        }
        assert_eq!(
            values.len() as u64 + arranged.added,
            groups.len() as u64 + arranged.dropped + arranged.merged
        );
        groups
    });
    assert_eq!(roomy, cramped);
    roomy
}

fn count(count: usize) -> Quota {
    Quota { ratio: None, count: Some(count as u64) }
}

proptest::proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_rule_equals_its_twin(values in vec(0u8..8, 2..80), k in 1usize..12, more in 0usize..70) {
        let rows = |rule| arrange(&rule, &values).concat();
        let first = |mut rows: Vec<usize>, sign: i32, count| {
            rows.sort_by_key(|row| sign * i32::from(values[*row]));
            rows.truncate(count);
            rows
        };
        let all = || (0..values.len()).collect::<Vec<_>>();
        for (descending, as_numbers) in [(true, true), (true, false), (false, true), (false, false)] {
            let expected = first(all(), if descending { -1 } else { 1 }, k);
            assert_eq!(rows(Rule::Top { quota: count(k), descending, as_numbers }), expected);
        }
        let upper = (k + more).min(values.len());
        assert_eq!(
            rows(Rule::Range { lower: count(k), upper: count(k + more) }),
            first(first(all(), 1, upper), -1, upper.saturating_sub(k))
        );
        let tagged: Vec<_> = all().into_iter().filter(|row| values[*row] == 3).collect();
        assert_eq!(rows(Rule::Tagged(vec![json!(3.0), json!("4")])), tagged);

        let mut groups: Vec<Vec<usize>> = Vec::new();
        for row in all() {
            match groups.iter_mut().find(|group| values[group[0]] == values[row]) {
                Some(group) => group.push(row),
                None => groups.push(vec![row]),
            }
        }
        assert_eq!(arrange(&Rule::Group, &values), groups);
        for (descending, sign) in [(true, -1), (false, 1)] {
            let mut groups = groups.clone();
            groups.sort_by_key(|group| sign * group.len() as i64);
            groups.truncate(k / 2);
            assert_eq!(rows(Rule::Frequent { quota: count(k / 2), descending }), groups.concat());
        }
    }
}

#[test]
fn samples_are_numpy_s() {
    let sample = |wanted, size| arrange(&Rule::Sample(count(wanted)), &vec![0; size]).concat();
    assert_eq!(sample(12, 10), [5, 6, 0, 7, 3, 2, 4, 9, 1, 8, 5, 6]);
    assert_eq!(sample(5, 1000), [978, 933, 859, 916, 127]);
    assert_eq!((sample(3, 3), sample(0, 3)), (vec![0, 1, 2], vec![]));
}

#[test]
fn a_mix_draws_from_each_source_in_turn() {
    let rule = Rule::Mix(vec![Draw::Rows(2), Draw::Weight(0.25), Draw::Rows(5)]);
    assert_eq!(arrange(&rule, &[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0]).concat(), [10, 10, 5, 6, 0]);
    assert!(key(&rule, &["3"]).is_err());
}
