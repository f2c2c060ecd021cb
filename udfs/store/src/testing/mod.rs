//! Servers for tests. All of them listen on 127.0.0.1 only, and panic where they cannot go on.

mod file_server;
mod proxy;
mod s3_server;
mod server;

pub use file_server::FileServer;
pub use proxy::{Fault, Proxy};
pub use s3_server::S3Server;
pub use server::{Request, Response, Server};
