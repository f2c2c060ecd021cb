use std::io::ErrorKind;
use std::sync::atomic::Ordering::Relaxed;

use dj_sql_core::Method;
use dj_sql_dedup::{Clusterer, Rank, Workspace};
use proptest::prelude::*;

use crate::{Schedule, random, seeded, workspace};

fn matches(method: Method, a: &[u8], b: &[u8]) -> bool {
    match method {
        Method::MinHash { permutations, bands, rows, min_similarity } => {
            let equal = || a.chunks(4).zip(b.chunks(4)).filter(|(a, b)| a == b).count() as f64;
            a.chunks(rows * 4).zip(b.chunks(rows * 4)).take(bands).any(|(a, b)| a == b)
                && min_similarity.is_none_or(|least| equal() / permutations as f64 >= least)
        }
        Method::SimHash { distance } => {
            let [a, b] = [a, b].map(|hash| u64::from_le_bytes(hash.try_into().unwrap()));
            (a ^ b).count_ones() <= distance
        }
        _ => a == b,
    }
}

/// Each row's first row and size, by a search over all pairs.
fn components(method: Method, signatures: &[Vec<u8>], valid: &[bool]) -> Vec<(u64, u64)> {
    let mut clusters = vec![(0, 0); valid.len()];
    let mut outside: Vec<usize> = (0..valid.len()).collect();
    while !outside.is_empty() {
        let (mut members, mut next) = (vec![outside.remove(0)], 0);
        while let Some(&a) = members.get(next) {
            members.extend(outside.extract_if(.., |&mut b| {
                valid[a] && valid[b] && matches(method, &signatures[a], &signatures[b])
            }));
            next += 1;
        }
        members.iter().for_each(|&row| clusters[row] = (members[0] as u64, members.len() as u64));
    }
    clusters
}

pub fn pick(seed: u64, what: u64, row: usize, among: usize) -> usize {
    random(&[seed, what, row as u64]) as usize % among
}

/// Which rows have a signature, how many are old, and what is asked for.
pub struct Case {
    pub valid: Vec<bool>,
    pub old: usize,
    pub ranked: bool,
    pub describe: bool,
}

impl Case {
    pub fn of(rows: usize, seed: u64) -> Self {
        Self {
            valid: (0..rows).map(|row| pick(seed, 0, row, 12) > 0).collect(),
            old: pick(seed, 3, 0, 2) * pick(seed, 4, 0, rows / 3 + 1),
            ranked: pick(seed, 1, 0, 2) == 0,
            describe: pick(seed, 2, 0, 3) > 0,
        }
    }
}

/// `seed` picks the [`Case`] and the ranks.
fn check(method: Method, signatures: &[Vec<u8>], seed: u64, schedule: &Schedule) {
    let rows = signatures.len();
    let Case { valid, old, ranked, describe } = Case::of(rows, seed);
    let mut ranks: Vec<Rank> = vec![[0; 32]; rows];
    for (row, rank) in ranks.iter_mut().enumerate().filter(|_| ranked) {
        (5..9)
            .zip([0, 1, 13, 31])
            .for_each(|(what, at)| rank[at] = pick(seed, what, row, 2) as u8 * 200);
    }

    let clusterer = Clusterer::new(method, schedule.workspace());
    for (part, ranked) in [(old..rows, ranked), (0..old, false)] {
        schedule.add(part, |batch| {
            let (bytes, valid) = (signatures[batch.clone()].concat(), &valid[batch.clone()]);
            let ranks = ranked.then(|| &ranks[batch.clone()]);
            clusterer.add(batch.start as u64, &bytes, Some(valid), ranks).unwrap();
        });
    }
    let decisions = clusterer.finish(rows as u64, old as u64, describe).unwrap();

    let clusters = components(method, signatures, &valid);
    let mut best: Vec<usize> = (0..rows).collect();
    for (row, root) in clusters.iter().map(|&(root, _)| root as usize).enumerate() {
        if root >= old && ranks[row] < ranks[best[root]] {
            best[root] = row;
        }
    }
    let kept: Vec<bool> = (0..rows).map(|row| best[clusters[row].0 as usize] == row).collect();
    assert_eq!(schedule.read(rows, |rows| decisions.kept(rows)), kept);
    let stayers: Vec<u64> = clusters.iter().map(|&(root, _)| best[root as usize] as u64).collect();
    assert_eq!(schedule.read(rows, |rows| decisions.stayers(rows)), stayers);
    if describe {
        assert_eq!(schedule.read(rows, |rows| decisions.clusters(rows)), clusters);
    }
}

/// Signatures around some centres, with about `changed` in ten numbers their own.
pub fn minhashes(
    (count, centres, values, changed): (u64, u64, u64, u64),
    permutations: usize,
    seed: u64,
) -> Vec<Vec<u8>> {
    let number = |row, at| {
        let own = random(&[seed, 10, row, at]) % 10 < changed;
        let source = if own { row + centres } else { random(&[seed, 11, row]) % centres };
        ((random(&[seed, 12, source, at]) % values) as u32).to_le_bytes()
    };
    let signature = |row| (0..permutations as u64).flat_map(|at| number(row, at)).collect();
    (0..count).map(signature).collect()
}

