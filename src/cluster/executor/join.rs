//! Makes one file of an output from its parts.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::Result;

use crate::cluster::depot::{Depot, Extent};
use crate::cluster::task::{Joining, Made, Report};
use crate::exec::job::Cancel;
use crate::io::output::{Staged, publish};
use crate::io::storage::Storage;
use crate::io::{columnar, write_error};
use crate::pool::{self, BATCH_BYTES};

/// The name of an attempt's file.
const JOINED: &str = "joined";

/// `depot` has the parts, and the job's `mark`.
pub async fn join(
    joining: &Joining,
    depot: &Depot,
    mark: &str,
    storage: &Storage,
) -> Result<Report> {
    let (path, cancel) = (joining.path.clone(), Cancel::default());
    if joining.publishes {
        let (staged, file) = Staged::create(&path, storage)?;
        fill(joining, depot, file, &cancel).await?;
        // An executor that was held up must not replace the output of a later job.
        let mark = mark.to_owned();
        depot
            .wait_on(move |it| {
                it.has_mark(&mark).then_some(()).ok_or(io::Error::other("the job has ended"))
            })
            .await?;
        return publish(vec![staged], storage, &cancel.0).await.map(|()| Report::default());
    }
    let mut attempt = depot.wait_on(Depot::attempt).await?;
    fill(joining, depot, attempt.create(JOINED)?, &cancel).await?;
    let made = Made { file: attempt.extent(JOINED)?, path, plain_bytes: 0 };
    attempt.is_kept = true;
    Ok(Report { made: vec![made], ..Report::default() })
}

async fn fill(joining: &Joining, depot: &Depot, file: File, cancel: &Cancel) -> Result<()> {
    let (Joining { parts, path, is_parquet, .. }, depot) = (joining.clone(), depot.clone());
    let cancelled = cancel.0.clone();
    let fill = move || {
        let mut parts = parts.iter().map(|part| proceed(&cancelled).map(|()| part));
        match is_parquet && parts.len() > 1 {
            true => {
                columnar::join(parts.map(|it| depot.blob(it?)), &file).map_err(io::Error::other)
            }
            false => parts.try_for_each(|part| append(&depot, part?, &file)),
        }
    };
    pool::wait_on(move || fill().map_err(|error| write_error(&path, error))).await
}

fn proceed(cancelled: &AtomicBool) -> io::Result<()> {
    match cancelled.load(Ordering::Relaxed) {
        true => Err(io::Error::other("it was cancelled")),
        false => Ok(()),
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
    match copied == part.len() {
        true => Ok(()),
        false => Err(io::Error::other(format!("{} is cut short", part.file))),
    }
}
