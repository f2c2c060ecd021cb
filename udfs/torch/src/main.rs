//! The dj-sql model worker: runs networks on one device for the engine that started it.
//!
//! The protocol is in `dj-sql-wire`. Only tch's `f_` calls are used, because the others panic.

mod attention;
mod backend;
mod checkpoint;
mod config;
mod encoder;
mod error;
mod families;
mod head;
mod layers;
mod layout;
mod native;
mod self_test;
mod service;
mod tasks;
#[cfg(test)]
mod tests;
mod tokens;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use arrow_array::ArrayRef;
use dj_sql_wire::{ModelSpec, RunError, Service, Weights};

use crate::backend::Backend;
use crate::service::Networks;

const USAGE: &str = "\
dj-sql starts this program to run its models. To check that it works:
  dj-sql-torch --self-test cpu|cuda";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Vec<&str> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    let result = match words[..] {
        ["--device", device @ ("cpu" | "cuda")] => serve(device).map_err(|error| error.to_string()),
        ["--self-test", device @ ("cpu" | "cuda")] => open(device)
            .map_err(|error| error.to_string())
            .and_then(|backend| self_test::run(backend).map_err(|error| error.to_string())),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    exit_now(result)
}

fn open(device: &str) -> Result<Backend, RunError> {
    if device == "cpu" {
        return Ok(Backend::cpu());
    }
    Backend::cuda().map_err(|error| RunError::Fatal(format!("CUDA cannot be used: {error}")))
}

fn serve(device: &str) -> io::Result<()> {
    let output = take_stdout()?;
    keep_freed_memory();
    dj_sql_wire::serve(io::stdin().lock(), output, || Ok(ExitOnFault(Networks::new(open(device)?))))
}

/// Ends the process once its device is of no more use, so that the engine starts another.
struct ExitOnFault(Networks);

impl Service for ExitOnFault {
    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        self.0.infer(model, items).inspect_err(exit_on_fault)
    }

    fn release(&self, weights: &[Weights]) -> Result<(), RunError> {
        self.0.release(weights).inspect_err(exit_on_fault)
    }
}

fn exit_on_fault(error: &RunError) {
    if let RunError::Crashed(fault) = error {
        exit_now(Err(fault.clone()));
    }
}

/// The stream to the engine. What a library prints from now on goes to stderr.
fn take_stdout() -> io::Result<File> {
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: descriptor 1 stays open throughout, and nothing depends on where it leads.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(output.into())
}

/// glibc would hand each layer's buffers back to the kernel, and fault them in again for the next.
fn keep_freed_memory() {
    // SAFETY: this only sets thresholds of the allocator, before any thread of ours starts.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
    }
}

/// Skips libtorch's destructors, which would crash the threads that are still computing.
fn exit_now(result: Result<(), String>) -> ! {
    if let Err(message) = &result {
        eprintln!("{message}");
    }
    // SAFETY: `_exit` runs no code of this process.
    unsafe { libc::_exit(result.is_err().into()) }
}
