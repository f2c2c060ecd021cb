//! Turns a path, a folder or a glob into the files to read, in a fixed order.

mod captions;
mod extras;
mod local;
mod remote;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_formats::{Kind, expand_braces};
use dj_sql_store::{is_remote, redact};

use captions::Captions;
use extras::Exists;

use super::blob::Blob;
use super::compression::Compression;
use super::files::Files;
use super::format::{Family, Format, KNOWN, Packing};
use super::input_file::InputFile;
use super::output::STATS_SUFFIX;
use super::storage::{Storage, is_pipe};
use super::{hive, read_error};
use crate::report::Listener;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The locations that the braces in `location` stand for, unless they are part of a name.
fn expanded(location: &str) -> Result<Vec<String>> {
    if Path::new(location).exists() {
        return Ok(vec![location.to_owned()]);
    }
    // A link's query is not ours to read.
    let is_link =
        location.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("http")) && is_remote(location);
    let (path, query) =
        location.split_at(location.find('?').filter(|_| is_link).unwrap_or(location.len()));
    let paths = expand_braces(path).map_err(|why| read_error(location.as_ref(), why))?;
    Ok(paths.into_iter().map(|path| path + query).collect())
}

/// Whether `location` names anything on this machine.
pub fn exists(location: &str) -> bool {
    expanded(location).into_iter().flatten().any(|location| {
        Path::new(&location).exists()
            || glob::glob(&location).is_ok_and(|mut paths| paths.next().is_some())
    })
}

/// What the files at `location` are, if that shows without a pipe or a store.
pub fn family(location: &str, suffixes: &[String]) -> Option<Family> {
    let location = &*expanded(location).ok()?.into_iter().next()?;
    if is_remote(location) || is_pipe(location.as_ref()) {
        return Format::of(location.as_ref()).map(|(format, _)| format.family());
    }
    let mut found = Found::default();
    local::find(location, &mut found).ok()?;
    let files = found.choose(location, suffixes).ok()?;
    files.first().map(|file| file.format.family())
}

/// The files of a table, and what they are.
pub fn list(
    wanted: &Files,
    storage: &Storage,
    listener: &Listener,
) -> Result<(Family, Vec<InputFile>)> {
    let mut all: Vec<InputFile> = Vec::new();
    let format = wanted.format.as_deref().and_then(Format::named);
    for (source, pattern) in wanted.locations.iter().enumerate() {
        for location in &expanded(pattern)? {
            let mut found = Found { format, listener: listener.clone(), ..Found::default() };
            let path = Path::new(location);
            if is_remote(location) {
                remote::find(location, &storage.stores, &mut found)?;
            } else if is_pipe(path) {
                found.add_pipe(path, storage.piped(path)?)?;
            } else {
                local::find(location, &mut found)?;
            }
            let files = found.choose(&redact(location), &wanted.suffixes)?;
            all.extend(files.into_iter().map(|mut file| {
                file.source = source;
                file
            }));
        }
    }
    let first = all.first().ok_or_else(|| plan_datafusion_err!("{wanted} names no files"))?;
    let family = first.format.family();
    if let Some(odd) = all.iter().find(|file| file.format.family() != family) {
        let (first, odd) = (first.path.display(), odd.path.display());
        return plan_err!(
            "{wanted} holds two formats ({first} and {odd}). Choose one with a glob or `suffixes`."
        );
    }
    Ok((family, all))
}

/// What is at one location.
#[derive(Default)]
struct Found {
    /// What all files are read as, if the user has said so.
    format: Option<Packing>,
    listener: Listener,
    files: Vec<InputFile>,
    captions: Captions,
    /// Those that are not read.
    others: Vec<PathBuf>,
}

impl Found {
    fn packing(&self, path: &Path) -> Option<Packing> {
        let Some((format, compression)) = self.format else { return Format::of(path) };
        Some((format, compression.or(Compression::split(path).1)))
    }

