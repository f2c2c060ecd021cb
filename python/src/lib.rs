//! `dj_sql._native`, the extension module behind the Python package.

mod job;
mod rows;
mod stream;
mod views;

use std::ffi::OsString;

use dj_sql::cli::{self, wheel};
use dj_sql::datafusion::error::DataFusionError;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;

use job::{Job, Work};
use rows::Rows;

pyo3::create_exception!(dj_sql, Error, PyException, "A query or a recipe has failed.");

fn failure(error: DataFusionError) -> PyErr {
    Error::new_err(wheel::message(&error))
}

/// Runs a query, or else the recipe at a path. Gives its rows, and its summary as JSON.
#[pyfunction]
fn run(
    work: Work,
    tables: Vec<(String, Bound<'_, PyAny>)>,
    threads: Option<usize>,
    memory_limit: Option<String>,
    cluster: Option<String>,
    listener: &Bound<'_, PyAny>,
) -> PyResult<(Rows, Option<String>)> {
    let memory_limit = memory_limit.as_deref().map(wheel::memory_limit).transpose();
    let memory_limit =
        memory_limit.map_err(|why| PyValueError::new_err(format!("memory_limit: {why}")))?;
    // One after the other, because a database may end a stream when it is asked for the next.
    let tables = tables.into_iter().map(|(name, data)| Ok((Rows::read(&name, &data)?, name)));
    let tables = tables.collect::<PyResult<_>>()?;
    let threads = threads.unwrap_or_else(wheel::available_threads);
    let (rows, summary) = Job { work, tables, threads, memory_limit, cluster }.wait(listener)?;
    let summary = summary.as_ref().map(serde_json::to_string).transpose();
    Ok((rows, summary.map_err(|error| Error::new_err(error.to_string()))?))
}

/// Becomes the `dj-sql` program, and never returns.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) {
    std::process::exit(py.detach(|| cli::main_with(words)).into())
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    // A panic becomes the job's error. The hook is this library's alone.
    std::panic::set_hook(Box::new(|_| {}));
    let python: Option<OsString> = py.import("sys")?.getattr("executable")?.extract()?;
    if let Some(python) = python.filter(|it| !it.is_empty()) {
        wheel::set_default_python(python);
    }
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", py.get_type::<Error>())?;
    module.add_class::<Rows>()?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)
}
