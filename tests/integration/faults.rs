//! Workers that run out of memory, crash and hang, on stand-in cards.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::machine::{Machine, texts};
use crate::models::{assert_recorded_vectors, recorded_texts};
use crate::scratch::parse_lines;

const TWO_CARDS: &str = "81920 40960";
const QUERY: &str = "SELECT id, embed(text)[1] AS checksum FROM 'in.jsonl'";
const IMPATIENT: &str = "SET dj.worker_timeout = 3;";
/// MiniLM's token for "poison".
const POISON: u32 = 9947;

/// A machine with `copies` poisoned rows from line 301 on, and what the other rows give.
fn poisoned(cards: &str, copies: usize) -> (Machine, Vec<Value>) {
    let machine = Machine::with_texts(600, cards);
    let (expected, rows) = (machine.query("", QUERY), texts(600));
    let (before, after) = rows.split_at(texts(300).len());
    let poison = format!("{}\n", json!({"id": -1, "text": "poison"})).repeat(copies);
    machine.scratch.write("in.jsonl", [before, &poison, after].concat());
    (machine, expected)
}

#[test]
fn real_workers_give_the_same_vectors_through_all_faults_at_once() {
    let machine = Machine::new(recorded_texts(), TWO_CARDS);
    let orders = format!("real={} fits=1 crash=2", dj_sql_wire::find_worker().unwrap().display());
    let sql = "SELECT embed(text, batch_size => 4) AS vector FROM 'in.jsonl'";
    assert_recorded_vectors(&machine.query(&orders, sql));
    assert_eq!(machine.counts("max_batch_size").into_iter().max(), Some(1));
    assert!(machine.scratch.path("crash").exists());
}

#[test]
fn the_same_rows_come_in_order_whatever_goes_wrong() {
    for cards in ["81920", TWO_CARDS] {
        let machine = Machine::with_texts(2000, cards);
        let expected = machine.query("", QUERY);
        assert_eq!(machine.counts("retries").iter().sum::<u64>(), 0);
        for orders in ["fits=13", "crash=5", "hang=5", "flaky=GPU-aa11"] {
            let sql = format!("{IMPATIENT} {QUERY}");
            if (cards, orders) == ("81920", "flaky=GPU-aa11") {
                machine.sql(orders, &sql).fails(1, &["embed", "cuda:0 keeps failing"]);
                continue;
            }
            assert!(machine.query(orders, &sql) == expected, "{orders} on {cards}");
            assert!(machine.counts("retries").iter().sum::<u64>() > 0, "{orders}");
            assert_eq!(machine.counts("rows").iter().sum::<u64>(), 2000);
        }
    }
}

#[test]
fn a_card_that_has_run_out_of_memory_is_not_tried_with_as_much_each_time() {
    let machine = Machine::with_texts(0, "81920");
    machine.scratch.write("in.jsonl", "{\"id\": 0, \"text\": \"a\"}\n".repeat(20_000));
    machine.query("fits=50", QUERY);
    let (batches, retries) = (machine.counts("batches")[0], machine.counts("retries")[0]);
    assert!(batches < 1000 && retries < batches / 10, "{retries} of {batches}");
}

#[test]
fn a_row_that_kills_the_worker_twice_is_rejected_and_no_card_is_blamed() {
    for (cards, copies) in [("81920", 1), (TWO_CARDS, 20)] {
        let (machine, expected) = poisoned(cards, copies);
        machine.query(&format!("poison={POISON}"), &format!("COPY ({QUERY}) TO 'o.jsonl'"));
        assert!(machine.scratch.rows("o.jsonl") == expected);
        assert_eq!(machine.scratch.totals(), [600 + copies as u64, 600, 0, copies as u64]);
        assert!(machine.usage("retired").iter().all(Value::is_null));
        let rejected = &machine.scratch.rows("_o.run/rejected.jsonl")[0];
        let reason = rejected["reason"].as_str().unwrap();
        assert!(rejected["line"] == 301 && reason.contains("illegal memory access"), "{rejected}");
    }
}

