//! Reads and writes dj-sql's files in S3, Google Cloud Storage, Azure, on the web and on Hugging
//! Face.
//!
//! Every call blocks, and may be made from any thread. An error gives the cause and the remedy,
//! but not the address, and never a credential.

mod address;
mod background;
mod blocks;
mod cloud;
mod environment;
mod failure;
mod hub;
mod listing;
mod object;
mod ranges;
mod reader;
mod redaction;
mod retry;
mod sink;
mod stores;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod transport;
mod upload;
mod web;

pub use address::is_remote;
pub use cloud::S3Keys;
use dj_sql_core::lock;
pub use object::Object;
pub use ranges::Ranges;
pub use redaction::redact;
pub use stores::Stores;
pub use upload::Upload;
