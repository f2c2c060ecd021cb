//! The command line of llama.cpp's `llama-server`.

use std::process::Command;

use dj_sql_assets::Repository;
use dj_sql_core::{Access, OperatorError};

use super::Plan;
use super::gguf::{Weights, locate};
use super::server::{Launch, Server};

const SLOTS: usize = 4;
/// For each slot. A model's own can be 128K, whose memory would be taken at once.
const CONTEXT: usize = 8192;
const UNDERSTOOD: &[&str] =
    &["max_model_len", "max_num_seqs", "revision", "gguf_file", "llama_args"];

pub(super) fn start(access: &Access, plan: &Plan) -> Result<Server, OperatorError> {
    let slots = plan.count("max_num_seqs")?.unwrap_or(SLOTS);
    let context = plan.count("max_model_len")?.unwrap_or(CONTEXT);
    let more = plan.options.get("llama_args").cloned().map(serde_json::from_value::<Vec<String>>);
    let problem = "`model_params`: `llama_args` must be a list of strings";
    let more = more.transpose().map_err(|_| OperatorError::fatal(problem))?;
    let others = plan.options.keys().map(String::as_str).filter(|it| !UNDERSTOOD.contains(it));
    let others = others.collect::<Vec<_>>().join(", ");
    if !others.is_empty() {
        (access.host.notice)(&format!("llama.cpp has no use for these `model_params`: {others}"));
    }

    let mut command = Command::new(&plan.program);
    let weights = locate(access, plan)?;
    match &weights {
        Weights::File(path) => command.arg("--model").arg(path),
        Weights::Temporary(path) => command.arg("--model").arg(path),
        Weights::Hub => {
            let is_offline = Repository::is_hub_offline();
            command.args(["--hf-repo", &plan.model]).args(is_offline.then_some("--offline"))
        }
    };
    command
        .args(["--threads", &access.host.threads.max(1).to_string()])
        // With a set number of slots each has its own context, so no row can crowd out another.
        .args(["--parallel", &slots.to_string(), "--ctx-size", &(slots * context).to_string()])
        .args(["--jinja", "--no-webui"])
        .args(more.unwrap_or_default())
        // It would keep 8 GiB of old prompts. A build without this setting ignores the variable.
        .env("LLAMA_ARG_CACHE_RAM", "0");
    let name = format!("llama.cpp for `{}`", plan.alias);
    Launch { name, command, key_variable: "LLAMA_API_KEY", most_requests: Some(2 * slots) }
        .run(access)
}
