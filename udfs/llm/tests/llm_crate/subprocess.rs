//! Tests that need an environment of their own run again in another process.

use std::env;
use std::path::Path;
use std::process::Command;

use dj_sql_llm::testing::Server;

use crate::job::{KEY, echo};

const MARK: &str = "DJ_SQL_TEST_FOLDER";

/// In the other process, a folder that it shares with the first.
pub fn folder() -> Option<String> {
    env::var(MARK).ok()
}

/// The current test again, with `server` for its OpenAI, and no Hub.
pub fn again(server: &Server, folder: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(MARK, folder).env("STAND_IN_PIDS", folder.join("pids")).env("HF_HUB_OFFLINE", "1");
    command.env("OPENAI_BASE_URL", server.url()).env("OPENAI_API_KEY", KEY);
    command.env_remove("DJ_SQL_VLLM").env_remove("DJ_SQL_LLAMA_CONVERT");
    command
}

pub fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && out.contains("1 passed"), "{out}\n{err}");
}

/// Runs a `test` of managed servers in its folder, with these `variables`.
pub fn managing(variables: &[(&str, &str)], test: impl FnOnce(&Path)) {
    if let Some(folder) = folder() {
        return test(Path::new(&folder));
    }
    let (server, folder) = (Server::start(echo), tempfile::tempdir().unwrap());
    let mut command = again(&server, folder.path());
    assert_passes(command.current_dir(&folder).envs(variables.iter().copied()));
    assert_eq!(server.requests(), [], "a managed model's requests stay with its own server");
}
