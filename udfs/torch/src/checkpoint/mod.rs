//! The weights in a model's folder, in any of the files that transformers saves them in.

mod pickle;
mod record;
mod safetensors_file;
mod torch_file;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Component, Path};

use memmap2::{Mmap, UncheckedAdvice};
use serde::Deserialize;
use tch::{Kind, Tensor};

use self::record::Record;
use crate::backend::{Backend, trim_heap};
use crate::error::{Error, Result};

/// Why a file is not what it should be.
type Parsed<T> = std::result::Result<T, String>;

type Parse = fn(&[u8]) -> Parsed<Vec<(String, Record)>>;

/// In order of preference. Each may instead be in shards, which `NAME.index.json` lists.
const FORMATS: [(&str, Parse); 2] =
    [("model.safetensors", safetensors_file::parse), ("pytorch_model.bin", torch_file::parse)];

/// Packing a weight frees its first copy, which leaves a hole that glibc seldom fills. The holes
/// are given back each time that this much has been read, or they would add a quarter to the peak.
const TRIM_BYTES: usize = 16 << 20;

/// The weights of a model while it loads.
pub struct Checkpoint {
    /// The single file, or the index.
    source: String,
    files: Vec<(String, Mmap)>,
    /// Each with the place of its file in `files`.
    records: BTreeMap<String, (usize, Record)>,
    /// What the base model's names start with.
    prefix: String,
    untrimmed: Cell<usize>,
    pub backend: Backend,
}

fn unreadable(file: &str, problem: impl Display) -> Error {
    Error::Model(format!("{file}: {problem}"))
}

impl Checkpoint {
    pub fn open(folder: &Path, backend: Backend) -> Result<Self> {
        for (name, parse) in FORMATS {
            let index = format!("{name}.index.json");
            let (source, names) = if folder.join(name).exists() {
                (name.to_owned(), BTreeSet::from([name.to_owned()]))
            } else if folder.join(&index).exists() {
                let shards =
                    read_index(&folder.join(&index)).map_err(|why| unreadable(&index, why));
                (index, shards?)
            } else {
                continue;
            };
            let (files, records, prefix, untrimmed) = Default::default();
            let mut checkpoint = Self { source, files, records, prefix, untrimmed, backend };
            for name in names {
                checkpoint.add(folder, name, parse)?;
            }
            return Ok(checkpoint);
        }
        let names = FORMATS.map(|(name, _)| name).join(" or ");
        Err(Error::Model(format!("there is no {names}, whole or in shards")))
    }

    fn add(&mut self, folder: &Path, name: String, parse: Parse) -> Result<()> {
        let file = File::open(folder.join(&name)).map_err(|error| unreadable(&name, error))?;
        // SAFETY: weights are replaced by renaming, never written in place. If someone does so
        // anyway, the bytes are only copied, and at worst this process ends.
        let bytes = unsafe { Mmap::map(&file) }.map_err(|error| unreadable(&name, error))?;
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(unreadable(&name, "it is a Git LFS pointer; run `git lfs pull`"));
        }
        let records = parse(&bytes).map_err(|why| unreadable(&name, why))?;
        let place = self.files.len();
        self.records.extend(records.into_iter().map(|(name, record)| (name, (place, record))));
        self.files.push((name, bytes));
        dj_sql_wire::pulse();
        Ok(())
    }

    /// Finds what the base model's names start with, from one of them.
    pub fn rooted_at(self, anchor: &str) -> Result<Self> {
        let prefixes = self.records.keys().filter_map(|name| name.strip_suffix(anchor));
        let prefixes: Vec<_> = prefixes.filter(|it| it.is_empty() || it.ends_with('.')).collect();
        match prefixes[..] {
            [] => Err(unreadable(&self.source, format!("`{anchor}` is missing"))),
            [prefix] => Ok(Self { prefix: prefix.to_owned(), ..self }),
            _ => Err(unreadable(&self.source, format!("it holds several models: {prefixes:?}"))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The tensor of this name and shape, on the host, in the type that the network computes in.
    pub fn tensor(&self, name: &str, shape: &[i64]) -> Result<Tensor> {
        self.read(name, shape, self.backend.kind)
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        Ok(self.read(name, &[], Kind::Double)?.f_double_value(&[])?)
    }

    /// Looks inside the base model first, and then in each module around it, where heads are.
    fn find(&self, name: &str) -> Option<&(usize, Record)> {
        // Checkpoints that were converted from TensorFlow keep its names.
        let old_name = name
            .replace("LayerNorm.weight", "LayerNorm.gamma")
            .replace("LayerNorm.bias", "LayerNorm.beta");
        let prefixes = self.prefix.rmatch_indices('.').map(|(dot, _)| &self.prefix[..=dot]);
        prefixes
            .chain([""])
            .flat_map(|prefix| [name, &old_name].map(|name| format!("{prefix}{name}")))
            .find_map(|name| self.records.get(&name))
    }

    fn read(&self, name: &str, shape: &[i64], kind: Kind) -> Result<Tensor> {
        let missing = || unreadable(&self.source, format!("`{name}` is missing"));
        let (place, record) = self.find(name).ok_or_else(missing)?;
        let (file, bytes) = &self.files[*place];
        let fault = |problem: String| unreadable(file, format!("`{name}` {problem}"));
        if record.shape != shape {
            let found = &record.shape;
            return Err(fault(format!("has the shape {found:?}, but config.json gives {shape:?}")));
        }
        let (stored_kind, span) = record.locate().map_err(fault)?;
        let data = bytes.get(span.clone()).ok_or_else(|| fault("is cut short".to_owned()))?;
        self.untrimmed.update(|bytes| bytes + data.len());
        if self.untrimmed.get() >= TRIM_BYTES {
            self.untrimmed.set(0);
            trim_heap();
        }
        let count = (data.len() / stored_kind.elt_size_in_bytes()) as i64;
        let stored = Tensor::f_from_data_size(data, &[count], stored_kind)?;
        // SAFETY: the map is shared and read-only, so pages that are dropped come back the same.
        // Dropping them only keeps the file out of this process's resident memory.
        let _ = unsafe {
            bytes.unchecked_advise_range(UncheckedAdvice::DontNeed, span.start, span.len())
        };
        dj_sql_wire::pulse();
        Ok(stored.f_as_strided(shape, &record.strides[..], 0)?.f_contiguous()?.f_to_kind(kind)?)
    }
}

/// The names of the shards.
fn read_index(path: &Path) -> Parsed<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let text = fs::read(path).map_err(|error| error.to_string())?;
    let index: Index = serde_json::from_slice(&text).map_err(|error| error.to_string())?;
    let shards = index.weight_map.into_values().map(|shard| {
        match Path::new(&shard).components().all(|part| matches!(part, Component::Normal(_))) {
            true => Ok(shard),
            false => Err(format!("the shard `{shard}` is outside the model's folder")),
        }
    });
    shards.collect()
}
