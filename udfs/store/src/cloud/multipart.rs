//! An upload in parts.

use std::io::ErrorKind;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::multipart::PartId;
use object_store::path::Path;
use tokio::sync::{Mutex, watch};

use super::bucket::{Bucket, path};
use crate::failure::{Failure, Result};
use crate::listing::Tree;
use crate::upload::LocalFile;

/// The least size of a part. A file that is no larger goes in one request.
pub(crate) const PART: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const BYTES_IN_FLIGHT: u64 = 64 << 20;

pub(crate) struct Multipart {
    bucket: Arc<Bucket>,
    key: String,
    /// Locked while parts are sent, so that an abort comes after the last of them.
    id: Mutex<Option<String>>,
    stopped: watch::Sender<bool>,
}

impl Multipart {
    pub fn new(bucket: Arc<Bucket>, key: String) -> Self {
        Self { bucket, key, id: Mutex::default(), stopped: watch::Sender::new(false) }
    }

    pub async fn send(&self, file: &LocalFile) -> Result<Vec<PartId>> {
        let path = &path(&self.key)?;
        let mut id = self.id.lock().await;
        // This request is never cut off: without its answer, the upload could not be aborted.
        let create = self.bucket.call(|store| async move {
            self.check()?;
            Ok(store.create_multipart(path).await?)
        });
        let id = &*id.insert(create.await?);
        let size = part_size(file.size);
        let parts = stream::iter(0..file.size.div_ceil(size))
            .map(|index| self.send_part(path, id, file, index))
            .buffered((BYTES_IN_FLIGHT / size).max(2) as usize);
        let mut stopped = self.stopped.subscribe();
        tokio::select! {
            biased;
            _ = stopped.wait_for(|stopped| *stopped) => Err(aborted()),
            parts = parts.try_collect() => parts,
        }
    }

    async fn send_part(
        &self,
        path: &Path,
        id: &String,
        file: &LocalFile,
        index: u64,
    ) -> Result<PartId> {
        let size = part_size(file.size);
        let bytes = &file.read(index * size..file.size.min((index + 1) * size)).await?;
        let put = self.bucket.call(|store| async move {
            Ok(store.put_part(path, id, index as usize, bytes.clone().into()).await?)
        });
        put.await
    }

    pub async fn complete(&self, parts: Vec<PartId>, size: u64) -> Result<()> {
        let (path, parts) = (&path(&self.key)?, &parts);
        let id = &self.id.lock().await.clone().ok_or_else(aborted)?;
        let before = self.bucket.file(&self.key).await.map(|old| old.map(|old| old.version));
        let complete = self.bucket.call(|store| async move {
            self.check()?;
            Ok(store.complete_multipart(path, id, parts.clone()).await?)
        });
        match (complete.await, before) {
            // If the answer to a try that worked was lost, the next try finds no upload.
            (Err(failure), Ok(before)) if failure.code() == "NoSuchUpload" => {
                let now = self.bucket.file(&self.key).await?;
                let is_new = now.is_some_and(|now| now.size == size && Some(now.version) != before);
                if is_new { Ok(()) } else { Err(failure) }
            }
            (result, _) => result.map(drop),
        }
    }

    pub fn stop(&self) {
        self.stopped.send_replace(true);
    }

    pub async fn abort(&self) -> Result<()> {
        let path = &path(&self.key)?;
        let mut held = self.id.lock().await;
        let Some(id) = &*held else { return Ok(()) };
        match self
            .bucket
            .call(|store| async move { Ok(store.abort_multipart(path, id).await?) })
            .await
        {
            Err(failure) if failure.status() != 404 => return Err(failure),
            _ => *held = None,
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        if *self.stopped.borrow() { Err(aborted()) } else { Ok(()) }
    }
}

fn part_size(file_size: u64) -> u64 {
    PART.max(file_size.div_ceil(MOST_PARTS))
}

fn aborted() -> Failure {
    Failure::new(ErrorKind::Other, "the upload was aborted")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_file_has_too_many_parts() {
        for size in [PART + 1, PART * MOST_PARTS, PART * MOST_PARTS + 1, 5 << 40] {
            assert!(size.div_ceil(part_size(size)) <= MOST_PARTS, "{size}");
            assert!((5 << 20..=5 << 30).contains(&part_size(size)), "{size}");
        }
    }
}
