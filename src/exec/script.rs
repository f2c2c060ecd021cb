//! `job.json`: what a job has read and run, so that some of its rows can be taken through it again.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::io::FileTable;
use crate::io::files::Files;
use crate::io::input_file::digest;

pub const NAME: &str = "job.json";
const VERSION: u32 = 1;

/// None of its addresses has a secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Script {
    version: u32,
    /// What its relative paths start from.
    pub folder: String,
    /// The statements that make the views which the query reads.
    pub views: Vec<String>,
    pub query: String,
    pub inputs: Vec<Source>,
}

/// A table of files, as it was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    locations: Vec<String>,
    suffixes: Vec<String>,
    format: Option<String>,
    /// Of the files' paths, sizes and times.
    digest: String,
}

impl Source {
    pub fn of(table: &FileTable) -> Self {
        let Files { locations, suffixes, format, .. } = table.wanted.clone();
        let locations = locations.iter().map(|it| dj_sql_store::redact(it).into_owned()).collect();
        Self { locations, suffixes, format, digest: digest(&table.files) }
    }

    pub fn files(&self) -> Files {
        let Self { locations, suffixes, format, .. } = self.clone();
        Files { locations, suffixes, format, tags: Vec::new() }
    }
}

impl Script {
    pub fn new(views: Vec<String>, query: String, tables: &[FileTable]) -> Self {
        let folder = std::env::current_dir().unwrap_or_default().display().to_string();
        let mut inputs = Vec::new();
        for source in tables.iter().map(Source::of) {
            if !inputs.contains(&source) {
                inputs.push(source);
            }
        }
        Self { version: VERSION, folder, views, query, inputs }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", serde_json::to_string_pretty(self)?)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let damaged = |error| format!("it is damaged: {error}");
        let whole: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
        match whole["version"].as_u64() {
            Some(later) if later > VERSION.into() => {
                Err(format!("it has version {later}, which needs a later dj-sql"))
            }
            _ => serde_json::from_value(whole).map_err(damaged),
        }
    }
}