    /// Whether to go on to a path that `pattern` matches.
    fn takes_match(&mut self, path: &Path, pattern: &str, exists: Exists<'_>) -> bool {
        if extras::is_statistics(path, exists) && !pattern.contains(STATS_SUFFIX) {
            self.others.push(path.to_owned());
            return false;
        }
        pattern.contains(".run") || !path.ancestors().any(extras::is_own)
    }

    /// Whether to go on to an entry of a folder.
    fn takes_entry(&mut self, entry: &Path, exists: Exists<'_>) -> bool {
        let is_record = extras::is_record(entry, exists);
        self.others.extend((is_record && !extras::is_own(entry)).then(|| entry.to_owned()));
        !is_record
    }

    fn add_pipe(&mut self, path: &Path, blob: Blob) -> Result<()> {
        let Some(packing) = self.packing(path) else { return self.sniff(path.to_owned(), blob) };
        self.files.push(InputFile::new(path.to_owned(), blob, packing));
        Ok(())
    }

    /// Adds a file whose name does not give its format.
    fn sniff(&mut self, path: PathBuf, blob: Blob) -> Result<()> {
        let packing = Format::sniff(|| blob.reader(0)).map_err(|error| read_error(&path, error))?;
        if packing.0 == Format::Lines(Kind::Csv) {
            self.listener.notice(&format!(
                "{} is read as CSV. files(..., format => 'txt') names another format.",
                path.display()
            ));
        }
        self.files.push(InputFile::new(path, blob, packing));
        Ok(())
    }

    /// The files to read, sorted by path.
    fn choose(self, location: &str, suffixes: &[String]) -> Result<Vec<InputFile>> {
        let Self { mut files, mut captions, mut others, listener, .. } = self;
        files.sort_by(|a, b| a.path.cmp(&b.path));
        if files.iter().any(|file| file.format.family() == Family::Media) {
            files.iter().for_each(|file| captions.add(&file.path, &file.blob));
        }
        if !suffixes.is_empty() {
            let wanted: Vec<String> = suffixes
                .iter()
                .map(|it| format!(".{}", it.trim_start_matches('.').to_lowercase()))
                .collect();
            files.retain(|file| wanted.contains(&file.suffix()));
            others.retain(|path| {
                wanted.iter().any(|it| path.to_string_lossy().to_lowercase().ends_with(it))
            });
        } else {
            others.extend(extras::take_extras(&mut files).into_iter().map(|file| file.path));
            others.sort();
        }
        captions.attach(&mut files);
        if files.is_empty() {
            return match (others.first(), suffixes.join(" or ")) {
                (Some(other), _) if Format::is_table(other) => plan_err!(
                    "there are no files to read in {location}. {} is named like a hidden file or \
                     a program's record, and is read only if it is given by name.",
                    other.display()
                ),
                (Some(other), _) => {
                    plan_err!("cannot read {}: the formats are {KNOWN}", other.display())
                }
                (None, none) if none.is_empty() => {
                    plan_err!("there are no files to read in {location}")
                }
                (None, suffixes) => plan_err!("no file in {location} has the suffix {suffixes}"),
            };
        }
        if !others.is_empty() {
            let names: Vec<_> =
                others.iter().take(10).map(|path| path.display().to_string()).collect();
            let more = match others.len() - names.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            listener.notice(&format!("not read: {}{more}", names.join(", ")));
        }

        // A folder that the user has named, and all above it, are no part of the table.
        let (location, is_glob) = (Path::new(location), !Path::new(location).exists());
        let is_fixed = |part: &&OsStr| !(is_glob && part.to_string_lossy().contains(WILDCARDS));
        let named = location.iter().take_while(is_fixed).count();
        for file in &mut files {
            let folders = file.path.parent().into_iter().flat_map(Path::iter).skip(named);
            file.named = named.min(file.path.iter().count().saturating_sub(1));
            file.keys = folders.filter_map(|folder| hive::parse(folder.to_str()?)).collect();
        }
        Ok(files)
    }
}
