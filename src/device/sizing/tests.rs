use std::collections::HashMap;

use proptest::prelude::*;

use super::*;

const GIB: u64 = 1 << 30;

fn needs(memory: u64) -> Needs {
    Needs { memory, weights: None, num_proc: None, num_gpus: None }
}

fn on_cards(operators: &[Needs], free: &[Option<u64>]) -> Result<Vec<Placement>, (usize, String)> {
    let card = |(ordinal, free): (usize, &Option<u64>)| (Device::Cuda(ordinal), *free);
    let cards: Vec<Room> = free.iter().enumerate().map(card).collect();
    place(operators, &cards, MAX_PARTITIONS_PER_GPU)
}

fn counts(needs: Needs, free_gib: &[u64]) -> Vec<String> {
    let free: Vec<_> = free_gib.iter().map(|gib| Some(gib * GIB)).collect();
    let partitions = on_cards(&[needs], &free).unwrap().remove(0).partitions;
    partitions.iter().map(|(device, count)| format!("{count} on {device}")).collect()
}

#[test]
fn the_least_free_device_that_fits_sets_the_size() {
    let free = [Some(80 * GIB), Some(40 * GIB), Some(GIB / 2)];
    assert_eq!(
        on_cards(&[needs(10 * GIB)], &free).unwrap()[0].to_string(),
        "devices=[cuda:0, cuda:1], min_free=40.0 GiB on cuda:1, memory=10.0 GiB, \
         partitions_per_device=3, partitions=6, share=12.0 GiB \
         (left out, with less than 10.0 GiB: cuda:2 has 512.0 MiB free)"
    );
}

#[test]
fn partitions_stay_between_one_and_the_cap() {
    assert_eq!(counts(needs(10 * GIB), &[10]), ["1 on cuda:0"]);
    assert_eq!(counts(needs(GIB), &[80]), ["4 on cuda:0"]);
}

#[test]
fn num_proc_and_num_gpus_limit_the_partitions_and_keep_the_roomiest_cards() {
    let with = |num_proc, num_gpus| Needs { num_proc, num_gpus, ..needs(GIB) };
    assert_eq!(counts(with(Some(3), None), &[80, 80]), ["2 on cuda:0", "1 on cuda:1"]);
    assert_eq!(counts(with(Some(1), None), &[2, 80]), ["1 on cuda:1"]);
    assert_eq!(counts(with(None, Some(0.4)), &[80, 80]), ["2 on cuda:0", "2 on cuda:1"]);
    assert_eq!(counts(with(None, Some(2.0)), &[80, 9, 80, 9]), ["1 on cuda:0", "1 on cuda:2"]);
    assert_eq!(counts(with(None, Some(8.0)), &[80]), ["1 on cuda:0"]);
}

#[test]
fn unknown_memory_is_not_zero() {
    let total = |free: &[Option<u64>]| on_cards(&[needs(10 * GIB)], free).unwrap()[0].total();
    assert_eq!((total(&[None, Some(25 * GIB)]), total(&[None])), (4, 1));
}

#[test]
fn no_room_anywhere_is_an_error() {
    let (index, why) = on_cards(&[needs(1), needs(GIB)], &[Some(GIB / 2)]).unwrap_err();
    assert!(index == 1 && why.contains("cuda:0 has 512.0 MiB free"), "{why}");
}

#[test]
fn operators_share_a_card_or_else_take_turns() {
    let outcome = |memory: [u64; 2], free: &[Option<u64>]| {
        let placements = on_cards(&memory.map(|gib| needs(gib * GIB)), free).unwrap();
        (placements[0].takes_turns, placements[0].total(), placements[1].total())
    };
    assert_eq!(outcome([10, 6], &[Some(40 * GIB)]), (false, 2, 2));
    assert_eq!(outcome([30, 10], &[Some(40 * GIB)]), (true, 1, 3));
    // The large one is not on the small card, so it is in nobody's way there.
    assert_eq!(outcome([30, 1], &[Some(80 * GIB), Some(4 * GIB)]), (false, 2, 4));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn full_partitions_never_need_more_than_a_card_has(
        free in prop::collection::vec(1..80_000u64, 1..8),
        operators in prop::collection::vec((0..3u64, 0..9_000u64, prop::option::of(1..20usize)), 1..5),
    ) {
        let needs = |(model, working, num_proc): (u64, u64, _)| {
            let weights = Weights { path: model.to_string().into(), stamp: 0, dtype: Default::default() };
            let bytes = 100 + 3000 * model;
            Needs { memory: bytes + working, weights: Some((weights, bytes)), num_proc, num_gpus: None }
        };
        let operators: Vec<Needs> = operators.into_iter().map(needs).collect();
        let known: Vec<_> = free.iter().copied().map(Some).collect();
        let Ok(placements) = on_cards(&operators, &known) else {
            prop_assert!(operators.iter().any(|needs| free.iter().all(|free| *free < needs.memory)));
            return Ok(());
        };
        for (ordinal, free) in free.into_iter().enumerate() {
            let (mut networks, mut working) = (HashMap::new(), 0);
            for (needs, placement) in operators.iter().zip(&placements) {
                if placement.takes_turns {
                    (networks, working) = Default::default();
                }
                for (_, count) in placement.partitions.iter().filter(|it| it.0 == Device::Cuda(ordinal)) {
                    prop_assert!(*count > 0 && placement.share + 1 >= needs.memory - needs.weight_bytes());
                    networks.extend(needs.weights.clone());
                    working += *count as u64 * placement.share;
                }
                prop_assert!(networks.values().sum::<u64>() + working <= free);
            }
        }
    }
}
