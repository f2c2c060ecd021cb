//! S3, Google Cloud Storage and Azure, through `object_store`.

mod advice;
mod azure;
mod bucket;
mod client;
mod connector;
mod google;
mod keys;
mod multipart;
mod profile;
mod s3;

pub(crate) use bucket::Bucket;
pub(crate) use client::Context;
pub(crate) use keys::Keyring;
pub use keys::S3Keys;
pub(crate) use multipart::{Multipart, PART};
