//! Servers that dj-sql starts for a job.

mod cards;
mod gguf;
mod llama;
mod process;
mod server;
mod vllm;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dj_sql_assets::Repository;
use dj_sql_core::{Access, OperatorError, Values};
use serde_json::Value;

pub(crate) use server::Server;

use crate::variable;

enum Backend {
    Vllm,
    Llama,
}

/// A server that starts when a request first misses the cache.
pub(crate) struct Plan {
    /// What its replies depend on.
    pub identity: String,
    backend: Backend,
    program: PathBuf,
    /// A path, or a name on the Hub without a revision.
    model: String,
    /// What requests call it.
    alias: String,
    options: Values,
    server: OnceLock<Result<Arc<Server>, OperatorError>>,
}

impl Plan {
    /// The job's one plan for this model with these options.
    pub fn of(access: &Access, name: &str, options: &Values) -> Result<Arc<Self>, OperatorError> {
        let given = options.iter().filter(|(_, value)| !value.is_null());
        // A command line spells them with dashes.
        let mut options: Values =
            given.map(|(option, value)| (option.replace('-', "_"), value.clone())).collect();
        options.sort_keys();
        let key = format!("{name} {}", Value::Object(options.clone()));
        let plan = access.host.shared(&key, || Self::new(access, name, options).map(Arc::new));
        Result::clone(&plan)
    }

    fn new(access: &Access, name: &str, mut options: Values) -> Result<Self, OperatorError> {
        if !access.host.starts_servers {
            return Err(OperatorError::fatal(
                "it would start a server, which this program has not allowed. See \
                 `EngineBuilder::allow_python`, or an executor's --allow-python.",
            ));
        } else if name.is_empty() || name.starts_with('-') {
            return Err(OperatorError::fatal(
                "to start a server, dj-sql needs a model's name or path",
            ));
        }
        let local =
            Repository::folder(name).or(Some(name.into()).filter(|it: &PathBuf| it.is_file()));
        let local = local.map(|path| std::path::absolute(&path).unwrap_or(path));
        let model = match (&local, name.split_once('@')) {
            (Some(path), _) => path.display().to_string(),
            (None, Some((model, revision))) => {
                options.insert("revision".to_owned(), revision.into());
                model.to_owned()
            }
            (None, None) => name.to_owned(),
        };
        let (backend, program) = choose(access, name)?;
        let kind = match backend {
            Backend::Vllm => "vllm",
            Backend::Llama => "llama.cpp",
        };
        let files = local.as_deref().map(stamp).unwrap_or_default();
        let identity = format!("{kind} {model} {} {files}", Value::Object(options.clone()));
        let (alias, server) = (name.to_owned(), OnceLock::new());
        Ok(Self { identity, backend, program, model, alias, options, server })
    }

    /// The first caller starts it, and the others wait.
    pub fn server(&self, access: &Access) -> Result<Arc<Server>, OperatorError> {
        let start = || match self.backend {
            Backend::Vllm => vllm::start(access, self),
            Backend::Llama => llama::start(access, self),
        };
        let fatal = |error: OperatorError| OperatorError::fatal(error.to_string());
        self.server.get_or_init(|| start().map(Arc::new).map_err(fatal)).clone()
    }

    /// A request that is written for vLLM, as this server reads it.
    pub fn translate(&self, mut body: Value) -> Value {
        if let (Backend::Llama, Some(penalty)) = (&self.backend, body.get("repetition_penalty")) {
            body["repeat_penalty"] = penalty.clone();
        }
        body
    }

    /// The name by which [`Repository`] knows the model.
    fn repository(&self) -> String {
        match self.options.get("revision").and_then(Value::as_str) {
            Some(revision) if !Path::new(&self.model).exists() => {
                format!("{}@{revision}", self.model)
            }
            _ => self.model.clone(),
        }
    }

    /// An option that counts something.
    fn count(&self, name: &str) -> Result<Option<usize>, OperatorError> {
        let read = |value: &Value| {
            let count = value.as_f64().filter(|it| it.fract() == 0.0 && (1.0..1e9).contains(it));
            let problem = || format!("`model_params`: `{name}` must be a positive integer");
            count.map(|it| it as usize).ok_or_else(|| OperatorError::fatal(problem()))
        };
        self.options.get(name).map(read).transpose()
    }
}

fn choose(access: &Access, model: &str) -> Result<(Backend, PathBuf), OperatorError> {
    let (vllm, llama) =
        (find("DJ_SQL_VLLM", "vllm")?, find("DJ_SQL_LLAMA_SERVER", "llama-server")?);
    let has_gpu = || !(access.host.gpus)().is_empty();
    let suits_llama = llama.is_some() && model.to_lowercase().ends_with("gguf");
    let get_llama = "llama.cpp (`conda install -c conda-forge llama.cpp`), with `llama-server` on \
                     PATH or in DJ_SQL_LLAMA_SERVER";
    match (vllm, llama) {
        (Some(vllm), _) if !suits_llama && has_gpu() => Ok((Backend::Vllm, vllm)),
        (_, Some(llama)) => Ok((Backend::Llama, llama)),
        (Some(_), None) => Err(OperatorError::fatal(format!(
            "cannot serve `{model}`: vLLM needs a GPU, and none is visible. Install {get_llama}."
        ))),
        (None, None) => Err(OperatorError::fatal(format!(
            "cannot serve `{model}`: no server is installed. For a GPU, install vLLM (`pip install \
             vllm`), with `vllm` on PATH or in DJ_SQL_VLLM. For the CPU, install {get_llama}."
        ))),
    }
}

/// The program that the variable `setting` names, or else the one called `name` on PATH.
fn find(setting: &str, name: &str) -> Result<Option<PathBuf>, OperatorError> {
    let is_program = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let given = variable(setting);
    let name = given.as_deref().unwrap_or(name);
    let found = match name.contains('/') {
        true => Some(name.into()).filter(is_program),
        false => std::env::split_paths(&variable("PATH").unwrap_or_default())
            .map(|folder| folder.join(name))
            .find(is_program),
    };
    match (found, &given) {
        (None, Some(_)) => Err(OperatorError::fatal(format!("{setting} is not a program: {name}"))),
        (found, _) => Ok(found),
    }
}

/// The files of a folder, in order. Any other path stands for itself.
fn files_in(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let mut files: Vec<_> =
        entries.flatten().map(|it| it.path()).filter(|it| it.is_file()).collect();
    files.sort();
    files
}

/// Changes when a model is trained again into the same place.
fn stamp(path: &Path) -> String {
    let one = |file: PathBuf| {
        let facts = fs::metadata(&file).ok()?;
        Some(format!("{:?} {} {};", file.file_name()?, facts.len(), facts.mtime()))
    };
    files_in(path).into_iter().filter_map(one).collect()
}
