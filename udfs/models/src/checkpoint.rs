//! A network's weights on disk: which files they are, and how much memory they will take.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use dj_sql_assets::{CONFIG, Repository};
use dj_sql_core::OperatorError;
use dj_sql_wire::{Dtype, Weights};
use serde::Deserialize;

/// In the order that transformers and the worker prefer them.
const CANDIDATES: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;

#[derive(Clone)]
pub(crate) struct Checkpoint {
    pub weights: Weights,
    /// The size of one copy on a device.
    pub bytes: u64,
}

impl Checkpoint {
    /// Downloads the weights, unless they are on disk.
    pub fn fetch(repository: &Repository<'_>, dtype: Dtype) -> Result<Self, OperatorError> {
        let (config, files) = (repository.file(CONFIG)?, weight_files(repository)?);
        let mut numbers = 0_u64;
        for file in &files {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let count = count_numbers(file).map_err(|error| repository.error_in(&name, error))?;
            numbers = numbers.saturating_add(count);
        }
        let files = [&files[..], std::slice::from_ref(&config)].concat();
        Self::new(&config.with_file_name("."), &files, numbers, dtype)
            .map_err(|error| repository.error(error))
    }

    pub fn torchscript(file: &str, dtype: Dtype) -> Result<Self, OperatorError> {
        let read = || match fs::metadata(file)? {
            // Counted as half precision, which doubles when it is widened.
            about if about.is_file() => {
                Self::new(file.as_ref(), &[file.into()], about.len() / 2, dtype)
            }
            _ => Err(io::Error::other("it is not a file")),
        };
        read().map_err(|error| {
            OperatorError::new(format!(
                "model `{file}`: {error}. Name a file that `torch.jit.save` wrote."
            ))
        })
    }

    fn new(path: &Path, files: &[PathBuf], numbers: u64, dtype: Dtype) -> io::Result<Self> {
        let mut stamp = DefaultHasher::new();
        for file in files {
            let about = fs::metadata(file)?;
            (about.len(), about.modified()?).hash(&mut stamp);
        }
        // Absolute, so that one model has one name in the worker.
        let weights = Weights { path: path.canonicalize()?, stamp: stamp.finish(), dtype };
        Ok(Self { weights, bytes: numbers.saturating_mul(dtype.bytes()) })
    }
}

fn weight_files(repository: &Repository<'_>) -> Result<Vec<PathBuf>, OperatorError> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    for name in CANDIDATES {
        match repository.optional_file(name)? {
            Some(_) if name.ends_with(".json") => {
                let Index { weight_map } = repository.json(name)?;
                let shards = BTreeSet::from_iter(weight_map.values());
                return shards.into_iter().map(|shard| repository.file(shard)).collect();
            }
            Some(file) => return Ok(vec![file]),
            None => {}
        }
    }
    Err(repository.missing("model.safetensors or pytorch_model.bin"))
}

/// How many numbers a file of weights holds, whatever their precision there.
fn count_numbers(path: &Path) -> io::Result<u64> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    if path.extension().is_none_or(|extension| extension != "safetensors") {
        // torch.save puts the pickle first, and that names each type of storage once.
        let mut start = Vec::new();
        file.take(1 << 16).read_to_end(&mut start)?;
        let start = String::from_utf8_lossy(&start);
        let is_half = start.contains("HalfStorage") || start.contains("BFloat16Storage");
        return Ok(size / if is_half { 2 } else { 4 });
    }

    let damaged = || io::Error::other("it is not a safetensors file. Download or save it again.");
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| damaged())?;
    let length = u64::from_le_bytes(length);
    if length > size.min(MAX_HEADER) {
        return Err(damaged());
    }
    /// `__metadata__`, the one entry that is not a tensor, has no shape of numbers.
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Entry {
        Tensor { shape: Vec<u64> },
        Other(serde::de::IgnoredAny),
    }
    let header: HashMap<String, Entry> =
        serde_json::from_reader(io::BufReader::new(file.take(length))).map_err(|_| damaged())?;
    let counts = header.into_values().map(|entry| match entry {
        Entry::Tensor { shape } => shape.into_iter().fold(1, u64::saturating_mul),
        Entry::Other(_) => 0,
    });
    Some(counts.fold(0, u64::saturating_add)).filter(|count| *count <= size).ok_or_else(damaged)
}

