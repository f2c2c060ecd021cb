//! The protocol between the dj-sql engine and its model worker.
//!
//! The engine starts the worker with `--device cpu` or `--device cuda` and talks to it over its
//! stdin and stdout. The worker first writes a line with its protocol version, then a frame that
//! says whether its device works. From then on each request frame gets one reply frame with the
//! same id, in any order. A frame is a JSON header and at most one array, in Arrow's IPC format.
//!
//! While it computes, the worker also sends pulses. That is how a slow batch differs from a hung one.

mod client;
mod frame;
mod install;
mod lock;
mod message;
mod process;
mod server;

pub use client::Worker;
pub use install::{check_driver, find_worker};
pub use lock::lock;
pub use message::{
    Decoding, Dtype, Length, ModelSpec, Pixels, Pooling, RunError, SAMPLE_RATE, Task,
    WINDOW_SAMPLES, Weights,
};
pub use server::{Service, pulse, serve};
