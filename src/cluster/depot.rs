//! The folder, on storage that all share, through which one job's tasks hand on their rows.
//!
//! Every attempt at a task writes into a folder of its own, and a receipt names the one that counts.
//! So a task that runs twice cannot give its rows twice.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::RecordBatch;
use ballista_core::ids::new_instance_id;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use dj_sql_formats::Content;
use dj_sql_store::redact;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::task::Report;
use crate::exec::checkpoint::decode;
use crate::exec::frames;
use crate::exec::resume::{Manifest, Unfit};
use crate::io::blob::Blob;
use crate::io::storage::{Storage, address};
use crate::pool::{self, Flow, Piece, Pool};

const COVER: &str = "manifest.json";
/// The version of all files in it.
const VERSION: u32 = 1;
/// How many objects of a store are deleted at once.
const DELETIONS: usize = 16;

/// Some bytes of a file in the depot. If there are none, the file need not exist.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Extent {
    pub file: String,
    pub bytes: Range<u64>,
}

impl Extent {
    pub fn len(&self) -> u64 {
        self.bytes.end.saturating_sub(self.bytes.start)
    }

    /// These of its own bytes.
    pub fn part(&self, bytes: Range<u64>) -> Self {
        let start = self.bytes.start;
        Self { file: self.file.clone(), bytes: start + bytes.start..start + bytes.end }
    }
}

/// What says whose depot it is.
#[derive(Serialize, Deserialize)]
pub struct Cover {
    version: u32,
    /// No other job has had it, but for those that this one has resumed.
    pub mark: String,
    /// Set if the job can be resumed.
    pub manifest: Option<Manifest>,
}

impl Cover {
    pub fn new(manifest: Option<Manifest>) -> Self {
        Self { version: VERSION, mark: new_instance_id(), manifest }
    }
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    report: Report,
    files: Vec<Extent>,
}

/// Its calls block, unless they give a stream.
#[derive(Debug, Clone)]
pub struct Depot {
    pub folder: PathBuf,
    storage: Storage,
}

impl Depot {
    pub fn at(folder: PathBuf, storage: &Storage) -> Self {
        Self { folder, storage: storage.clone() }
    }

    pub fn is_local(&self) -> bool {
        address(&self.folder).is_none()
    }

    pub fn shown(&self) -> String {
        redact(&self.folder.to_string_lossy()).into_owned()
    }

    pub fn error(&self, error: impl Display) -> DataFusionError {
        exec_datafusion_err!("cannot use the job's files in {}: {error}", self.shown())
    }

    /// Does `work` outside the thread budget.
    pub fn wait_on<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> pool::Pending<T> {
        let depot = self.clone();
        pool::wait_on(move || work(&depot).map_err(|error| depot.error(error)))
    }

    pub fn get(&self, name: &str) -> io::Result<Vec<u8>> {
        self.storage.read(&self.folder.join(name))
    }

    /// The file appears whole.
    pub fn put(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let folder = if self.is_local() { &self.folder } else { &self.storage.temp_dir.0 };
        let mut file = tempfile::Builder::new().make_in(folder, |it| File::create_new(it))?;
        file.write_all(bytes)?;
        match self.is_local() {
            true => Ok(file.persist(self.folder.join(name)).map(drop)?),
            false => self.upload(file.path(), name, &AtomicBool::new(false)),
        }
    }

    fn upload(&self, file: &Path, name: &str, cancelled: &AtomicBool) -> io::Result<()> {
        let address = self.folder.join(name);
        self.storage.stores.upload(file, &address.to_string_lossy(), cancelled)?.complete()
    }

    /// The file that `extent` is in, if it is long enough.
    pub fn blob(&self, extent: &Extent) -> io::Result<Blob> {
        let path = self.folder.join(&extent.file);
        let blob = match address(&path) {
            Some(address) => self.storage.stores.find(address)?.map(Blob::remote),
            None => fs::metadata(&path).ok().map(|file| Blob::local(path.clone(), &file)),
        };
        let lost = || io::Error::other(format!("{} is missing or cut short", extent.file));
        blob.filter(|blob| blob.bytes >= extent.bytes.end).ok_or_else(lost)
    }

    pub fn open(&self, extent: &Extent) -> io::Result<Content> {
        if extent.len() == 0 {
            return Ok(Box::new(io::empty()));
        }
        let opened = self.blob(extent)?.open(vec![extent.bytes.clone()])?;
        Ok(Box::new(opened.reader(extent.bytes.start).take(extent.len())))
    }

    pub fn read(&self, extent: &Extent) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(extent)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The rows that are stored in `extents`.
    pub fn rows(&self, extents: Vec<Extent>, pool: &Arc<Pool>) -> Flow<RecordBatch> {
        let depot = self.clone();
        let open = move |extent: Extent| {
            depot.wait_on(move |depot| {
                let (own, frames) =
                    (depot.clone(), frames::read(depot.open(&extent)?, extent.len()));
                let frames = frames.map(move |it| it.map(|it| it.0).map_err(|it| own.error(it)));
                Ok(Box::new(frames) as Piece<Vec<u8>>)
            })
        };
        pool.map(pool.read_ahead(stream::iter(extents).then(open).boxed(), 4), Vec::len, decode)
    }

