//! One version of one remote file.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_128;

use crate::background::Pending;
use crate::blocks::BLOCK;
use crate::cloud::Bucket;
use crate::failure::{Failure, Result};
use crate::listing::Entry;
use crate::lock;
use crate::ranges::Ranges;
use crate::reader::{Ahead, Reader};
use crate::stores::Session;
use crate::web::WebFile;

/// A remote file as it was when it was listed. Reading any other version of it is an error.
#[derive(Clone)]
pub struct Object {
    session: Arc<Session>,
    file: Arc<File>,
}

struct File {
    address: String,
    entry: Entry,
    source: Source,
    identity: u128,
}

pub(crate) enum Source {
    Cloud(Arc<Bucket>),
    Web(Box<WebFile>),
}

impl Object {
    pub(crate) fn new(
        session: Arc<Session>,
        address: String,
        entry: Entry,
        source: Source,
    ) -> Self {
        let identity = match &*entry.version {
            // Nothing says that what was fetched for an earlier listing is still right.
            "" => RandomState::new().hash_one(&address).into(),
            version => xxh3_128(format!("{address}\n{version}\n{}", entry.size).as_bytes()),
        };
        Self { session, file: Arc::new(File { address, entry, source, identity }) }
    }

    /// Redacted. It starts as the location that was listed does, and its key is literal.
    pub fn address(&self) -> &str {
        &self.file.address
    }

    /// The last segment of its path, decoded.
    pub fn name(&self) -> &str {
        self.file.entry.key.rsplit('/').next().unwrap_or_default()
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.file.entry.size
    }

    /// An ETag, a hash or a time, which changes with the content. Empty if the server gives none.
    pub fn version(&self) -> &str {
        &self.file.entry.version
    }

    /// Starts fetching its first block in the background.
    pub fn prefetch(&self) {
        if self.size() > 0 {
            self.block(0);
        }
    }

    /// Reads from `offset` to the end, and fetches further ahead the further it is read.
    pub fn reader(&self, offset: u64) -> Box<dyn Read + Send> {
        let mut ahead = Ahead::new(self.clone());
        Box::new(Reader::new(offset..self.size(), move |offset| ahead.next(offset)))
    }

    /// Random access. It starts to fetch `ranges`, which are to be read side by side, each from
    /// its start to its end, as the column chunks of a row group are.
    pub fn ranges(&self, ranges: Vec<Range<u64>>) -> Ranges {
        Ranges::new(self.clone(), ranges)
    }

    /// The bytes from `offset`, which is inside the object, to the end of its block.
    pub(crate) fn rest_of_block(&self, offset: u64) -> io::Result<Bytes> {
        let within = offset % BLOCK;
        Ok(self.block(offset - within).wait()?.slice(within as usize..))
    }

    fn block(&self, start: u64) -> Arc<Pending> {
        let length = BLOCK.min(self.size() - start);
        let fetch = || self.fetch(start..start + length);
        lock(&self.session.blocks).get((self.file.identity, start), length, fetch)
    }

    /// Gives exactly the bytes of `range`, or fails.
    pub(crate) fn fetch(&self, range: Range<u64>) -> Pending {
        let (file, turns) = (self.file.clone(), self.session.turns.clone());
        self.session.background.fetch(async move {
            let _turn = turns.acquire().await;
            file.read(range).await
        })
    }
}

impl File {
    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let bytes = match &self.source {
            Source::Cloud(bucket) => bucket.read(&self.entry, range).await,
            Source::Web(file) => file.read(range).await,
        };
        bytes.map_err(|failure| match failure.status() {
            404 | 410 => Failure::new(ErrorKind::Other, "it was deleted while it was being read"),
            416 => Failure::changed(),
            _ => failure,
        })
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Object");
        fields.field("address", &self.address()).field("size", &self.size());
        fields.field("version", &self.version()).finish()
    }
}
