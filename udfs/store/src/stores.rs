//! The way in to every store.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::Semaphore;

use crate::address::{Address, DataSet, Site};
use crate::background::Background;
use crate::blocks::Blocks;
use crate::cloud::{Bucket, Context, Keyring, S3Keys};
use crate::environment::Environment;
use crate::failure::{Failure, Result};
use crate::hub::Hub;
use crate::listing::{self, Entry, Tree};
use crate::lock;
use crate::object::{Object, Source};
use crate::redaction::redact;
use crate::sink::Sink;
use crate::transport::Transport;
use crate::upload::{Unfinished, Upload};
use crate::web::Web;

/// The most ranged reads at once, which keeps well within the usual limit on open files.
const MOST_READS: usize = 64;

/// Connections to stores, made when first needed. Clones share them.
#[derive(Clone, Default)]
pub struct Stores(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// In place of the environment of the process.
    environment: Option<Environment>,
    keyring: Mutex<Keyring>,
    session: OnceLock<Result<Arc<Session>>>,
}

/// What is set up on first use, and lives as long as any object or upload does.
pub(crate) struct Session {
    pub background: Background,
    pub blocks: Mutex<Blocks>,
    pub turns: Arc<Semaphore>,
    pub unfinished: Unfinished,
    context: Arc<Context>,
    buckets: Mutex<HashMap<(Site, S3Keys), Arc<Bucket>>>,
}

#[derive(Clone, Copy)]
enum Search {
    One,
    All,
}

impl Stores {
    /// Stores that see these variables, and not the environment of the process.
    pub fn with_variables<N: Into<String>, V: Into<String>>(
        variables: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self(Arc::new(Shared {
            environment: Some(Environment::new(variables)),
            ..Shared::default()
        }))
    }

    /// Uses `keys` at and under `prefix`, an `s3://` address or glob. The longest prefix wins.
    ///
    /// As in Data-Juicer, the environment comes first, except for the endpoint.
    pub fn use_keys(&self, prefix: &str, keys: S3Keys) {
        if let Ok(Address::Cloud(site, key)) = Address::parse(prefix) {
            lock(&self.0.keyring).add(site, key, keys);
        }
    }

    /// The object at `location`, or else all under it, or else all that it matches as a glob.
    /// They are sorted by address.
    pub fn list(&self, location: &str) -> io::Result<Vec<Object>> {
        self.search(location, Search::All)
    }

    /// The object at exactly this address.
    pub fn find(&self, address: &str) -> io::Result<Option<Object>> {
        Ok(self.search(address, Search::One)?.pop())
    }

    /// A whole object, in one request. `NotFound` if it is absent, and `FileTooLarge` if it has
    /// more than `most_bytes`.
    pub fn get(&self, address: &str, most_bytes: u64) -> io::Result<Bytes> {
        let address = Address::parse(address)?;
        let session = self.session()?;
        let (web, url) = match address {
            Address::Cloud(site, key) => {
                let (bucket, key) = (self.bucket(&session, site, key), file_key(key)?);
                return session.background.run(async move { bucket.get(&key, most_bytes).await });
            }
            Address::Hub(set, key) => session.hub(set)?.download(&file_key(key)?)?,
            Address::Web(url) => (Web::open(session.context.transport.clone()), url),
        };
        session.background.run(async move { web.get(&url, most_bytes).await })
    }

    /// [`Self::get`], into `file`. It gives up when `patience` has passed and less than 100 kB a
    /// second have come.
    pub fn download(
        &self,
        address: &str,
        file: &Arc<File>,
        most_bytes: u64,
        patience: Duration,
    ) -> io::Result<()> {
        let (session, sink) = (self.session()?, Sink::new(file.clone(), most_bytes));
        let (web, url) = match Address::parse(address)? {
            Address::Cloud(site, key) => {
                let (bucket, key) = (self.bucket(&session, site, key), file_key(key)?);
                let work = async move { sink.within(patience, bucket.download(&key, &sink)).await };
                return session.background.run(work);
            }
            Address::Hub(set, key) => session.hub(set)?.download(&file_key(key)?)?,
            Address::Web(url) => (Web::open(session.context.transport.clone()), url),
        };
        session
            .background
            .run(async move { sink.within(patience, web.download(&url, &sink)).await })
    }

    /// Fails, without a request, if the address is malformed or of a kind that cannot be written.
    pub fn check_writable(&self, address: &str) -> io::Result<()> {
        writable(address).map(drop)
    }