    /// `Ok(None)` if it has none. The error says why it cannot be gone on from.
    pub fn cover(&self) -> Result<Option<Cover>, Unfit> {
        match self.get(COVER) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => Unfit::read(&read.map_err(|error| error.to_string())?, VERSION),
        }
    }

    pub fn has_mark(&self, mark: &str) -> bool {
        self.cover().is_ok_and(|cover| cover.is_some_and(|cover| cover.mark == mark))
    }

    /// Starts it afresh.
    pub fn mark(&self, cover: &Cover) -> io::Result<()> {
        self.clear()?;
        if self.is_local() {
            fs::create_dir_all(&self.folder)?;
        }
        self.put(COVER, &serde_json::to_vec(cover)?)
    }

    pub fn clear(&self) -> io::Result<()> {
        let Some(folder) = address(&self.folder) else {
            // Twice, because an executor may just be starting a file.
            return match fs::remove_dir_all(&self.folder)
                .or_else(|_| fs::remove_dir_all(&self.folder))
            {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            };
        };
        let stores = &self.storage.stores;
        let objects = stores.list(&format!("{folder}/"))?;
        let delete = |some: &[dj_sql_store::Object]| {
            let name = |it: &dj_sql_store::Object| {
                let within = it.address().strip_prefix(&*redact(folder)).unwrap_or_default();
                format!("{folder}{within}")
            };
            some.iter().try_for_each(|object| stores.delete(&name(object)))
        };
        std::thread::scope(|scope| {
            let shares = objects.chunks(objects.len().div_ceil(DELETIONS).max(1));
            let threads: Vec<_> = shares.map(|some| scope.spawn(|| delete(some))).collect();
            threads
                .into_iter()
                .try_for_each(|it| it.join().unwrap_or(Err(io::ErrorKind::Other.into())))
        })
    }

    /// The report of the task with this `key`, if an attempt has done it and its files are there.
    pub fn receipt(&self, key: &str) -> Option<Report> {
        let Receipt { report, files } =
            serde_json::from_slice(&self.get(&receipt_name(key)).ok()?).ok()?;
        files.iter().all(|file| self.blob(file).is_ok()).then_some(report)
    }

    pub fn attempt(&self) -> io::Result<Attempt> {
        let name = new_instance_id();
        let parent = if self.is_local() { &self.folder } else { &self.storage.temp_dir.0 };
        // Not its parent too: that is gone once the job has ended.
        let folder = std::path::absolute(parent.join(&name))?;
        fs::create_dir(&folder)?;
        Ok(Attempt { depot: self.clone(), name, folder, is_kept: false })
    }
}

fn receipt_name(key: &str) -> String {
    format!("task-{key}.json")
}

/// One try at a task. Its files are removed unless it is [kept](Self::keep).
pub struct Attempt {
    depot: Depot,
    name: String,
    /// On this machine, and in the depot if that is no store.
    pub folder: PathBuf,
    pub is_kept: bool,
}

impl Attempt {
    pub fn create(&self, name: &str) -> Result<File> {
        File::create_new(self.folder.join(name)).map_err(|error| self.depot.error(error))
    }

    /// All that is now in one of its files.
    pub fn extent(&self, name: impl AsRef<Path>) -> Result<Extent> {
        self.measure(name.as_ref()).map_err(|error| self.depot.error(error))
    }

    fn measure(&self, name: &Path) -> io::Result<Extent> {
        let name = name.file_name().unwrap_or_default();
        let bytes = 0..fs::metadata(self.folder.join(name))?.len();
        Ok(Extent { file: format!("{}/{}", self.name, name.display()), bytes })
    }

    /// Writes `batches` into a file, and gives the bytes that each takes.
    pub async fn store(
        &self,
        name: &str,
        batches: Flow<RecordBatch>,
        pool: &Arc<Pool>,
    ) -> Result<Vec<u64>> {
        let (file, mut sizes) = (Arc::new(self.create(name)?), Vec::new());
        let mut packed = pool.map(batches, crate::io::batch::bytes, frames::pack);
        while let Some(frame) = packed.try_next().await? {
            sizes.push(frame.len() as u64);
            let (file, depot) = (file.clone(), self.depot.clone());
            pool.run(move || (&*file).write_all(&frame).map_err(|it| depot.error(it))).await?;
        }
        Ok(sizes)
    }

    /// Makes it the attempt that counts. If it `is_durable`, its files are on the disk before that.
    pub fn keep(
        mut self,
        key: &str,
        report: Report,
        is_durable: bool,
        cancelled: &AtomicBool,
    ) -> io::Result<Report> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            let extent = self.measure(&path)?;
            match (extent.len(), self.depot.is_local()) {
                (0, _) => continue,
                (_, false) => self.depot.upload(&path, &extent.file, cancelled)?,
                (_, true) if is_durable => File::open(&path)?.sync_data()?,
                _ => {}
            }
            files.push(extent);
        }
        let receipt = Receipt { report, files };
        self.depot.put(&receipt_name(key), &serde_json::to_vec(&receipt)?)?;
        self.is_kept = self.depot.is_local();
        Ok(receipt.report)
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if !self.is_kept {
            _ = fs::remove_dir_all(&self.folder);
        }
    }
}
