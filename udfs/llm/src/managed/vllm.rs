//! The command line of `vllm serve`.

use std::process::Command;
use std::sync::Mutex;

use dj_sql_assets::{CONFIG, Repository};
use dj_sql_core::{Access, OperatorError};
use serde_json::Value;

use super::Plan;
use super::cards::Cards;
use super::server::{Launch, Server};
use crate::{lock, waiting};

const SHARE: &str = "gpu_memory_utilization";
const TENSOR_PARALLEL: &str = "tensor_parallel_size";
/// dj-sql's own to set.
const RESERVED: &[&str] = &["host", "port", "uds", "api_key", "model", "served_model_name"];
/// They are for transformers or llama.cpp, and vLLM would not start with them.
const FOREIGN: &[&str] = &[
    "device",
    "device_map",
    "attn_implementation",
    "low_cpu_mem_usage",
    "gguf_file",
    "llama_args",
];

pub(super) fn start(access: &Access, plan: &Plan) -> Result<Server, OperatorError> {
    let name = format!("vLLM for `{}`", plan.alias);
    let mut command = Command::new(&plan.program);
    command.args(["serve", &plan.model, "--served-model-name", &plan.alias]);
    for (option, value) in &plan.options {
        command.args(flag(option, value)?);
    }
    let share = plan.options.get(SHARE).map(|value| {
        let problem = format!("`model_params`: `{SHARE}` must be above 0 and at most 1");
        value.as_f64().filter(|it| *it > 0.0 && *it <= 1.0).ok_or(OperatorError::fatal(problem))
    });
    let share = share.transpose()?;
    let copies = plan.count("pipeline_parallel_size")?.unwrap_or(1)
        * plan.count("data_parallel_size")?.unwrap_or(1);

    // Held until the server is up: vLLM measures the free memory as it starts, and another that
    // started meanwhile would upset that.
    let cards = access.host.shared("", || Mutex::new(Cards::new((access.host.gpus)())));
    let mut cards = lock(&cards);
    let width = match plan.count(TENSOR_PARALLEL)? {
        Some(width) => width,
        // As in Data-Juicer's Ray mode.
        None if access.host.is_executor => 1,
        None => widest(access, plan, cards.with_room(share) / copies)?,
    };
    let allotment = cards.take(width.saturating_mul(copies), share);
    let allotment =
        allotment.map_err(|why| OperatorError::fatal(format!("cannot start {name}: {why}")))?;
    command
        .args(["--tensor-parallel-size", &width.to_string()])
        .args(["--gpu-memory-utilization", &allotment.share.to_string()])
        .env("CUDA_VISIBLE_DEVICES", allotment.ids.join(","))
        .env("VLLM_WORKER_MULTIPROC_METHOD", "spawn");
    Launch { name, command, key_variable: "VLLM_API_KEY", most_requests: None }.run(access)
}

/// An argument of vLLM's `LLM` class, as its command line has it.
fn flag(option: &str, value: &Value) -> Result<Vec<String>, OperatorError> {
    if RESERVED.contains(&option) {
        let problem = format!("`model_params`: dj-sql sets `{option}` for a server that it starts");
        return Err(OperatorError::fatal(problem));
    }
    let name = if option == "torch_dtype" { "dtype".to_owned() } else { option.replace('_', "-") };
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Ok(match value {
        _ if FOREIGN.contains(&option) || [SHARE, TENSOR_PARALLEL].contains(&option) => Vec::new(),
        Value::Bool(true) => vec![format!("--{name}")],
        // This switch has no opposite.
        Value::Bool(false) if option == "disable_log_stats" => Vec::new(),
        Value::Bool(false) => vec![format!("--no-{name}")],
        Value::Array(items) if items.is_empty() => Vec::new(),
        Value::Array(items) => {
            [format!("--{name}")].into_iter().chain(items.iter().map(word)).collect()
        }
        _ => vec![format!("--{name}"), word(value)],
    })
}

/// The most cards, up to `most`, among which the model's heads divide evenly.
fn widest(access: &Access, plan: &Plan, most: usize) -> Result<usize, OperatorError> {
    if most <= 1 || plan.model.ends_with(".gguf") {
        return Ok(1);
    }
    let name = plan.repository();
    let read = move || Repository::open(&name, None)?.optional_json::<Value>(CONFIG);
    let config = waiting::aside(access, read)??.unwrap_or_default();
    let inner = ["text_config", "llm_config"].iter().find_map(|key| config.get(key));
    let count = |names: &[&str]| {
        let mut places = inner.into_iter().chain([&config]);
        places.find_map(|config| names.iter().find_map(|name| config[name].as_u64()))
    };
    let heads = count(&["num_attention_heads", "n_head", "num_heads"]);
    let shared_heads = count(&["num_key_value_heads"]);
    // Where there are more cards than shared heads, each head is copied to several.
    let divides = |width: u64| {
        heads.is_none_or(|heads| heads.is_multiple_of(width))
            && shared_heads.is_none_or(|it| it.is_multiple_of(width) || width.is_multiple_of(it))
    };
    Ok((1..=most).rev().find(|width| divides(*width as u64)).unwrap_or(1))
}
