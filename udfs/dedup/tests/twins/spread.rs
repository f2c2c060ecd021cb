use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use dj_sql_core::Method;
use dj_sql_dedup::{
    Clusterer, Dealer, Decider, LineCounter, Matcher, Rank, SHARES, Workspace, signature_bytes,
};
use proptest::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::clusters::{BANDED, Case, METHODS, minhashes, pick, simhashes};
use crate::{Schedule, random, seeded, workspace};

const LINES: Method = Method::Lines { threshold: 1 };
const ROOMY: usize = 64 << 20;

/// Cuts `0..end` into a few ranges, some of which are empty.
fn cut(end: usize, seed: u64) -> Vec<Range<usize>> {
    let cut = |n| (random(&[seed, 21, n]) as usize % (end + end / 4 + 1)).min(end);
    let mut cuts: Vec<usize> = (0..random(&[seed, 20]) % 6).map(cut).chain([0, end]).collect();
    cuts.sort_unstable();
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Runs the first two phases. `add` gives a dealer some rows of the whole, as those from a row on.
fn spread(
    method: Method,
    rows: usize,
    schedule: &Schedule,
    add: impl Fn(&Dealer, u64, Range<usize>) -> io::Result<()> + Sync,
) -> Decider {
    let deal = |part: Range<usize>| {
        let (dealer, mut bytes) = (Dealer::new(method, schedule.workspace()), Vec::new());
        let start = part.start;
        schedule.add(part, |batch| add(&dealer, (batch.start - start) as u64, batch).unwrap());
        let offsets = dealer.finish(&mut bytes).unwrap();
        assert_eq!(
            (offsets.len(), offsets[0], offsets[SHARES]),
            (SHARES + 1, 0, bytes.len() as u64)
        );
        (start as u64, bytes, offsets)
    };
    let parts: Vec<_> = cut(rows, schedule.order).into_iter().map(deal).collect();
    let decider = Decider::new(method, rows as u64, schedule.workspace());
    for run in cut(SHARES, !schedule.order) {
        let (matcher, mut found) =
            (Matcher::new(method, rows as u64, schedule.workspace()), vec![]);
        Schedule { batch: 1, ..*schedule }.add(0..parts.len(), |part| {
            let (first_row, bytes, offsets) = &parts[part.start];
            let mut keys = &bytes[offsets[run.start] as usize..offsets[run.end] as usize];
            matcher.add(*first_row, &mut keys).unwrap();
        });
        matcher.finish(&mut found).unwrap();
        decider.add(&mut &found[..]).unwrap();
    }
    decider
}

/// `seed` picks the [`Case`] and the ranks.
fn check(method: Method, signatures: &[Vec<u8>], seed: u64, schedule: &Schedule) {
    let rows = signatures.len();
    let Case { valid, old, ranked, describe } = Case::of(rows, seed);
    let ranks: Vec<Rank> = (0..rows).map(|row| [pick(seed, 5, row, 4) as u8; 32]).collect();

    let clusterer = Clusterer::new(method, workspace(1 << 20, 1));
    for (part, ranked) in [(0..old, false), (old..rows, ranked)] {
        let (bytes, valid) = (signatures[part.clone()].concat(), &valid[part.clone()]);
        clusterer
            .add(part.start as u64, &bytes, Some(valid), ranked.then(|| &ranks[part]))
            .unwrap();
    }
    let expected = clusterer.finish(rows as u64, old as u64, describe).unwrap();

    let decider = spread(method, rows, schedule, |dealer, first_row, batch| {
        dealer.add(first_row, &signatures[batch.clone()].concat(), Some(&valid[batch]))
    });
    if ranked {
        schedule.add(old..rows, |batch| decider.rank(batch.start as u64, &ranks[batch]).unwrap());
    }
    let decisions = decider.clusters(old as u64, describe).unwrap();
    let [found, expected] = [decisions, expected].map(|it| {
        let all = || 0..rows as u64;
        (it.kept(all()).unwrap(), it.stayers(all()).unwrap(), it.clusters(all()).ok())
    });
    assert_eq!(found, expected);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn exact(
        keys in prop::collection::vec(0..90u128, 0..300),
        (seed, schedule) in (any::<u64>(), Schedule::any()),
    ) {
        let signatures: Vec<Vec<u8>> = keys.iter().map(|key| key.to_le_bytes().into()).collect();
        check(Method::Exact, &signatures, seed, &schedule);
    }

    #[test]
    fn minhash(
        shape in (0..200u64, 1..40u64, 2..400u64, 0..10u64),
        (permutations, bands, rows) in (1..24usize, 0..6usize, 1..5usize),
        min_similarity in prop::option::of((0..12).prop_map(|n| f64::from(n) / 10.0)),
        (seed, schedule) in (any::<u64>(), Schedule::any()),
    ) {
        let method = Method::MinHash { permutations, bands, rows, min_similarity };
        check(method, &minhashes(shape, permutations, seed), seed, &schedule);
    }

    #[test]
    fn simhash(
        (rows, centres, noise, skew) in (0..120u64, 1..60u64, 0..12u64, 1..4u64),
        distance in prop_oneof![4 => 0..8u32, 1 => 0..70u32],
        (seed, schedule) in (any::<u64>(), Schedule::any()),
    ) {
        let hashes = simhashes(rows, centres, noise, skew, seed);
        check(Method::SimHash { distance }, &hashes, seed, &schedule);
    }

    #[test]
    fn lines(
        rows in prop::collection::vec(prop::collection::vec(prop_oneof![0..4u128, 0..200u128], 0..9), 0..150),
        threshold in prop_oneof![0..5u64, 0..80u64],
        schedule in Schedule::any(),
    ) {
        let bytes: Vec<Vec<u8>> =
            rows.iter().map(|row| row.iter().flat_map(|line| line.to_le_bytes()).collect()).collect();
        let signatures: Vec<_> = bytes.iter().map(|row| (!row.is_empty()).then_some(&row[..])).collect();
        let counter = LineCounter::new(threshold, workspace(1 << 20, 1));
        counter.add(0, signatures.iter().copied()).unwrap();
        let decider = spread(Method::Lines { threshold }, rows.len(), &schedule, |dealer, first, batch| {
            dealer.add_lines(first, signatures[batch].iter().copied())
        });
        let [found, expected] = [decider.removals(), counter.finish()]
            .map(|removals| removals.unwrap().lines(0..rows.len() as u64).unwrap());
        prop_assert_eq!(found, expected);
    }
}

fn all_methods() -> impl Iterator<Item = Method> {
    METHODS.into_iter().chain([LINES])
}

/// A workspace in which any use of the disk fails.
fn diskless() -> Workspace {
    Workspace { folder: tempfile::tempdir().unwrap().path().join("missing"), ..workspace(ROOMY, 1) }
}

/// The shares of a part in which all rows are equal, and their offsets.
fn dealt_copies(method: Method, rows: usize) -> (Vec<u8>, Vec<u64>) {
    let (dealer, mut bytes) = (Dealer::new(method, diskless()), Vec::new());
    match signature_bytes(method) {
        Some(width) => dealer.add(0, &vec![7; width * rows], None).unwrap(),
        None => dealer.add_lines(0, (0..rows).map(|_| Some(&[7; 16][..]))).unwrap(),
    }
    let offsets = dealer.finish(&mut bytes).unwrap();
    (bytes, offsets)
}

fn encode(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn kind<T>(result: io::Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

#[test]
fn the_stored_format_does_not_change() {
    let hash = |(bytes, offsets): (Vec<u8>, Vec<u64>)| xxh3_64(&[bytes, encode(&offsets)].concat());
    let hashes: Vec<u8> =
        all_methods().flat_map(|method| hash(dealt_copies(method, 3)).to_le_bytes()).collect();
    assert_eq!(xxh3_64(&hashes), 17_374_234_487_170_018_553);
}

#[test]
fn a_matcher_writes_one_link_for_a_copy_and_needs_no_disk_among_a_trillion_rows() {
    for method in METHODS {
        let (matcher, mut found) = (Matcher::new(method, 1 << 40, diskless()), Vec::new());
        matcher.add(0, &mut &dealt_copies(method, 3500).0[..]).unwrap();
        matcher.finish(&mut found).unwrap();
        assert_eq!(found.len(), 3499 * 16, "{method:?}");
    }
}

#[test]
fn a_matcher_without_keys_finds_nothing() {
    for method in all_methods() {
        let (matcher, mut found) = (Matcher::new(method, 1 << 40, diskless()), Vec::new());
        matcher.add(1 << 40, &mut io::empty()).unwrap();
        matcher.finish(&mut found).unwrap();
        assert!(found.is_empty());
    }
}

#[test]
fn damaged_keys_are_invalid_data() {
    for (method, memory) in all_methods().flat_map(|method| [(method, 0), (method, ROOMY)]) {
        let (keys, _) = dealt_copies(method, 3);
        let add = |rows, first_row, mut keys: &[u8]| {
            kind(Matcher::new(method, rows, workspace(memory, 1)).add(first_row, &mut keys))
        };
        assert_eq!(add(8, 5, &keys), None);
        let errors = [
            add(3, 0, &keys[..keys.len() - 1]),
            add(3, 0, &keys[..8]),
            add(2, 0, &keys),
            add(8, 6, &keys),
            add(8, u64::MAX, &keys),
            add(8, 1, &vec![0xff; keys.len()]),
        ];
        assert_eq!(errors, [Some(ErrorKind::InvalidData); 6], "{method:?}");
    }
    let added = Matcher::new(LINES, 3, diskless()).add(0, &mut &encode(&[0, 0, 1 << 32])[..]);
    assert_eq!(kind(added), Some(ErrorKind::InvalidData));
}

#[test]
fn damaged_findings_are_invalid_data() {
    let add = |method, mut found: &[u8]| kind(Decider::new(method, 3, diskless()).add(&mut found));
    for method in all_methods() {
        assert_eq!(add(method, &encode(&[2, 1])), None);
        for found in [encode(&[2, 1, 2]), vec![0; 15], encode(&[3, 0]), encode(&[0, 1 << 32])] {
            assert_eq!(add(method, &found), Some(ErrorKind::InvalidData), "{method:?}");
        }
    }
    for first_row in [3, u64::MAX] {
        let ranked = Decider::new(BANDED, 3, diskless()).rank(first_row, &[[0; 32]]);
        assert_eq!(kind(ranked), Some(ErrorKind::InvalidData));
    }
}

#[test]
fn wrong_calls_are_errors() {
    let empty = |permutations, rows, min_similarity| Method::MinHash {
        permutations,
        bands: 1,
        rows,
        min_similarity,
    };
    for method in [empty(0, 1, None), empty(1, 0, None), empty(0, 1, Some(0.5))] {
        let dealer = Dealer::new(method, diskless());
        assert!(dealer.add(0, &[], None).is_err() && dealer.finish(&mut io::sink()).is_err());
    }
    for (method, rows) in [(empty(0, 1, None), 3), (BANDED, u64::MAX), (LINES, u64::MAX)] {
        assert!(Matcher::new(method, rows, diskless()).finish(&mut io::sink()).is_err());
        assert!(Decider::new(method, rows, diskless()).add(&mut io::empty()).is_err());
    }
    let dealer = Dealer::new(Method::Exact, diskless());
    assert!(dealer.add(0, &[0; 17], None).is_err() && dealer.add(0, &[0; 16], Some(&[])).is_err());
    assert!(dealer.add(1 << 40, &[0; 16], None).is_err());
    assert!(dealer.add_lines(0, std::iter::empty()).is_err());
    assert!(dealer.finish(&mut io::sink()).is_ok());
    assert!(dealer.finish(&mut io::sink()).is_err());
    assert!(Dealer::new(LINES, diskless()).add(0, &[], None).is_err());
    assert!(Decider::new(LINES, 3, diskless()).rank(0, &[]).is_err());
    assert!(Decider::new(LINES, 3, diskless()).clusters(0, false).is_err());
    assert!(Decider::new(BANDED, 3, diskless()).removals().is_err());
}

#[test]
fn a_cancelled_phase_is_interrupted() {
    let workspace = diskless();
    workspace.cancelled.store(true, Relaxed);
    let errors = [
        kind(Dealer::new(BANDED, workspace.clone()).finish(&mut io::sink())),
        kind(Matcher::new(BANDED, 3, workspace.clone()).add(0, &mut io::empty())),
        kind(Matcher::new(BANDED, 3, workspace.clone()).finish(&mut io::sink())),
        kind(Decider::new(BANDED, 3, workspace).clusters(0, false)),
    ];
    assert_eq!(errors, [Some(ErrorKind::Interrupted); 4]);
}

#[test]
fn memory_can_be_unlimited() {
    let schedule = Schedule { memory: usize::MAX, threads: 3, batch: 9, order: 1 };
    for (seed, method) in (0..).zip(METHODS) {
        let width = signature_bytes(method).unwrap();
        check(method, &(0..50).map(|n| vec![n % 7; width]).collect::<Vec<_>>(), seed, &schedule);
    }
}
