//! All that a job's result depends on. A checkpoint is used only while none of it has changed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Unfit;
use super::spool::Filling;
use crate::io::blob::Blob;
use crate::io::input_file::InputFile;

/// The version of all files in a checkpoint.
pub const VERSION: u32 = 1;
/// How deep a model's folder is looked into.
const MODEL_DEPTH: usize = 3;

/// Files, each with its [stamp](Blob::stamp), or settings with their values.
type Stamps = Vec<(String, String)>;

/// Every release must fill in the fields up to `spools` alike, for the same job.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// A hash of the job's [wording](crate::exec::job::Brief::wording).
    pub wording: Option<String>,
    pub settings: Stamps,
    /// A hash of the tables in memory that it reads.
    pub tables: String,
    inputs: Stamps,
    models: Stamps,
    /// Whether the columns of a table come from its first rows.
    pub is_sampled: bool,
    /// What each stage runs or keeps, in the order of their numbers.
    pub stages: Vec<String>,
    /// The stages that are spools, by their numbers.
    pub(super) spools: Vec<(usize, Filling)>,
    /// The release. The two fields below are compared only within one.
    program: String,
    /// The nodes of the plan, to say which has changed.
    pub steps: Vec<String>,
    /// A hash of the plan's text. That shows a change that the wording does not, such as in a view
    /// that an embedding program has registered.
    pub plan: String,
}

impl Manifest {
    pub fn new() -> Self {
        Self { version: VERSION, program: env!("CARGO_PKG_VERSION").to_owned(), ..Self::default() }
    }

    /// Gives the first of `files` that has no stamp, so that a change would not show.
    pub fn add_inputs<'a>(&mut self, files: &'a [InputFile]) -> Option<&'a Path> {
        self.inputs.extend(files.iter().map(|it| (it.path.display().to_string(), it.stamp())));
        files.iter().find(|file| file.blob.modified.is_empty()).map(|file| &*file.path)
    }

    /// A local file, or all in a folder.
    pub fn add_model(&mut self, path: &Path) {
        self.walk(path, MODEL_DEPTH);
    }

    fn walk(&mut self, path: &Path, depth: usize) {
        match fs::metadata(path) {
            Ok(folder) if folder.is_dir() => {
                let entries =
                    fs::read_dir(path).into_iter().flatten().flatten().filter(|_| depth > 0);
                let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
                names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
                names.sort();
                names.iter().for_each(|name| self.walk(&path.join(name), depth - 1));
            }
            Ok(file) => {
                self.models
                    .push((path.display().to_string(), Blob::local(path.into(), &file).stamp()));
            }
            Err(_) => {}
        }
    }

    /// Whether this job can go on from the `old` one.
    pub fn follows(&self, old: &Self) -> Result<(), Unfit> {
        let stale = |why: &str| Err(Unfit::Stale(why.to_owned()));
        // A later release may have more settings.
        let is_other = |new: &&(String, String)| {
            old.settings.iter().any(|old| old.0 == new.0 && old.1 != new.1)
        };
        let setting = self.settings.iter().find(is_other).map(|it| format!("{} has changed", it.0));
        let change = changed("input", &old.inputs, &self.inputs)
            .or_else(|| changed("model file", &old.models, &self.models));
        if let Some(change) = change.or(setting) {
            return stale(&change);
        }
        let is_worded_alike = self.wording == old.wording;
        let is_staged_alike = (&self.stages, &self.spools, self.is_sampled)
            == (&old.stages, &old.spools, old.is_sampled);
        let step = self.steps.iter().zip(&old.steps).find(|(new, old)| new != old);
        if self.program != old.program {
            if !(self.wording.is_some() && is_worded_alike && is_staged_alike) {
                let why = format!("dj-sql {} made it, for another query or plan", old.program);
                return Err(Unfit::Foreign(why));
            }
        } else if let Some((step, _)) = step {
            return stale(&format!("the recipe or query has changed, at {step}"));
        } else if !is_worded_alike || self.plan != old.plan {
            return stale("the recipe or query has changed");
        } else if !is_staged_alike {
            return stale("the job now uses memory or devices in another way");
        }
        if self.tables == old.tables { Ok(()) } else { stale("a table that it reads has changed") }
    }
}

fn changed(kind: &str, old: &Stamps, new: &Stamps) -> Option<String> {
    let [old, new] =
        [old, new].map(|files| files.iter().map(|it| (&it.0, &it.1)).collect::<BTreeMap<_, _>>());
    let (path, what) = new
        .iter()
        .find(|(path, stamp)| old.get(*path) != Some(stamp))
        .map(|(path, _)| (path, if old.contains_key(path) { "has changed" } else { "is new" }))
        .or_else(|| {
            Some((old.keys().find(|path| !new.contains_key(*path))?, "is no longer read"))
        })?;
    Some(format!("the {kind} {path} {what}"))
}
