//! Some rows of some files, to be read without the others.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The position and the line of each row, in order.
pub type Picked = [(u64, u64)];

#[derive(Debug, Default)]
pub struct Picks(HashMap<PathBuf, Vec<(u64, u64)>>);

impl Picks {
    /// Each row as its file, its position and its line.
    pub fn new<'a>(rows: impl IntoIterator<Item = (&'a Path, u64, u64)>) -> Self {
        let mut files: HashMap<&Path, Vec<_>> = HashMap::new();
        for (path, position, line) in rows {
            files.entry(path).or_default().push((position, line));
        }
        for rows in files.values_mut() {
            rows.sort_unstable();
            rows.dedup_by_key(|(position, _)| *position);
        }
        Self(files.into_iter().map(|(path, rows)| (path.to_owned(), rows)).collect())
    }

    pub fn of(&self, file: &Path) -> &Picked {
        self.0.get(file).map_or(&[], Vec::as_slice)
    }
}

/// The first of `picked` at `position` or after it.
pub fn next_pick(picked: &Picked, position: u64) -> Option<(u64, u64)> {
    picked.get(picked.partition_point(|it| it.0 < position)).copied()
}

pub fn is_picked(picked: &Picked, position: u64) -> bool {
    next_pick(picked, position).is_some_and(|it| it.0 == position)
}
