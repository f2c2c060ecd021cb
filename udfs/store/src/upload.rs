//! Writes an object so that it appears whole or not at all.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use object_store::multipart::PartId;

use crate::background::{Background, lost};
use crate::cloud::{Bucket, Multipart, PART};
use crate::failure::{Failure, Result};
use crate::lock;
use crate::stores::Session;

const POLL: Duration = Duration::from_millis(20);
/// How long a dropped upload waits for the server to confirm that it is aborted.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_WHEN_CANCELLED: Duration = Duration::from_secs(1);

/// An object that has yet to appear. Dropping it aborts the upload.
#[must_use = "nothing appears until it is completed"]
pub struct Upload {
    session: Arc<Session>,
    bucket: Arc<Bucket>,
    key: String,
    file: LocalFile,
    /// `None` for a small file.
    multipart: Option<Arc<Multipart>>,
    parts: Vec<PartId>,
    patience: Duration,
}

/// A path and not an open file, since thousands of small ones may wait at once.
#[derive(Clone)]
pub(crate) struct LocalFile {
    path: PathBuf,
    pub size: u64,
}

/// The multipart uploads that a server may still hold parts of.
#[derive(Clone, Default)]
pub(crate) struct Unfinished(Arc<Mutex<Vec<Arc<Multipart>>>>);

impl Upload {
    pub(crate) fn start(
        session: Arc<Session>,
        bucket: Arc<Bucket>,
        key: String,
        path: &Path,
        cancelled: &AtomicBool,
    ) -> io::Result<Self> {
        let interrupted = || io::Error::other("the upload was cancelled");
        if cancelled.load(Ordering::Relaxed) {
            return Err(interrupted());
        }
        let file = LocalFile { path: path.to_owned(), size: path.metadata()?.len() };
        let multipart =
            (file.size > PART).then(|| Arc::new(Multipart::new(bucket.clone(), key.clone())));
        let mut upload =
            Self { session, bucket, key, file, multipart, parts: Vec::new(), patience: PATIENCE };
        let Some(multipart) = upload.multipart.clone() else { return Ok(upload) };
        lock(&upload.session.unfinished.0).push(multipart.clone());
        let file = upload.file.clone();
        let sent = upload.session.background.spawn(async move { multipart.send(&file).await });
        upload.parts = loop {
            match sent.recv_timeout(POLL) {
                _ if cancelled.load(Ordering::Relaxed) => {
                    upload.patience = PATIENCE_WHEN_CANCELLED;
                    return Err(interrupted());
                }
                Ok(parts) => break parts?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(lost().into()),
            }
        };
        Ok(upload)
    }

    /// Makes the object appear, in place of any that has its address.
    pub fn complete(mut self) -> io::Result<()> {
        let (background, file) = (&self.session.background, self.file.clone());
        let Some(multipart) = self.multipart.clone() else {
            let (bucket, key) = (self.bucket.clone(), self.key.clone());
            return background
                .run(async move { bucket.put(&key, file.read(0..file.size).await?).await });
        };
        let (completing, parts) = (multipart.clone(), std::mem::take(&mut self.parts));
        background.run(async move { completing.complete(parts, file.size).await })?;
        self.session.unfinished.forget(&multipart);
        self.multipart = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(multipart) = self.multipart.take() {
            self.session.unfinished.abort(vec![multipart], &self.session.background, self.patience);
        }
    }
}

impl std::fmt::Debug for Upload {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Upload").field("key", &self.key).finish_non_exhaustive()
    }
}

impl LocalFile {
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let Self { path, size } = self.clone();
        let read = move || {
            let file = File::open(path)?;
            if file.metadata()?.len() != size {
                return Err(io::Error::other("its size has changed"));
            }
            let mut bytes = vec![0; (range.end - range.start) as usize];
            file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
        };
        tokio::task::spawn_blocking(read).await.map_err(|_| lost())?.map_err(|error| {
            Failure::new(ErrorKind::Other, format!("cannot read the file to upload: {error}"))
        })
    }
}

impl Unfinished {
    pub fn abort_all(&self, background: &Background, patience: Duration) {
        let all = lock(&self.0).clone();
        self.abort(all, background, patience);
    }

    /// Those that take longer than `patience` carry on, and can be waited for again.
    fn abort(&self, uploads: Vec<Arc<Multipart>>, background: &Background, patience: Duration) {
        uploads.iter().for_each(|upload| upload.stop());
        let aborts = uploads.into_iter().map(|upload| {
            let unfinished = self.clone();
            async move {
                if upload.abort().await.is_ok() {
                    unfinished.forget(&upload);
                }
            }
        });
        // The job has failed already, and its own error says more than this one would.
        background.spawn(join_all(aborts)).recv_timeout(patience).ok();
    }

    fn forget(&self, upload: &Arc<Multipart>) {
        lock(&self.0).retain(|other| !Arc::ptr_eq(other, upload));
    }
}
