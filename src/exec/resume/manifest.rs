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

/// Files, each with its [stamp](Blob::stamp).
type Stamps = Vec<(String, String)>;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    program: String,
    /// The settings and the nodes of the plan, to say which has changed.
    pub steps: Vec<String>,
    /// A hash of all of the plan, and of the tables in memory that it reads.
    pub digest: String,
    inputs: Stamps,
    models: Stamps,
    /// Whether the columns of a table come from its first rows.
    pub is_sampled: bool,
    /// The stages that are spools, by their numbers.
    pub(super) spools: Vec<(usize, Filling)>,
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

    /// Whether this job can go on from the `old` one. Another release's will do, if it has the same plan.
    pub fn follows(&self, old: Self) -> Result<(), Unfit> {
        let (program, old) = (old.program.clone(), Self { program: self.program.clone(), ..old });
        if *self == old {
            return Ok(());
        }
        let files = changed("input", &old.inputs, &self.inputs)
            .or_else(|| changed("model file", &old.models, &self.models));
        let step = self.steps.iter().zip(&old.steps).find(|(new, old)| new != old).map(|it| it.0);
        Err(Unfit::Stale(match (files, step) {
            (Some(change), _) => change,
            _ if self.program != program => {
                let why = format!("dj-sql {program} made it, with another plan");
                return Err(Unfit::Foreign(why));
            }
            (_, Some(step)) => format!("the recipe or query has changed, at {step}"),
            _ if self.digest != old.digest => {
                "the recipe or query, or a table that it reads, has changed".to_owned()
            }
            _ => "the job now uses memory or devices in another way".to_owned(),
        }))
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
