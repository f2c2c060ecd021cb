//! Chooses a job's depot, and takes up what an earlier job has left there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ballista_core::ids::new_instance_id;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::depot::{Cover, Depot};
use crate::exec::job::Job;
use crate::exec::resume::{Manifest, Unfit};
use crate::io::output::folder_tag;
use crate::io::storage::{Storage, folder_of};
use crate::report::Listener;
use crate::settings::Settings;

/// That of a job with an output. One that cannot be resumed leaves a checkpoint alone.
fn folder(output: &Path, run_folder: &Path, settings: &Settings, is_checkpoint: bool) -> PathBuf {
    let name = output.file_name().unwrap_or_default().display();
    let suffix = if is_checkpoint { "cluster-checkpoint" } else { "cluster" };
    match &settings.cluster_dir {
        Some(shared) => {
            let tag = xxh3_64(folder_of(output).as_os_str().as_encoded_bytes()) as u32;
            shared.join(format!(".{name}-{tag:08x}.{suffix}"))
        }
        None => run_folder.join(format!("{name}{}.{suffix}", folder_tag(output, run_folder))),
    }
}

pub fn depot(job: &Job, is_checkpoint: bool) -> Depot {
    let folder = match job.output.get() {
        Some((output, run_folder)) => {
            folder(&output.path, run_folder, &job.settings, is_checkpoint)
        }
        None => {
            let shared = job.settings.cluster_dir.clone().unwrap_or_default();
            shared.join(format!(".dj-sql-{}.tmp", new_instance_id()))
        }
    };
    Depot::at(folder, &job.resources.storage)
}

/// See [`resume::was_unsampled`](crate::exec::resume::was_unsampled).
pub fn was_unsampled(
    output: &Path,
    run_folder: &Path,
    settings: &Settings,
    storage: &Storage,
) -> bool {
    let cover = Depot::at(folder(output, run_folder, settings, true), storage).cover();
    cover.ok().flatten().and_then(|cover| cover.manifest).is_some_and(|it| !it.is_sampled)
}

/// The mark of the earlier job in `depot`, if the job of `manifest` can go on from it.
fn earlier(depot: &Depot, manifest: &Manifest) -> Result<Option<String>, Unfit> {
    let Some(Cover { mark, manifest: Some(old), .. }) = depot.cover()? else { return Ok(None) };
    manifest.follows(&old).map(|()| Some(mark))
}

/// Gives the mark of `depot`, and whether that is an earlier job's, whose `manifest` is the same.
pub async fn open(
    depot: &Depot,
    manifest: Option<Manifest>,
    listener: &Listener,
) -> Result<(String, bool)> {
    let (cover, shown) = (Arc::new(Cover::new(manifest)), depot.shown());
    let new = cover.clone();
    let look = move |depot: &Depot| Ok(new.manifest.as_ref().map(|it| earlier(depot, it)));
    match depot.wait_on(look).await? {
        Some(Ok(Some(mark))) => {
            listener.notice(&format!("resuming from {shown}"));
            return Ok((mark, true));
        }
        Some(Err(unfit)) => unfit.give_up(shown, listener)?,
        _ => {}
    }
    let marked = depot.wait_on(move |it| it.mark(&cover).map(|()| (cover.mark.clone(), false)));
    let hint = |error: DataFusionError| {
        exec_datafusion_err!("{}. --cluster-dir sets the folder.", error.message())
    };
    marked.await.map_err(hint)
}
