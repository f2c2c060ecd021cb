//! The protocol between the dj-sql engine and its model worker.
//!
//! The engine starts the worker with `--device cpu` or `--device cuda` and talks to it over its
//! stdin and stdout. The worker first writes a line with its protocol version, then a frame that
//! says whether its device works. From then on each request frame gets one reply frame with the
//! same id, in any order. A frame is a JSON header and at most one array, in Arrow's IPC format.

mod client;
mod frame;
mod install;
mod message;
mod process;
mod server;

pub use client::Worker;
pub use install::find_worker;
pub use message::{ModelSpec, PixelScale, Pooling, RunError, Task};
pub use server::serve;