#[test]
fn bad_rows_in_most_batches_retire_no_card() {
    let machine = Machine::with_texts(0, TWO_CARDS);
    let text = |id: usize| {
        if id % 40 == 39 { format!("poison {}", "a ".repeat(id % 7)) } else { "a ".repeat(id % 11) }
    };
    let rows = (0..800).map(|id| format!("{}\n", json!({"id": id, "text": text(id)})));
    machine.scratch.write("in.jsonl", rows.collect::<String>());
    machine.query(
        &format!("poison={POISON} micros=500"),
        &QUERY.replace("text", "text, batch_size => 16"),
    );
    assert_eq!(machine.scratch.totals(), [800, 780, 0, 20]);
    assert!(machine.usage("retired").iter().all(Value::is_null));
}

#[test]
fn when_every_row_kills_the_worker_the_job_fails_early() {
    let machine = Machine::with_texts(0, "81920");
    machine.scratch.write("in.jsonl", "{\"id\": 0, \"text\": \"poison\"}\n".repeat(5000));
    machine.sql(&format!("poison={POISON}"), QUERY).fails(1, &["embed", "the fault is not theirs"]);
    assert!(machine.log("start").len() < 200);
}

#[test]
fn a_row_that_hangs_the_worker_is_rejected_too() {
    let (machine, expected) = poisoned("81920", 1);
    let outcome = machine.sql(&format!("stall={POISON}"), &format!("{IMPATIENT} {QUERY}")).ok();
    assert!(
        outcome.stderr.contains("line 301: embed: twice") && outcome.stderr.contains("hung for 3s")
    );
    assert!(parse_lines(&outcome.stdout) == expected);
    assert_eq!(machine.log("hang").len(), 4);
}

#[test]
fn a_row_that_fits_on_no_card_fails_the_job_by_name() {
    let (machine, _) = poisoned(TWO_CARDS, 1);
    let outcome = machine.sql(&format!("huge={POISON}"), &format!("COPY ({QUERY}) TO 'o.jsonl'"));
    outcome.fails(1, &["embed", "in.jsonl, line 301", "CUDA out of memory"]);
    assert!(!machine.scratch.path("o.jsonl").exists());
}

#[test]
fn a_card_that_keeps_failing_is_retired_and_the_last_one_fails_the_job() {
    let machine = Machine::with_texts(2000, TWO_CARDS);
    let expected = machine.query("", QUERY);
    for (fault, cause) in [
        ("broken", "illegal memory access"),
        ("dead", "CUDA cannot be used"),
        ("full", "CUDA out of memory"),
    ] {
        let outcome = machine.sql(&format!("{fault}=GPU-aa22 micros=1500"), QUERY).ok();
        assert!(parse_lines(&outcome.stdout) == expected, "{fault}");
        assert!(outcome.stderr.contains("cuda:1 keeps failing"), "{fault}: {}", outcome.stderr);
        assert_eq!(machine.counts("rows"), [2000, 0]);
        assert!(machine.usage("retired")[1].as_str().unwrap().contains(cause));

        machine.sql(&format!("{fault}=GPU"), QUERY).fails(1, &["no other device is left", cause]);
        assert!(machine.log("start").iter().all(|start| start[0] != "cpu"));
    }
}

#[test]
fn no_worker_outlives_an_engine_that_is_killed() {
    fn eventually(test: impl Fn() -> bool) {
        let pause = |_: &u32| thread::sleep(Duration::from_millis(20));
        assert!((0..6000).inspect(pause).any(|_| test()));
    }
    let machine = Machine::with_texts(100, TWO_CARDS).with("STAND_IN", "hang=1 micros=9000000");
    machine.scratch.write("cards.log", "");
    let mut engine = machine.command(&["-c", QUERY]).stdout(Stdio::null()).spawn().unwrap();
    eventually(|| machine.log("start").len() == 2 && machine.log("hang").len() == 1);
    let workers: Vec<i32> = machine.log("start").iter().map(|it| it[2].parse().unwrap()).collect();
    // SAFETY: this only sends a signal, to the engine's child. It now cannot see its input end.
    unsafe { libc::kill(workers[0], libc::SIGSTOP) };
    engine.kill().unwrap();
    engine.wait().unwrap();
    let is_gone = |id: &i32| {
        fs::read_to_string(format!("/proc/{id}/stat"))
            .map_or(true, |status| status.contains(") Z "))
    };
    eventually(|| workers.iter().all(is_gone));
}
