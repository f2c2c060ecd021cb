//! Chooses a job's depot, and takes up what an earlier job has left there.

use std::path::{Path, PathBuf};

use ballista_core::ids::new_instance_id;
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::depot::{Cover, Depot};
use crate::exec::job::Job;
use crate::exec::resume::Manifest;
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

/// Gives the mark of `depot`, and whether that is an earlier job's, whose `manifest` is the same.
pub fn open(
    depot: &Depot,
    manifest: Option<Manifest>,
    listener: &Listener,
) -> std::io::Result<(String, bool)> {
    let shown = depot.shown();
    if let Some(manifest) = &manifest {
        let change = |old: &Cover| old.manifest.as_ref().and_then(|old| manifest.change_since(old));
        match depot
            .cover()
            .transpose()
            .map(|old| old.and_then(|old| change(&old).map_or(Ok(old), Err)))
        {
            Some(Ok(old)) => {
                listener.notice(&format!("resuming from {shown}"));
                return Ok((old.mark, true));
            }
            Some(Err(why)) => {
                listener.notice(&format!("starting afresh, and not from {shown}: {why}"))
            }
            None => {}
        }
    }
    let cover = Cover::new(manifest);
    depot.mark(&cover).map(|()| (cover.mark, false))
}
