//! Makes one file of an output from its parts.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::Result;

use super::rows::Bench;
use crate::cluster::depot::{Depot, Extent};
use crate::io::output::{Staged, publish};
use crate::io::{columnar, write_error};
use crate::pool::{self, BATCH_BYTES};

impl Bench<'_> {
    pub async fn join(
        &self,
        parts: Vec<Extent>,
        path: &Path,
        is_parquet: bool,
        publishes: bool,
    ) -> Result<()> {
        let storage = &self.job.resources.storage;
        let (staged, file) =
            if publishes { Staged::create(path, storage)? } else { self.job.create(path)? };
        let (depot, cancelled) = (self.depot.clone(), self.cancel.0.clone());
        let fill = move || match is_parquet && parts.len() > 1 {
            true => {
                let blobs =
                    parts.iter().map(|part| proceed(&cancelled).and_then(|()| depot.blob(part)));
                columnar::join(blobs, &file).map_err(io::Error::other)
            }
            false => parts.iter().try_for_each(|part| {
                proceed(&cancelled).and_then(|()| append(&depot, part, &file))
            }),
        };
        pool::wait_on(move || Ok(fill())).await?.map_err(|error| write_error(path, error))?;
        if publishes {
            return publish(vec![staged], storage, &self.cancel.0).await;
        }
        self.job.commit_later(staged);
        Ok(())
    }
}

fn proceed(cancelled: &AtomicBool) -> io::Result<()> {
    if cancelled.load(Ordering::Relaxed) {
        Err(io::Error::other("it was cancelled"))
    } else {
        Ok(())
    }
}

/// `part` is all of a file.
fn append(depot: &Depot, part: &Extent, mut out: &File) -> io::Result<()> {
    let copied = match depot.is_local() && part.len() > 0 {
        // Between files, the kernel copies, or the file server does.
        true => {
            io::copy(&mut File::open(depot.folder.join(&part.file))?.take(part.len()), &mut out)?
        }
        false => io::copy(&mut BufReader::with_capacity(BATCH_BYTES, depot.open(part)?), &mut out)?,
    };
    if copied == part.len() {
        Ok(())
    } else {
        Err(io::Error::other(format!("{} is cut short", part.file)))
    }
}
