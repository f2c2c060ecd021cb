//! Sizing, batching and the model cache, on stand-in cards.

use serde_json::json;

use crate::machine::Machine;
use crate::models::{assert_recorded_vectors, recorded_texts};
use crate::scratch::{Outcome, column, parse_lines};

fn plan(machine: &Machine, sql: &str) -> String {
    machine.sql("", sql).ok().stdout
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text}");
}

#[test]
fn the_least_free_card_sets_the_size_and_all_that_fit_get_work() {
    let machine = Machine::new(recorded_texts(), "81920 40960 512");
    let sql = "SELECT embed(text, memory => '10GB', batch_size => 2) AS vector FROM 'in.jsonl'";
    let sizing = "devices=[cuda:0, cuda:1], min_free=40.0 GiB on cuda:1, memory=10.0 GiB, \
                  partitions_per_device=3, partitions=6";
    assert_has(&plan(&machine, &format!("EXPLAIN {sql}")), sizing);
    assert!(machine.log("start").is_empty());

    let real = format!("real={}", dj_sql_wire::find_worker().unwrap().display());
    let outcome = machine.sql(&real, sql).ok();
    assert_has(&outcome.stderr, "cuda:2 has 512.0 MiB free");
    assert_recorded_vectors(&parse_lines(&outcome.stdout));
    assert!(machine.counts("rows").iter().all(|rows| *rows > 0));
    let mut cards: Vec<String> = machine.log("start").iter().map(|it| it[0][..8].into()).collect();
    cards.sort();
    assert_eq!(cards, ["GPU-aa11", "GPU-aa22"]);
}

#[test]
fn a_worker_gets_the_card_that_its_ordinal_stands_for() {
    let machine = Machine::with_texts(1, "9000 100 9000 9000").with("CUDA_VISIBLE_DEVICES", "3,1");
    machine.query("", "SELECT embed(text) FROM 'in.jsonl'");
    assert_eq!(machine.usage("device"), ["cuda:0"]);
    assert!(machine.log("run")[0][0].starts_with("GPU-cc44"));
}

#[test]
fn tuning_comes_from_the_call_then_from_set_and_from_recipes() {
    let machine = Machine::with_texts(1, "40960 40960");
    let explain = |set: &str, arguments: &str| {
        plan(&machine, &format!("{set}; EXPLAIN SELECT embed(text{arguments}) FROM 'in.jsonl'"))
    };
    for (name, value, shown) in [
        ("accelerator", "'cpu'", "devices=[cpu]"),
        ("memory", "12", "memory=12.0 GiB, partitions_per_device=3"),
        ("mem_required", "'1.5GB'", "memory=1.5 GiB"),
        ("num_gpus", "0.5", "partitions=4"),
        ("gpu_required", "1", "partitions=2"),
        ("num_proc", "3", "partitions=3"),
        ("batch_size", "7", "batch_size=7\\n"),
    ] {
        assert!(!explain("", "").contains(shown), "{shown}");
        assert_has(&explain("", &format!(", {name} => {value}")), shown);
        assert_has(&explain(&format!("SET dj.{name} = {value}"), ""), shown);
        let undone = format!("SET dj.{name} = {value}; SET dj.{name} = 'auto'");
        assert!(!explain(&undone, "").contains(shown), "{shown}");
    }
    assert_has(&explain("SET dj.num_proc = 3", ", num_proc => 5"), "partitions=5");
    machine.sql("", "SET dj.dtype = 'int8'").fails(1, &["dj.dtype", "'bfloat16'"]);
    machine.sql("", "SET dj.batchsize = 1").fails(1, &["Did you mean `dj.batch_size`?"]);

    let step = json!({
        "is_hf_model": true, "api_or_hf_model": "sentence-transformers/all-MiniLM-L6-v2",
        "valid_dataset": [{"text": "a"}], "gpu_required": 2, "mem_required": "8GB", "dtype": "bfloat16",
    });
    let recipe = format!(
        "dataset_path: in.jsonl\nexport_path: o.jsonl\nprocess: [text_embd_similarity_filter: {step}]"
    );
    machine.scratch.write("r.yaml", recipe);
    let outcome = Outcome::of(&mut machine.command(&["process", "--config", "r.yaml"])).ok();
    assert_has(&outcome.stderr, "text_embd_similarity_filter on cuda:0: 1 rows in 1 batches");
    assert_eq!((machine.counts("rows"), &*machine.log("run")[0][2]), (vec![1], "BFloat16"));
}

#[test]
fn batches_start_at_ten_and_grow_as_far_as_their_share_allows() {
    let sql = "SELECT count(embed(text, num_proc => 1)) FROM 'in.jsonl' WHERE id % 2 = 0";
    let sizes = |free_mib| {
        let machine = Machine::with_texts(30_000, free_mib);
        assert_has(&plan(&machine, &format!("EXPLAIN ANALYZE {sql}")), "cuda:0: 15000 rows in ");
        machine.log("run").iter().map(|run| run[3].parse().unwrap()).collect::<Vec<usize>>()
    };
    let (roomy, tight) = (sizes("81920"), sizes("700"));
    assert!(roomy.iter().filter(|size| **size == 10).count() >= 8, "{roomy:?}");
    assert!((500..15_000 / 16).contains(roomy.iter().max().unwrap()), "{roomy:?}");
    assert!(tight.len() > roomy.len(), "{tight:?}");
}

