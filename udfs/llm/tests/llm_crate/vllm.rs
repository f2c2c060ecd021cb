//! Starting and stopping vLLM, with the stand-in in tests/stand-ins/vllm.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use dj_sql_core::Gpu;
use dj_sql_llm::testing::Server;
use serde_json::{Value, json};

use crate::job::*;
use crate::subprocess::{self, managing};

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/stand-ins/vllm");
const VLLM: &[(&str, &str)] = &[("DJ_SQL_VLLM", STAND_IN)];

pub fn managed(model: &Path, more: Value) -> Operator {
    try_llm("", merged(json!({"model": model, "base_url": null, "enable_vllm": true}), more))
        .unwrap()
}

fn model(folder: &Path, config: Value, params: Value) -> Operator {
    let model = folder.join("model");
    if fs::create_dir(&model).is_ok() {
        fs::write(model.join("config.json"), config.to_string()).unwrap();
    }
    managed(&model, json!({"model_params": params}))
}

/// Each card has 100 bytes, and so many `spare`.
fn with_cards(mut job: Job, spare: &'static [u64]) -> Job {
    let card = |(index, spare): (usize, &u64)| Gpu {
        id: format!("GPU-{index}"),
        spare_bytes: *spare,
        total_bytes: 100,
    };
    job.access.host.gpus = Box::new(move || spare.iter().enumerate().map(card).collect());
    job
}

fn launch(job: &Job, operator: &Operator) -> Value {
    serde_json::from_str(job.run(operator, "how").unwrap().as_str().unwrap()).unwrap()
}

fn allotment(job: &Job, operator: &Operator) -> Value {
    let facts = launch(job, operator);
    json!([
        facts["CUDA_VISIBLE_DEVICES"],
        facts["tensor_parallel_size"],
        facts["gpu_memory_utilization"]
    ])
}

/// Of all the stand-ins and their workers: how many have started, and how many still run.
fn processes(folder: &Path) -> (usize, usize) {
    let pids = fs::read_to_string(folder.join("pids")).unwrap_or_default();
    let runs = |pid: &&str| {
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z "))
    };
    (pids.split_whitespace().count(), pids.split_whitespace().filter(runs).count())
}

#[test]
fn it_starts_once_with_its_flags_and_stops_with_the_job() {
    managing(VLLM, |folder| {
        let flags = json!({
            "max_model_len": 512, "enforce_eager": true, "enable_prefix_caching": false,
            "limit_mm_per_prompt": {"image": 2}, "cudagraph_capture_sizes": [1, 2], "seed": null,
        });
        let params = merged(flags.clone(), json!({"torch_dtype": "half", "device_map": "auto"}));
        let operator = model(folder, json!({"num_attention_heads": 8}), params);
        let new_job = || with_cards(Job::caching(&folder.join("cache")), &[100, 80]);
        let job = new_job();
        // The threads that start it end, and it must outlive them.
        assert!(job.run_many(&operator, 4, 4).iter().all(Result::is_ok));
        let facts = launch(&job, &operator);
        let more =
            json!({"dtype": "half", "host": "127.0.0.1", "VLLM_WORKER_MULTIPROC_METHOD": "spawn"});
        for (name, value) in merged(flags, more).as_object().unwrap() {
            assert_eq!(&facts[name], value, "{name}");
        }
        assert_eq!(allotment(&job, &operator), json!(["GPU-0,GPU-1", 2, 0.72]));
        assert_eq!(processes(folder), (2, 2));
        job.access.host.release();
        until(|| processes(folder) == (2, 0));

        assert_eq!(launch(&new_job(), &operator), facts);
        assert_eq!(processes(folder), (2, 0), "a cached rerun starts nothing");
        fs::write(folder.join("model/model.safetensors"), "trained again").unwrap();
        launch(&new_job(), &operator);
        assert_eq!(processes(folder).0, 4);
    });
}

#[test]
fn the_heads_decide_how_many_cards_it_takes_and_others_get_the_rest() {
    managing(VLLM, |folder| {
        let config = json!({"text_config": {"num_attention_heads": 12, "num_key_value_heads": 3}});
        let numbered = |seed| model(folder, config.clone(), json!({"seed": seed}));
        let job = with_cards(Job::new(), &[50, 100, 100, 100]);
        assert_eq!(allotment(&job, &numbered(1)), json!(["GPU-1,GPU-2,GPU-3", 3, 0.9]));
        assert_eq!(allotment(&job, &numbered(2)), json!(["GPU-0", 1, 0.45]));
        assert_fatal(job.run(&numbered(3), "a"), "give each a share");
    });
}