    /// Sends a file, which does not appear until [`Upload::complete`]. A small file is sent only
    /// then, so `file` must stay as it is until that call. It stops soon after `cancelled` is set.
    pub fn upload(&self, file: &Path, address: &str, cancelled: &AtomicBool) -> io::Result<Upload> {
        let (site, key) = writable(address)?;
        let session = self.session()?;
        let bucket = self.bucket(&session, site, key);
        Upload::start(session, bucket, file_key(key)?, file, cancelled)
    }

    /// It is no error if there is no such object.
    pub fn delete(&self, address: &str) -> io::Result<()> {
        let (site, key) = writable(address)?;
        let session = self.session()?;
        let (bucket, key) = (self.bucket(&session, site, key), file_key(key)?);
        session.background.run(async move { bucket.delete(&key).await })
    }

    /// Aborts all unfinished uploads, and waits at most `patience` for that.
    pub fn abort_uploads(&self, patience: Duration) {
        if let Some(Ok(session)) = self.0.session.get() {
            session.unfinished.abort_all(&session.background, patience);
        }
    }

    fn search(&self, location: &str, search: Search) -> io::Result<Vec<Object>> {
        let address = Address::parse(location)?;
        let session = self.session()?;
        let object = |key: &str, entry: Entry, source| {
            let root = location[..location.len() - key.len()].trim_end_matches('/');
            Object::new(session.clone(), format!("{root}/{}", entry.key), entry, source)
        };
        match address {
            Address::Cloud(site, key) => {
                let bucket = self.bucket(&session, site, key);
                let entries = session.search(bucket.clone(), key, search)?.into_iter();
                Ok(entries.map(|it| object(key, it, Source::Cloud(bucket.clone()))).collect())
            }
            Address::Hub(set, key) => {
                let hub = Arc::new(session.background.run(session.hub(set)?.pinned())?);
                let entries = session.search(hub.clone(), key, search)?.into_iter();
                let file =
                    |entry| io::Result::Ok((Source::Web(Box::new(hub.open(&entry)?)), entry));
                entries.map(|it| file(it).map(|(source, it)| object(key, it, source))).collect()
            }
            Address::Web(url) => {
                let web = Web::open(session.context.transport.clone());
                let found = session.background.run(web.find(url))?;
                Ok(Vec::from_iter(found.map(|(entry, file)| {
                    let source = Source::Web(Box::new(file));
                    Object::new(session.clone(), redact(location).into_owned(), entry, source)
                })))
            }
        }
    }

    fn session(&self) -> Result<Arc<Session>> {
        let start = || {
            let environment = self.0.environment.clone().unwrap_or_else(Environment::of_process);
            let transport = Transport::new(&environment)?;
            Ok(Arc::new(Session {
                background: Background::start()?,
                blocks: Mutex::default(),
                turns: Arc::new(Semaphore::new(MOST_READS)),
                unfinished: Unfinished::default(),
                context: Arc::new(Context::new(environment, transport)),
                buckets: Mutex::default(),
            }))
        };
        self.0.session.get_or_init(start).clone()
    }

    fn bucket(&self, session: &Session, site: Site, key: &str) -> Arc<Bucket> {
        let keys = lock(&self.0.keyring).find(&site, key);
        let mut buckets = lock(&session.buckets);
        let bucket = buckets.entry((site, keys)).or_insert_with_key(|(site, keys)| {
            Arc::new(Bucket::new(session.context.clone(), site.clone(), keys.clone()))
        });
        bucket.clone()
    }
}

impl Session {
    fn hub(&self, set: DataSet) -> Result<Hub> {
        Hub::new(&self.context.environment, self.context.transport.clone(), set)
    }

    fn search(&self, tree: Arc<dyn Tree>, key: &str, search: Search) -> io::Result<Vec<Entry>> {
        let key = key.to_owned();
        self.background.run(async move {
            match search {
                Search::One => listing::find(&*tree, &key).await.map(Vec::from_iter),
                Search::All => listing::list(&*tree, &key).await,
            }
        })
    }
}

fn writable(address: &str) -> io::Result<(Site, &str)> {
    match Address::parse(address)? {
        Address::Cloud(site, key) => Ok((site, key)),
        _ => Err(io::Error::new(
            ErrorKind::Unsupported,
            "it can only be read. Write to a local path, or to s3://, gs:// or az://.",
        )),
    }
}

fn file_key(key: &str) -> Result<String> {
    if key.is_empty() || key.ends_with('/') {
        return Err(Failure::invalid("it names a folder, not a file"));
    }
    Ok(key.to_owned())
}

impl fmt::Debug for Stores {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Stores").finish_non_exhaustive()
    }
}
