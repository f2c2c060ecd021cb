//! What the name of a member says, and names that are safe to write.

use crate::Medium;

/// The column of a sample's key.
pub const KEY: &str = "__key__";

/// What a member holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// UTF-8.
    Text,
    /// Decimal digits.
    Integer,
    /// One JSON value.
    Json,
    /// Anything else.
    Bytes,
}

impl Holds {
    /// The last part of a suffix in lower case decides.
    pub fn of(suffix: &str) -> Self {
        match suffix.rsplit('.').next().unwrap_or(suffix) {
            "txt" | "text" | "caption" | "transcript" => Self::Text,
            "cls" | "cls2" | "id" | "index" | "inx" => Self::Integer,
            "json" | "jsn" => Self::Json,
            _ => Self::Bytes,
        }
    }
}

/// Whether the first part of a path is one that WebDataset keeps for data about the shard.
fn is_reserved(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or(path);
    first.strip_prefix("__").is_some_and(|rest| rest.ends_with("__"))
}

/// The key and the suffix of a file that belongs to a sample.
pub(super) fn split(name: &str) -> Option<(&str, &str)> {
    let base = name.rfind('/').map_or(0, |slash| slash + 1);
    let (stem, suffix) = name[base..].split_once('.')?;
    let is_member = !stem.is_empty() && !suffix.is_empty() && !is_reserved(name);
    is_member.then(|| (&name[..base + stem.len()], suffix))
}

/// Whether it is what macOS adds to any archive.
pub(super) fn is_litter(name: &str) -> bool {
    name.rsplit('/').next().is_some_and(|base| base.starts_with("._") || base == ".DS_Store")
}

fn is_unsafe(it: char) -> bool {
    it.is_control() || it == '\\'
}

/// `text` as a suffix, which leads into no folder and is not taken for one of WebDataset's own.
pub(super) fn safe_suffix(text: &str) -> String {
    let text = text.replace(|it| is_unsafe(it) || it == '/', "-");
    let mut parts: Vec<&str> = text.split('.').filter(|part| !part.is_empty()).collect();
    if parts.last().is_none_or(|last| last.ends_with("__")) {
        parts.push("bin");
    }
    let suffix = parts.join(".");
    if suffix.starts_with("__") { format!("0.{suffix}") } else { suffix }
}

/// `text` as a key that stays below the folder it is unpacked in, and has no dot in its last part.
fn safe_key(text: &str) -> Option<String> {
    let text = text.replace(is_unsafe, "_");
    let mut parts: Vec<&str> = text.split('/').filter(|part| !part.is_empty()).collect();
    let base = parts.pop()?.replace('.', "_");
    let folders = parts.into_iter().map(|folder| if folder == ".." { "_" } else { folder });
    let key = folders.chain([&*base]).collect::<Vec<_>>().join("/");
    Some(if key.contains('/') && is_reserved(&key) { format!("./{key}") } else { key })
}

/// The suffix for a file with this `path`, if it has one, and this `content`.
pub fn file_suffix(path: Option<&str>, content: &[u8]) -> String {
    let path = path
        .map(|it| if it.contains("://") { it.split(['?', '#']).next().unwrap_or(it) } else { it });
    let own = path.and_then(|it| it.rsplit_once('.')).map(|(_, suffix)| suffix.to_lowercase());
    let is_plain = |it: &String| {
        (1..=8).contains(&it.len())
            && it.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && Holds::of(it) == Holds::Bytes
    };
    match own {
        Some(suffix) if Medium::of_suffix(&suffix).is_some() => suffix,
        own => Medium::sniff(content)
            .map(str::to_owned)
            .or(own.filter(is_plain))
            .unwrap_or_else(|| "bin".to_owned()),
    }
}

/// Gives the samples of an output their keys, one after the other.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Naming {
    /// How many have one.
    pub count: u64,
    /// The key that the last one asked for, and the one that it got.
    pub last: [String; 2],
}

impl Naming {
    /// The sample's number stands in for a missing key, and sets a repeated one apart.
    pub fn next(&mut self, wanted: Option<&str>) -> String {
        let number = self.count;
        let wanted = wanted.and_then(safe_key).unwrap_or_else(|| format!("{number:09}"));
        let key =
            if self.last.contains(&wanted) { format!("{wanted}_{number}") } else { wanted.clone() };
        *self = Self { count: number + 1, last: [wanted, key.clone()] };
        key
    }
}
