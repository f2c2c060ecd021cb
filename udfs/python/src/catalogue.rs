//! The operators of Data-Juicer 1.6.1.

/// A line for each: its name, kind and accelerator, and then its flags.
const ALL: &str = include_str!("data_juicer.tsv");

/// One of Data-Juicer's operators.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    /// Its name in recipes.
    pub name: &'static str,
    /// `mapper`, `filter`, `deduplicator`, `selector`, `grouper`, `aggregator` or `pipeline`.
    pub kind: &'static str,
    /// `cpu` or `cuda`.
    pub accelerator: &'static str,
    /// Whether Data-Juicer's code for it has no path for the CPU.
    pub needs_gpu: bool,
    /// Whether it writes to `__dj__meta__`.
    pub writes_meta: bool,
    /// Why the bridge cannot run it, if it cannot.
    pub obstacle: Option<&'static str>,
}

/// All of Data-Juicer's operators, by name.
pub fn catalogue() -> impl Iterator<Item = Entry> {
    ALL.lines().filter_map(|line| {
        let mut cells = line.split('\t');
        let (name, kind, accelerator) = (cells.next()?, cells.next()?, cells.next()?);
        let has = |flag| cells.clone().any(|cell| cell == flag);
        let (needs_gpu, writes_meta) = (has("needs_gpu"), has("writes_meta"));
        let obstacle = obstacle(name, kind);
        Some(Entry { name, kind, accelerator, needs_gpu, writes_meta, obstacle })
    })
}

pub(crate) fn find(name: &str) -> Option<Entry> {
    catalogue().find(|entry| entry.name == name)
}

fn obstacle(name: &str, kind: &str) -> Option<&'static str> {
    match kind {
        "pipeline" => Some("it works on a whole Ray data set"),
        // Some of Ray's deduplicators are written as filters.
        _ if name.starts_with("ray_") => Some("it keeps what it has seen in a Ray cluster"),
        "deduplicator" | "selector" | "grouper" => Some("it needs the whole data set at once"),
        _ => None,
    }
}
