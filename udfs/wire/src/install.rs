//! Where `scripts/install-models` puts the worker.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::RunError;

/// The command that installs or renews the worker.
pub(crate) const INSTALL: &str =
    "`scripts/install-models` in the dj-sql checkout or release archive";

/// The worker program: `$DJ_SQL_WORKER`, or else the one installed under `$DJ_SQL_HOME`.
pub fn find_worker() -> Result<PathBuf, RunError> {
    find_with(|name| std::env::var_os(name))
}

/// Fails if a driver for CUDA `version`, as `cuDriverGetVersion` gives it, is too old for the
/// libtorch that is installed with `worker`.
pub fn check_driver(worker: &Path, version: u32) -> Result<(), String> {
    let (major, minor) = (version / 1000, version % 1000 / 10);
    // Within one major version, an older driver runs newer libraries.
    let Some(needed) = cuda_of_libtorch(worker).filter(|needed| *needed > major) else {
        return Ok(());
    };
    let remedy = match major {
        12 => "Update it, or install a CUDA 12 build with `scripts/install-models --cuda12`",
        _ => "Update it to version 525 or newer",
    };
    Err(format!(
        "the NVIDIA driver supports CUDA {major}.{minor}, but the installed libtorch needs CUDA \
         {needed}. {remedy}"
    ))
}

/// The major version, from a line such as `cuda: Optional[str] = '13.0'`.
fn cuda_of_libtorch(worker: &Path) -> Option<u32> {
    let text = fs::read_to_string(worker.parent()?.with_file_name("libtorch/version.py")).ok()?;
    let line = text.lines().find(|line| line.starts_with("cuda"))?;
    line.split(['\'', '"']).nth(1)?.split('.').next()?.parse().ok()
}

fn find_with(variable: impl Fn(&str) -> Option<OsString>) -> Result<PathBuf, RunError> {
    let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(program) = path("DJ_SQL_WORKER") {
        // A bare file name would be looked up in PATH when it is run.
        let found = std::path::absolute(&program).ok().filter(|program| program.is_file());
        return found.ok_or_else(|| {
            RunError::Fatal(format!(
                "DJ_SQL_WORKER is {}, which is not a file.\nUnset it, and run {INSTALL}.",
                program.display()
            ))
        });
    }
    let cache = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    path("DJ_SQL_HOME")
        .or_else(|| Some(cache()?.join("dj-sql")))
        .map(|home| home.join("bin/dj-sql-torch"))
        .filter(|program| program.is_file())
        .ok_or_else(|| {
            RunError::Fatal(format!("the model worker is not installed. To add it, run {INSTALL}."))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(variables: &[(&str, &Path)]) -> Result<PathBuf, RunError> {
        find_with(|name| Some(variables.iter().find(|(key, _)| *key == name)?.1.into()))
    }

    #[test]
    fn the_most_specific_variable_decides() {
        let home = tempfile::tempdir().unwrap();
        let (home, absent) = (home.path(), Path::new("/absent"));
        let worker = home.join(".cache/dj-sql/bin/dj-sql-torch");
        fs::create_dir_all(worker.parent().unwrap()).unwrap();
        fs::write(&worker, "").unwrap();

        let found = Ok(worker.clone());
        assert_eq!(find(&[("HOME", home), ("DJ_SQL_HOME", Path::new(""))]), found);
        assert_eq!(find(&[("HOME", absent), ("XDG_CACHE_HOME", &home.join(".cache"))]), found);
        assert_eq!(find(&[("DJ_SQL_HOME", absent), ("DJ_SQL_WORKER", &worker)]), found);
        for name in ["XDG_CACHE_HOME", "DJ_SQL_HOME", "DJ_SQL_WORKER"] {
            let error = find(&[("HOME", home), (name, absent)]).unwrap_err();
            assert!(error.to_string().contains("scripts/install-models"), "{error}");
        }
    }
}
