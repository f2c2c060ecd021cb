//! Finds or makes the one file that llama.cpp reads.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use dj_sql_assets::{CONFIG, Repository};
use dj_sql_core::{Access, OperatorError};
use serde_json::Value;
use tempfile::TempPath;

use super::process::Process;
use super::{Plan, files_in, find, stamp};
use crate::cache::{digest, make_private};
use crate::waiting;

const CONVERTER: &str = "convert_hf_to_gguf.py";
/// What the converter reads besides the weights, if the model has them.
const COMPANIONS: &[&str] = &[
    "added_tokens.json",
    "chat_template.jinja",
    "generation_config.json",
    "merges.txt",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
];

pub(super) enum Weights {
    File(PathBuf),
    /// Converted for this job alone, since the cache is off. It can go once the server has it open.
    Temporary(TempPath),
    /// llama.cpp is to choose a file of the repository, and download it.
    Hub,
}

pub(super) fn locate(access: &Access, plan: &Plan) -> Result<Weights, OperatorError> {
    let (path, name) = (Path::new(&plan.model), plan.repository());
    if let Some(file) = plan.options.get("gguf_file").and_then(Value::as_str).map(str::to_owned) {
        let fetch = move || Repository::open(&name, None)?.file(&file);
        return waiting::aside(access, fetch)?.map(Weights::File);
    }
    let problem = |what: &str| OperatorError::fatal(format!("model `{}`: {what}", plan.alias));
    if path.is_file() {
        return Ok(Weights::File(path.to_owned()));
    } else if path.is_dir() {
        match &Vec::from_iter(files_in(path).into_iter().filter(|file| is_model(file)))[..] {
            [] => {}
            [file] => return Ok(Weights::File(file.clone())),
            _ => {
                return Err(problem(
                    "it has several .gguf files. Name one as `gguf_file` in `model_params`.",
                ));
            }
        }
    } else if plan.model.ends_with(".gguf") {
        return Err(problem("there is no such file"));
    } else if plan.model.to_lowercase().contains("gguf") {
        if plan.options.get("revision").is_some_and(|revision| revision != "main") {
            return Err(problem(
                "llama.cpp downloads only the latest revision. For another, name its file as \
                 `gguf_file` in `model_params`.",
            ));
        }
        return Ok(Weights::Hub);
    }
    let converter = find("DJ_SQL_LLAMA_CONVERT", CONVERTER)?.ok_or_else(|| {
        problem(&format!(
            "without vLLM and a GPU it runs on llama.cpp, which needs a .gguf file. Name such a \
             file, or a repository of them (often `OWNER/MODEL-GGUF`). Or, to have this one \
             converted, put {CONVERTER} from llama.cpp's source on PATH or in DJ_SQL_LLAMA_CONVERT."
        ))
    })?;
    let folder = waiting::aside(access, move || checkpoint(&name))??;
    convert(access, &converter, &folder)
}

/// Not a projector for images, nor a later part of a file that is split.
fn is_model(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_later_part = name.contains("-of-0") && !name.contains("-00001-of-");
    name.ends_with(".gguf") && !name.contains("mmproj") && !is_later_part
}

/// The folder of a Hugging Face checkpoint, once all its files are there.
fn checkpoint(name: &str) -> Result<PathBuf, OperatorError> {
    let repository = Repository::open(name, None)?;
    let config = repository.file(CONFIG)?;
    if Repository::folder(name).is_none() {
        let index = repository.optional_json::<Value>("model.safetensors.index.json")?;
        let shards = index.as_ref().and_then(|index| index["weight_map"].as_object());
        let shards = shards.map(|it| it.values().filter_map(Value::as_str).collect());
        for file in shards.unwrap_or_else(|| BTreeSet::from(["model.safetensors"])) {
            repository.file(file)?;
        }
        COMPANIONS.iter().try_for_each(|file| repository.optional_file(file).map(drop))?;
    }
    Ok(config.with_file_name(""))
}

fn convert(access: &Access, converter: &Path, model: &Path) -> Result<Weights, OperatorError> {
    let shown = model.display().to_string();
    let failed = |why: io::Error| OperatorError::fatal(format!("cannot convert {shown}: {why}"));
    let kept = access.host.llm.cache.as_ref().map(|cache| cache.join("gguf"));
    let kept = kept.filter(|folder| make_private(folder).is_ok());
    let name = format!("{}.gguf", digest(&[&shown, &stamp(model)]));
    let home = kept.as_ref().map(|folder| folder.join(name));
    if let Some(home) = home.as_ref().filter(|home| home.is_file()) {
        return Ok(Weights::File(home.clone()));
    }
    (access.host.notice)(&format!("converting {shown} for llama.cpp"));
    let folder = kept.as_ref().unwrap_or(&access.temp_dir);
    let output = tempfile::Builder::new().suffix(".gguf").tempfile_in(folder);
    let output = output.map_err(failed)?.into_temp_path();
    let mut command = Command::new(converter);
    command.arg(model).args(["--outtype", "f16", "--outfile"]).arg(&output);
    let process = Process::start(command).map_err(failed)?;
    while process.status().is_none() {
        waiting::pause(access, Duration::from_millis(100))?;
    }
    if !process.status().is_some_and(|status| status.success()) {
        let words = format!("{CONVERTER} has failed:{}", process.last_words());
        return Err(failed(io::Error::other(words)));
    }
    let Some(home) = home else { return Ok(Weights::Temporary(output)) };
    output.persist(&home).map_err(|why| failed(why.error))?;
    Ok(Weights::File(home))
}
