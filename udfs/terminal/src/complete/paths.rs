//! Completes a path on this machine.

use std::path::PathBuf;

use super::Candidate;
use crate::escape::{is_active, printable};

/// No more are offered, so that a huge folder does not stall the prompt.
const MOST: usize = 5000;

/// What starts with `typed`. `write` gets each path, and whether it is a folder.
pub fn matching(typed: &str, write: impl Fn(&str, bool) -> String) -> Vec<Candidate> {
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |at| at + 1));
    let place = match (folder.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(".").join(folder),
    };
    let candidate = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(start))?;
        if name.starts_with('.') && start.is_empty() {
            return None;
        }
        // The editor would echo an active character. In a glob, `?` stands for it.
        let spelt = match name.contains(is_active) {
            true => name.replace(|it| is_active(it) || matches!(it, '*' | '[' | ']'), "?"),
            false => name.clone(),
        };
        let is_folder = entry.path().is_dir();
        let slash = if is_folder { "/" } else { "" };
        let text = write(&format!("{folder}{spelt}{slash}"), is_folder);
        Some(Candidate { label: printable(&name) + slash, text })
    };
    let entries = place.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.filter_map(candidate).take(MOST).collect();
    found.sort();
    found
}