#[test]
fn models_that_do_not_fit_together_run_one_after_the_other() {
    let machine = Machine::with_texts(3000, "40960");
    let sql = |memory: &str| {
        format!(
            "SELECT id, embed(text, memory => {memory})[1] AS a,
                    embed(text, memory => {memory}, dtype => 'float16')[1] AS b FROM 'in.jsonl'"
        )
    };
    let turns = || machine.log("run").chunk_by(|a, b| a[2] == b[2]).count();
    assert_has(&plan(&machine, &format!("EXPLAIN {}", sql("8"))), "8.0 GiB of 16.0 GiB for all");
    let together = machine.query("micros=200", &sql("8"));
    assert!(turns() > 2);
    assert_has(&plan(&machine, &format!("EXPLAIN {}", sql("30"))), "takes turns");
    assert_eq!(machine.query("micros=200", &sql("30")), together);
    assert_eq!(turns(), 2);
}

#[test]
fn a_model_stays_for_the_next_query_until_its_room_is_needed() {
    let machine = Machine::with_texts(1, "2048").with("STAND_IN_TOTAL_MIB", "2048");
    let query = |dtype: &str, memory: &str| {
        format!("SELECT embed('a', dtype => '{dtype}', memory => '{memory}')[1];")
    };
    // MiniLM's weights take 87 MiB, or 43 in half precision.
    let warm = ["float16", "float32", "float16"].map(|dtype| query(dtype, "1GB")).concat();
    machine.query("", &warm);
    assert_eq!((machine.log("start").len(), machine.log("unload").len()), (1, 0));
    machine.query("", &(warm + &query("bfloat16", "1980MB")));
    let unloaded: Vec<String> = machine.log("unload").into_iter().map(|it| it[2].clone()).collect();
    assert_eq!((machine.log("start").len(), unloaded), (1, vec!["Float32".to_owned()]));
}

#[test]
fn on_the_cpu_all_models_together_stay_within_the_thread_budget() {
    let machine = Machine::with_texts(2000, "").with("STAND_IN", "micros=100");
    let sql = "SELECT count(embed(text)), count(embed(text, dtype => 'float16')) FROM 'in.jsonl'";
    Outcome::of(&mut machine.command(&["--threads", "3", "-c", sql])).ok();
    assert_eq!(machine.log("run").into_iter().map(|run| run[4].clone()).max().unwrap(), "3");
    assert_eq!(machine.log("start")[0][3], "1", "threads for each batch");
}

#[test]
fn cheap_filters_run_first_wherever_that_keeps_the_same_rows() {
    let machine = Machine::with_texts(400, "40960");
    let (model, cheap) = ("embed(text)[1] % 2 = 0", "words_num_filter(text, min_num => 31)");
    let run = |sql: &str| (column(&machine.query("", sql), "id"), machine.counts("rows")[0]);
    let (expected, fewest) = run(&format!("SELECT id FROM 'in.jsonl' WHERE {cheap} AND {model}"));
    assert_eq!(fewest, 90);
    let passed = format!("(SELECT * FROM 'in.jsonl' WHERE {model})");
    for sql in [
        format!("SELECT id FROM 'in.jsonl' WHERE {model} AND {cheap}"),
        format!("SELECT id FROM {passed} WHERE {cheap}"),
        format!("SELECT id FROM (SELECT *, num_words(text) AS n FROM {passed}) WHERE n > 30"),
        format!(
            "WITH t AS (SELECT *, {model} AS ok FROM 'in.jsonl') SELECT id FROM t WHERE ok AND {cheap}"
        ),
        format!(
            "SELECT id FROM (SELECT id, clean_links(text) AS text FROM {passed}) WHERE {cheap}"
        ),
    ] {
        assert_eq!(run(&sql), (expected.clone(), fewest), "{sql}");
        let steps = machine.scratch.steps();
        assert_eq!(
            steps.iter().filter(|it| it.starts_with("words_num_filter")).count(),
            1,
            "{steps:?}"
        );
    }
    for sql in [
        format!("SELECT id FROM (FROM {passed} LIMIT 1000) WHERE {cheap}"),
        format!("SELECT id FROM dedup_exact({passed}) WHERE {cheap}"),
        format!("SET dj.skip_op_error = false; SELECT id FROM {passed} WHERE {cheap}"),
        format!("SELECT id FROM {passed} WHERE num_words(text)::tinyint > 30"),
        format!("SELECT id FROM 'in.jsonl' WHERE {model} AND require_text(text) AND {cheap}"),
        format!("SELECT id FROM 'in.jsonl' WHERE {model} AND 3200 / (num_words(text) + 1) <= 100"),
        format!(
            "WITH t AS {passed} SELECT id FROM t WHERE {cheap} UNION ALL SELECT id FROM t WHERE id < 0"
        ),
    ] {
        assert_eq!(run(&sql), (expected.clone(), 400), "{sql}");
    }
}