/// Skewed hashes around some centres, which differ from their centre in up to `noise` bits.
pub fn simhashes(rows: u64, centres: u64, noise: u64, skew: u64, seed: u64) -> Vec<Vec<u8>> {
    let hash = |row| {
        let centre = random(&[seed, 10, row]) % centres;
        let centre = (0..skew).fold(u64::MAX, |hash, n| hash & random(&[seed, 11, centre, n]));
        let flips = 0..random(&[seed, 12, row]) % (noise + 1);
        flips.fold(centre, |hash, n| hash ^ 1 << (random(&[seed, 13, row, n]) % 64))
    };
    (0..rows).map(|row| hash(row).to_le_bytes().into()).collect()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn exact(
        keys in prop::collection::vec(0..90u128, 0..400),
        distinct in 1..90u128,
        (seed, schedule) in (any::<u64>(), Schedule::any()),
    ) {
        let signature = |key| u128::to_le_bytes((key % distinct) << (seed % 120)).into();
        check(Method::Exact, &keys.into_iter().map(signature).collect::<Vec<_>>(), seed, &schedule);
    }

    #[test]
    fn minhash(
        shape in (0..300u64, 1..40u64, 2..400u64, 0..10u64),
        (permutations, bands, rows) in (1..24usize, 1..6usize, 1..5usize),
        min_similarity in prop::option::weighted(0.6, (0..12).prop_map(|n| f64::from(n) / 10.0)),
        (seed, schedule) in (any::<u64>(), Schedule::any()),
    ) {
        let method = Method::MinHash { permutations, bands, rows, min_similarity };
        check(method, &minhashes(shape, permutations, seed), seed, &schedule);
    }

    #[test]
    fn simhash_at_any_distance(
        (rows, centres, noise, skew) in (0..120u64, 1..60u64, 0..30u64, 1..4u64),
        distance in prop_oneof![0..8u32, 0..64u32],
        (seed, schedule) in (any::<u64>(), Schedule::any()),
    ) {
        let hashes = simhashes(rows, centres, noise, skew, seed);
        check(Method::SimHash { distance }, &hashes, seed, &schedule);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn simhash_with_enough_rows_for_tables(
        (rows, noise, skew, distance) in (1500..4000u64, 2..10u64, 1..4u64, 1..5u32),
        centres in prop_oneof![1..4u64, 100..2000u64],
        (seed, mut schedule) in (any::<u64>(), Schedule::any()),
    ) {
        schedule.memory += 8 << 10;
        let hashes = simhashes(rows, centres, noise, skew, seed);
        check(Method::SimHash { distance }, &hashes, seed, &schedule);
    }
}

pub const BANDED: Method =
    Method::MinHash { permutations: 16, bands: 8, rows: 2, min_similarity: None };
const CHECKED: Method =
    Method::MinHash { permutations: 16, bands: 8, rows: 2, min_similarity: Some(0.8) };
pub const METHODS: [Method; 4] = [Method::Exact, BANDED, CHECKED, Method::SimHash { distance: 4 }];

fn copies(method: Method, rows: usize, workspace: Workspace) -> std::io::Result<Clusterer> {
    let clusterer = Clusterer::new(method, workspace);
    let signatures = vec![7; dj_sql_dedup::signature_bytes(method).unwrap() * rows];
    clusterer.add(0, &signatures, None, None).map(|()| clusterer)
}

#[test]
fn many_copies_of_a_page_spill_a_few_times_each() {
    for method in METHODS {
        let clusterer = copies(method, 200_000, workspace(256 << 10, 2)).unwrap();
        let decisions = clusterer.finish(200_000, 0, true).unwrap();
        assert_eq!(decisions.clusters(199_999..200_000).unwrap(), [(0, 200_000)]);
        assert!((1..200 * 200_000).contains(&decisions.spilled_bytes()), "{method:?}");
    }
}

#[test]
fn only_a_job_that_spills_needs_its_folder() {
    let folder = tempfile::tempdir().unwrap().path().join("missing");
    for method in METHODS {
        let within = |memory| Workspace { folder: folder.clone(), ..workspace(memory, 2) };
        let small = copies(method, 50_000, within(64 << 20)).unwrap();
        assert_eq!(small.finish(50_000, 0, true).unwrap().spilled_bytes(), 0);
        let error = copies(method, 50_000, within(1000)).err().unwrap().to_string();
        assert!(error.starts_with("Could not write a temporary file") && error.contains("missing"));
    }
}

#[test]
fn a_cancelled_job_is_interrupted() {
    let workspace = workspace(1000, 2);
    let clusterer = copies(BANDED, 100, workspace.clone()).unwrap();
    workspace.cancelled.store(true, Relaxed);
    assert_eq!(clusterer.finish(100, 0, false).err().unwrap().kind(), ErrorKind::Interrupted);
}

#[test]
fn wrong_calls_are_errors() {
    let new = || copies(Method::Exact, 3, workspace(0, 0)).unwrap();
    assert!(new().add(3, &[0; 17], None, None).is_err());
    assert!(new().add(3, &[0; 16], Some(&[]), None).is_err());
    assert!(new().add(1 << 40, &[0; 16], None, None).is_err());
    assert!(new().finish(2, 0, false).is_err());
    let clusterer = new();
    let decisions = clusterer.finish(4, 0, false).unwrap();
    assert_eq!(decisions.kept(0..4).unwrap(), [true, false, false, true]);
    assert!(decisions.kept(0..5).is_err() && decisions.clusters(0..4).is_err());
    assert!(clusterer.finish(4, 0, false).is_err());
    let lines = Clusterer::new(Method::Lines { threshold: 1 }, workspace(usize::MAX, usize::MAX));
    assert!(lines.add(0, &[], None, None).is_err());
}

#[test]
fn memory_can_be_unlimited() {
    let schedule = Schedule { memory: usize::MAX, threads: 2, batch: 9, order: 0 };
    for (seed, method) in (0..8).zip(METHODS.into_iter().cycle()) {
        let width = dj_sql_dedup::signature_bytes(method).unwrap();
        check(method, &(0..50).map(|n| vec![n % 7; width]).collect::<Vec<_>>(), seed, &schedule);
    }
}
