//! Executors on one machine, whose cards are stand-ins.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rig::Cluster;
use crate::machine::Machine;
use crate::scratch::{column, parse_lines};

fn devices(cluster: &Cluster, machine: &Machine) -> Vec<Value> {
    parse_lines(&machine.scratch.run(&cluster.args(&["devices", "--format", "jsonl"])).ok().stdout)
}

#[test]
fn two_executors_deal_out_the_cards_and_cores_and_load_a_model_once() {
    let (mut cluster, machine) = (Cluster::of(0), Machine::with_texts(3000, "9000 8000"));
    assert!(devices(&cluster, &machine).is_empty());
    for _ in 0..2 {
        let mut executor = machine.command(&cluster.executor_args());
        cluster.adopt(&mut executor);
    }
    let (gpus, cpus): (Vec<_>, Vec<_>) =
        devices(&cluster, &machine).into_iter().partition(|it| it["uuid"].is_string());
    assert_eq!(
        column(&gpus, "free_bytes"),
        json!([9000_u64 << 20, 8000_u64 << 20, 9000_u64 << 20, 8000_u64 << 20])
    );
    assert!(
        [json!([1.0, 0.0, 0.0, 1.0]), json!([0.0, 1.0, 1.0, 0.0])]
            .contains(&column(&gpus, "share"))
    );
    let threads: u64 = cpus.iter().map(|it| it["threads"].as_u64().unwrap()).sum();
    assert_eq!(threads as usize, std::thread::available_parallelism().unwrap().get().max(2));

    // The client has no card.
    let sql = "COPY (SELECT embed(text)[1] FROM 'in.jsonl') TO 'out/o.jsonl'";
    (0..2).for_each(|_| _ = machine.scratch.run(&cluster.args(&["-c", sql])).ok());
    assert_eq!(machine.counts("rows").iter().sum::<u64>(), 3000);
    assert!(machine.usage("device").iter().all(|it| it.as_str().unwrap().starts_with("cuda:")));
    let starts = machine.log("start");
    let cards: BTreeSet<_> = starts.iter().map(|words| &words[0]).collect();
    assert!(cards.len() == starts.len() && !starts.is_empty(), "{starts:?}");
}

#[test]
fn two_executors_on_one_card_each_size_for_half_of_it() {
    let (mut cluster, machine) = (Cluster::of(0), Machine::with_texts(10, "8192"));
    let run = |cluster: &Cluster| {
        machine
            .scratch
            .run(&cluster.args(&["-c", "SELECT embed(text, memory => '6GB')[1] FROM 'in.jsonl'"]))
    };
    let mut executor = machine.command(&cluster.executor_args());
    cluster.adopt(&mut executor);
    run(&cluster).ok();
    cluster.adopt(&mut executor);
    // By then both have heard of each other.
    assert_eq!(devices(&cluster, &machine)[0]["share"], 0.5);
    run(&cluster).fails(1, &["4.0 GiB"]);
}
