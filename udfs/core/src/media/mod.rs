//! A row's images, videos or sounds, and what an operator may use to get at them.

mod cache;
mod gate;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use arrow_array::Array;

use crate::Host;
pub use cache::Cache;
pub use gate::{Gate, Share};

/// One row of a column of media.
#[derive(Clone, Copy)]
pub struct Media<'a> {
    /// Of a type that [`Input::accepts`](crate::Input::accepts).
    pub column: &'a dyn Array,
    /// The row's index in it.
    pub row: usize,
    /// Where a relative path starts. `None` is the working folder.
    pub folder: Option<&'a Path>,
    /// The job's rules and means.
    pub access: &'a Access,
}

/// Writes what is at an address, such as `s3://bucket/a.jpg`, to a file.
pub type Fetch = Box<dyn Fn(&str, &Arc<File>) -> io::Result<()> + Send + Sync>;

/// What the media operators of one job share.
pub struct Access {
    /// The folder that all paths must lie in, without links in its own path.
    pub root: Option<PathBuf>,
    /// Whether a row may name any address, and not only one where the row itself is stored.
    pub allows_urls: bool,
    /// Called only for an address that is allowed.
    pub fetch: Fetch,
    /// The most pixels in an image or a frame.
    pub max_pixels: u64,
    /// How long FFmpeg may make no progress.
    pub timeout: Duration,
    /// For files without a name.
    pub temp_dir: PathBuf,
    /// Where new files go.
    pub destination: Destination,
    /// The bytes of what is being decoded, across threads.
    pub memory: Arc<Gate>,
    /// No one file may need more bytes than this.
    pub memory_limit: Option<u64>,
    /// Whether several operators decode, so that pixels are worth keeping.
    pub shares_pixels: bool,
    /// Headers and pixels.
    pub decoded: Cache,
    /// Files that have been fetched.
    pub fetched: Cache,
    /// Set when nobody waits for the job any more.
    pub cancelled: Arc<AtomicBool>,
    /// For servers and programs.
    pub host: Host,
}

/// Where a job's new media files go.
#[derive(Debug, Clone)]
pub enum Destination {
    /// In [a folder of their own](Self::FOLDER) in this one, unless an operator names another.
    Beside(PathBuf),
    /// In this one, which is [the user's](Self::VARIABLE), unless an operator names another.
    Chosen(PathBuf),
    /// Under this one, whatever the user names: the job is only a trial.
    Scratch(PathBuf),
    /// Only where the user says, because the output is not on this machine.
    Named,
}

impl Destination {
    /// Data-Juicer's name for it. A folder that is read as a table is read without this one.
    pub const FOLDER: &str = "__dj__produced_data__";
    /// The variable of the environment that names another.
    pub const VARIABLE: &str = "DJ_PRODUCED_DATA_DIR";
}

impl Access {
    /// Pillow's limit. A small file can claim to be any size.
    pub const MAX_PIXELS: u64 = 178_956_970;
}

/// Local files alone, with no limit on memory, and nothing kept.
impl Default for Access {
    fn default() -> Self {
        Self {
            root: None,
            allows_urls: false,
            fetch: Box::new(|_, _| Err(io::Error::other("addresses cannot be read here"))),
            max_pixels: Self::MAX_PIXELS,
            timeout: Duration::from_secs(60),
            temp_dir: std::env::temp_dir(),
            destination: Destination::Named,
            memory: Arc::new(Gate::new(u64::MAX)),
            memory_limit: None,
            shares_pixels: false,
            decoded: Cache::new(0, 1),
            fetched: Cache::new(0, 1),
            cancelled: Arc::default(),
            host: Host::default(),
        }
    }
}

/// The address that a relative `path` leads to from `folder`. Stores know no `.` or `..`.
pub fn address_in(folder: &str, path: &str) -> String {
    let mut parts: Vec<&str> = folder.trim_end_matches('/').split('/').collect();
    for part in path.split('/') {
        match part {
            // The first three are the scheme and the bucket.
            ".." => parts.truncate((parts.len() - 1).max(3)),
            "" | "." => {}
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