#[cfg(test)]
mod tests {
    use dj_sql_assets::testing::{Server, folder_with, reply};
    use serde_json::json;
    use tempfile::TempDir;

    use super::*;

    /// Six numbers in half precision.
    fn safetensors() -> String {
        let header = r#"{"__metadata__":{"shape":"a"},"a":{"dtype":"BF16","shape":[2,3]}}"#;
        format!("{}\0\0\0\0\0\0\0{header}{}", char::from(header.len() as u8), "ab".repeat(6))
    }

    fn hub_with(files: &[(&str, &str)]) -> Server {
        let files: HashMap<_, _> =
            files.iter().map(|(name, body)| (name.to_string(), body.to_string())).collect();
        Server::start(move |path| match path.rsplit('/').next().unwrap() {
            CONFIG => reply(200, &[("x-repo-commit", &"c".repeat(40))], "{}"),
            name => files.get(name).map_or(reply(404, &[], ""), |body| reply(200, &[], body)),
        })
    }

    #[test]
    fn safetensors_are_preferred_and_every_form_is_found_again_offline() {
        let index = |suffix| {
            let shard = |number| format!("{number}.{suffix}");
            json!({"weight_map": {"a": shard(1), "b": shard(2), "c": shard(1)}}).to_string()
        };
        let (whole, indexes) = (safetensors(), [index("safetensors"), index("bin")]);
        let forms: [(&[(&str, &str)], u64); 4] = [
            (&[(CANDIDATES[0], &whole)], 24),
            (
                &[
                    (CANDIDATES[1], &indexes[0]),
                    ("1.safetensors", &whole),
                    ("2.safetensors", &whole),
                ],
                48,
            ),
            (&[(CANDIDATES[2], "HalfStorage.")], 24),
            (&[(CANDIDATES[3], &indexes[1]), ("1.bin", "FloatStorage"), ("2.bin", "four")], 16),
        ];
        for (first, (files, bytes)) in forms.iter().enumerate() {
            let offered = Vec::from_iter(forms[first..].iter().flat_map(|it| it.0).copied());
            let (home, server) = (TempDir::new().unwrap(), hub_with(&offered));
            let fetch = |offline| {
                let repository = server.repository(&home, offline);
                Checkpoint::fetch(&repository, Dtype::Float32).unwrap()
            };
            let online = fetch(false);
            assert_eq!(online.bytes, *bytes);
            assert_eq!(fs::read_dir(&online.weights.path).unwrap().count(), files.len() + 1);
            // transformers does not always record what a model lacks.
            let _ = fs::remove_dir_all(online.weights.path.join("../../.no_exist"));
            assert_eq!(fetch(true).weights, online.weights);
        }
    }

    #[test]
    fn the_stamp_follows_the_files_and_the_size_follows_the_precision() {
        let folder = folder_with(&[(CONFIG, json!({}))]);
        let fetch = |dtype| Checkpoint::fetch(&Repository::of(&folder), dtype).unwrap();
        let path = folder.path().join(CANDIDATES[0]);
        fs::write(&path, safetensors()).unwrap();
        let (single, half) = (fetch(Dtype::Float32), fetch(Dtype::Float16));
        assert_eq!((single.bytes, half.bytes), (24, 12));
        assert_eq!(single.weights.stamp, half.weights.stamp);
        File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_ne!(fetch(Dtype::Float32).weights, single.weights);
    }

    #[test]
    fn what_is_missing_or_damaged_is_named() {
        let shard = |name| (CANDIDATES[1], json!({"weight_map": {"a": name}}));
        for (file, cause) in [
            (("weights.h5", json!(0)), "no model.safetensors or pytorch_model.bin"),
            ((CANDIDATES[0], json!("a pointer to a large file")), "not a safetensors file"),
            (shard("1.safetensors"), "no 1.safetensors"),
            (shard("../1.safetensors"), "not a file in the model's folder"),
        ] {
            let folder = folder_with(&[(CONFIG, json!({})), file]);
            let error = Checkpoint::fetch(&Repository::of(&folder), Dtype::Float32).err().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