#[test]
fn on_an_executor_it_takes_one_card_unless_it_is_told_otherwise() {
    managing(VLLM, |folder| {
        let mut job = with_cards(Job::new(), &[100, 100, 100]);
        job.access.host.is_executor = true;
        let width = |params| allotment(&job, &model(folder, json!({}), params))[1].clone();
        assert_eq!([width(json!({})), width(json!({"tensor_parallel_size": 2}))], [1, 2]);
    });
}

#[test]
fn models_with_shares_fit_on_one_card() {
    managing(VLLM, |folder| {
        let sharing = |share| model(folder, json!({}), json!({"gpu_memory_utilization": share}));
        let job = with_cards(Job::new(), &[90]);
        assert_eq!(allotment(&job, &sharing(0.5)), json!(["GPU-0", 1, 0.5]));
        assert_fatal(job.run(&sharing(0.6), "a"), "what is left is 0.40 of GPU GPU-0");
        assert_eq!(allotment(&job, &sharing(0.4)), json!(["GPU-0", 1, 0.4]));
    });
}

#[test]
fn options_may_be_spelt_as_on_the_command_line() {
    managing(VLLM, |folder| {
        let params = json!({"gpu-memory-utilization": 0.5, "tensor-parallel-size": 1});
        let job = with_cards(Job::new(), &[100, 90]);
        assert_eq!(allotment(&job, &model(folder, json!({}), params)), json!(["GPU-0", 1, 0.5]));
    });
}

#[test]
fn a_server_that_dies_gives_its_last_words() {
    managing(VLLM, |folder| {
        for (params, prompt, words) in [
            (json!({"dtype": "broken"}), "a", "ValueError: no memory for the cache blocks"),
            (json!({}), "die", "ValueError: the engine core has died"),
            (json!({"no_such": 1}), "a", "unrecognized arguments: --no-such"),
            (json!({"port": 1}), "a", "dj-sql sets `port`"),
            (json!({"tensor_parallel_size": 0}), "a", "must be a positive integer"),
            (json!({"tensor_parallel_size": 2}), "a", "needs room on 2"),
        ] {
            assert_fatal(
                with_cards(Job::new(), &[100]).run(&model(folder, json!({}), params), prompt),
                words,
            );
        }
        until(|| processes(folder) == (4, 0));
    });
}

#[test]
fn cancelling_stops_a_server_that_is_starting() {
    managing(VLLM, |folder| {
        let (job, stuck) =
            (with_cards(Job::new(), &[100]), model(folder, json!({}), json!({"dtype": "stuck"})));
        thread::scope(|scope| {
            scope.spawn(|| assert_fatal(job.run(&stuck, "a"), "cancelled"));
            until(|| processes(folder) == (2, 2));
            job.access.cancelled.store(true, SeqCst);
        });
        until(|| processes(folder) == (2, 0));
    });
}

#[test]
fn it_stops_when_the_engine_is_killed() {
    if let Some(folder) = subprocess::folder() {
        let job = with_cards(Job::new(), &[100]);
        launch(&job, &model(Path::new(&folder), json!({}), json!({})));
        return until(|| false);
    }
    let (server, folder) = (Server::start(echo), tempfile::tempdir().unwrap());
    let mut command = subprocess::again(&server, folder.path());
    let mut engine = command.envs(VLLM.iter().copied()).stdout(Stdio::null()).spawn().unwrap();
    until(|| processes(folder.path()) == (2, 2));
    engine.kill().unwrap();
    engine.wait().unwrap();
    until(|| processes(folder.path()) == (2, 0));
}

#[test]
fn without_a_gpu_it_asks_for_llama_cpp() {
    managing(&[VLLM[0], ("PATH", ""), ("DJ_SQL_LLAMA_SERVER", "")], |folder| {
        assert_fatal(Job::new().run(&managed(folder, json!({})), "a"), "vLLM needs a GPU");
    });
}

#[test]
fn without_any_server_it_says_how_to_get_one() {
    managing(&[("PATH", ""), ("DJ_SQL_LLAMA_SERVER", "")], |folder| {
        let error =
            assert_fatal(Job::new().run(&managed(folder, json!({})), "a"), "pip install vllm");
        assert!(error.contains("conda install -c conda-forge llama.cpp"));
    });
}
